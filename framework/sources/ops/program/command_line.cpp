// `perfgate ops`, in the process that the user starts and in its workers.

#include <c10/core/AutogradState.h>
#include <perfgate/ops.h>

#include <iostream>
#include <nlohmann/json.hpp>
#include <span>

#include "io/error.h"
#include "io/text.h"
#include "libtorch/exceptions.h"
#include "libtorch/runtime.h"
#include "measure/host.h"
#include "model/result.h"
#include "process/channel.h"
#include "sources/ops/engine/runner.h"
#include "sources/ops/engine/workload.h"
#include "sources/ops/program/output.h"
#include "sources/ops/program/session.h"
#include "store/outputs.h"

namespace perfgate::ops {
namespace {

JsonNode read_config(const Flags& flags) {
  if (flags.config.empty()) {
    return JsonNode::parse(catalogue_config(flags.catalogue), "the catalogue");
  }
  std::error_code ignored;
  if (std::filesystem::is_other(flags.config, ignored)) {
    throw Error(flags.config + ": a config must be a file, since worker processes read it again");
  }
  return JsonNode::read_file(flags.config);
}

/// Under a profiler, the numbers of calls and the GPU are that tool's.
RunOptions options_of(const Flags& flags) {
  RunOptions options = flags.run;
  if (!flags.worker_tool.empty()) {
    const ToolFlags& tool = flags.worker_tool == flags.ncu.name ? flags.ncu : flags.nsys;
    options.warmup = tool.warmup;
    options.iterations = tool.iterations;
    if (flags.batch_cuda_device && select_device(options.device).is_cuda()) {
      options.device = fmt::format("cuda:{}", *flags.batch_cuda_device);
    }
  }
  return options;
}

int work_under_tool(const Flags& flags, const std::vector<Case>& cases, Runner& runner) {
  // Profiler ranges belong to one thread, and autograd would run a GPU's backward pass on another.
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  int code = kExitPassed;
  for (const std::size_t index : flags.worker_cases) {
    if (const Result result = runner.run(cases.at(index)); result.status != Result::Status::kOk) {
      report_case(cases[index], result, flags);
      code = kExitError;
    }
  }
  return code;
}

int work(const Flags& flags, const std::vector<Case>& cases, std::span<const std::size_t> indices,
         Runner& runner) {
  Channel channel = Channel::inherit(kChannelVariable).value();
  const auto run_cases = [&] {
    for (const std::size_t index : indices) {
      const Case& one = cases.at(index);
      channel.send(Ready{});
      const Result result = runner.run(one);
      channel.send(
          OutputLine{report_case(one, result, flags), static_cast<std::int64_t>(result.status)});
      if (result.status == Result::Status::kError && runner.torch_device().is_cuda()) {
        return;  // A bad index poisons the CUDA context, so the rest need another process.
      }
    }
  };
  std::optional<MemoryCap> cap;
  if (runner.torch_device().is_cpu()) {
    cap.emplace(available_memory_bytes());
  }
  if (!flags.profile) {
    run_cases();
    return kExitPassed;
  }
  const std::string path = chrome_trace_path(flags, indices.front());
  set_aside(path);
  write_chrome_trace(path, runner.torch_device(), run_cases);
  channel.send(OutputLine{to_line({{"trace_file", path}})});
  return kExitPassed;
}

int run(const Flags& flags) {
  if (flags.print_config) {
    std::cout << catalogue_config(flags.catalogue);
    return kExitPassed;
  }
  apply_allocator_policy();
  if (flags.threads > 0) {
    set_thread_count(flags.threads);
  }
  Runner runner(options_of(flags));
  const JsonNode config = read_config(flags);
  const std::vector<Case> cases = load_cases(config, runner.torch_device());
  if (!flags.worker_tool.empty()) {
    return work_under_tool(flags, cases, runner);
  }
  const std::vector<std::size_t> selected = select_cases(cases, flags.resume_id, flags.stop_id);
  if (flags.worker_from) {
    return *flags.worker_from < selected.size()
               ? work(flags, cases, std::span(selected).subspan(*flags.worker_from), runner)
               : throw Error(flags.config + ": it has changed during the run");
  }

  if (is_batch_form(config) && flags.log_level <= LogLevel::kWarning) {
    std::cerr << one_line(flags.config)
              << " is in PARAM's batch form. The flags decide how it runs, not its run_options\n";
  }
  if (flags.list) {
    std::cout << list_cases(cases, selected, flags);
    return kExitPassed;
  }
  if (flags.run.warmup + flags.run.iterations > 0) {
    const std::int64_t available_bytes = available_memory_bytes();
    for (const std::size_t index : selected) {
      check_memory(cases[index], runner.torch_device().is_cpu(), available_bytes);
    }
  }
  return run_session(flags, cases, selected, runner.device());
}

}  // namespace

int run_command_line(int argc, char** argv) {
  try {
    const auto parsed = parse_flags(argc, argv);
    const Flags* const flags = std::get_if<Flags>(&parsed);
    return flags != nullptr ? run(*flags) : std::get<int>(parsed);
  } catch (const std::exception&) {
    std::cerr << "perfgate: error: " << current_exception_text() << '\n';
  }
  return kExitError;
}

}  // namespace perfgate::ops
