#include <unistd.h>

#include <CLI/CLI.hpp>
#include <filesystem>
#include <iostream>

#include "io/codec.h"
#include "io/command_words.h"
#include "io/files.h"
#include "io/progress.h"
#include "io/system.h"
#include "libtorch/exceptions.h"
#include "libtorch/runtime.h"
#include "measure/host.h"
#include "measure/host_memory.h"
#include "model/result.h"
#include "sources/traces/archive.h"
#include "sources/traces/config.h"
#include "sources/traces/crashes.h"
#include "sources/traces/report.h"
#include "sources/traces/timing.h"
#include "store/outputs.h"

namespace perfgate::replay {
namespace {

/// For threads' stacks, kernels' scratch and the like.
constexpr std::int64_t kScratchBytes = std::int64_t{4} << 30;

struct Request {
  std::string trace;
  std::string member;
  std::string device = "cpu";
  PassCounts passes;
  int threads = 1;
  double timeout_seconds = 600;
  bool strict = false;
  std::string json;
  std::string config;
};

void define_flags(CLI::App& app, Request& request) {
  app.set_version_flag("--version", "perfgate " PERFGATE_VERSION);
  app.footer(
      "Examples:\n"
      "  perfgate replay step.json.gz -i 20\n"
      "  perfgate replay step.json --to-config ops.json\n\n"
      "Exit codes: 0 done, 2 error or nothing replayed, 3 some left out under --strict");
  app.option_defaults()->always_capture_default();
  app.add_option("TRACE", request.trace, "An execution trace or a tar archive, plain or gzipped")
      ->required();
  app.add_option("--member", request.member, "Which of an archive's traces")->type_name("NAME");
  app.add_flag("--strict", request.strict, "Fail if any operator is left out");
  CLI::Option* const config =
      app.add_option("--to-config", request.config,
                     "Write a config for `perfgate ops` there, and run nothing")
          ->type_name("FILE");
  for (CLI::Option* const option :
       {app.add_option("-d,--device", request.device, "cpu, cuda, cuda:N or auto")
            ->type_name("NAME"),
        app.add_option("-w,--warmup", request.passes.warmup, "Untimed passes over the trace")
            ->check(CLI::Range(0, 1'000'000)),
        app.add_option("-i,--iteration", request.passes.iterations, "Timed passes")
            ->check(CLI::Range(1, 1'000'000)),
        app.add_option("--threads", request.threads, "LibTorch's CPU threads")
            ->check(CLI::Range(1, 1024)),
        app.add_option("--timeout", request.timeout_seconds, "How long all the passes may take")
            ->type_name("SECONDS")
            ->check(CLI::PositiveNumber),
        app.add_option("--json", request.json, "Write the results there")->type_name("FILE")}) {
    option->excludes(config);
  }
}

void check_outputs(const Request& request) {
  if (!request.json.empty()) {
    require_output("--json " + request.json, request.json, "results of this `perfgate replay`",
                   starts_with_key(request.json, "trace_schema"));
  }
  if (!request.config.empty()) {
    std::error_code not_a_file;
    const bool own = std::filesystem::file_size(request.config, not_a_file) <= kMaxJsonBytes &&
                     is_made_config(read_file(request.config, kMaxJsonBytes));
    require_output("--to-config " + request.config, request.config,
                   "an unedited config from `perfgate replay`", own);
  }
}

int exit_code(const Request& request, const Plan& plan) {
  const auto kept = std::ranges::count(plan.operators, "", &PlannedOperator::problem);
  if (kept == 0) {
    throw Error(request.trace + ": every operator was left out");
  }
  return request.strict && kept < std::ssize(plan.operators) ? kExitUndecided : kExitPassed;
}

/// Shows what `action` throws.
int exit_code_of(const std::function<int()>& action) {
  try {
    return action();
  } catch (const std::exception&) {
    std::cerr << (is_terminal(STDERR_FILENO) ? "\r\033[K" : "");  // Progress may be shown there.
    std::cerr << "perfgate: error: " << current_exception_text() << '\n';
    return kExitError;
  }
}

/// Gives the errors of `action` the trace's name.
auto about_trace(const Request& request, const auto& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw Error(request.trace + ": " + error.what());
  }
}

int convert(const Request& request, Plan& plan) {
  const Config config = make_config(plan);
  std::cout << describe_left_out(list_left_out(plan));
  const int code = exit_code(request, plan);
  write_file_atomically(request.config, config.text);
  std::cout << "Wrote " << config.cases << " cases to " << one_line(request.config) << ".\n";
  return code;
}

int replay(const Request& request, const std::string& schema, Plan& plan, Progress& progress,
           std::atomic<std::int64_t>& running) {
  apply_allocator_policy();
  const c10::Device torch_device = select_device(request.device);
  make_current(torch_device);
  set_thread_count(request.threads);
  seed_generators();
  const auto device = open_device(torch_device);
  std::optional<MemoryCap> cap;  // An operator may ask for more than the trace says of its results.
  if (torch_device.is_cpu()) {
    cap.emplace(std::min(available_memory_bytes(),
                         kScratchBytes + 4 * static_cast<std::int64_t>(plan.peak_bytes)));
  }
  SystemClock clock;
  const OnStep on_step = [&](std::int64_t step, std::int64_t passes) {
    running = step;
    if (const std::int64_t steps = std::ssize(plan.operators); step != kNoStep) {
      progress.show_part("call", passes * steps + step,
                         (request.passes.warmup + request.passes.iterations) * steps);
    }
  };
  const std::vector<double> call_ns = about_trace(request, [&] {
    const auto replayer = make_step_replayer(plan.trace, torch_device);
    return time_calls(plan, *replayer, *device, clock, request.passes, on_step);
  });
  progress.end(true);
  Report report = summarise(plan, call_ns);
  report.trace_schema = schema;
  report.device = torch_device.str();
  report.torch = describe_environment(*device).torch;
  report.threads = request.threads;
  report.warmup = request.passes.warmup;
  report.iterations = request.passes.iterations;
  if (!request.json.empty() && report.replayed > 0) {
    write_file_atomically(request.json, encode(report).to_document());
  }
  std::cout << describe_report(report);
  return exit_code(request, plan);
}

int run(const Request& request) {
  check_outputs(request);
  Progress progress(request.config.empty() ? std::vector<double>{0, 1} : std::vector<double>{0});
  progress.begin("Reading " + request.trace);
  std::string schema;
  Plan plan = about_trace(request, [&] {
    ExecutionTrace trace = open_trace(request.trace, request.member);
    schema = trace.schema;
    return make_plan(find_outermost(std::move(trace.nodes)));
  });
  progress.end(false);
  if (plan.operators.empty()) {
    throw Error(request.trace + ": has no operator; was the observer started?");
  }
  if (!request.config.empty()) {
    return convert(request, plan);
  }
  if (const double limit = static_cast<double>(physical_memory_bytes()) / 2;
      plan.peak_bytes > limit) {
    throw Error(
        fmt::format("{}: its tensors take {}, over the limit of {} (half this machine's memory)",
                    request.trace, format_bytes(plan.peak_bytes), format_bytes(limit)));
  }
  progress.begin(fmt::format("Replaying {} operators", plan.operators.size()));
  const auto work = [&](std::atomic<std::int64_t>& running) {
    return exit_code_of([&] { return replay(request, schema, plan, progress, running); });
  };
  return about_trace(request,
                     [&] { return run_surviving_crashes(plan, request.timeout_seconds, work); });
}

int parse_and_run(int argc, char** argv) {
  Request request;
  CLI::App app("Time the operators of a PyTorch execution trace", "perfgate replay");
  define_flags(app, request);
  try {
    app.parse(command_words(argc, argv));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitPassed : kExitError;
  }
  return run(request);
}

}  // namespace
}  // namespace perfgate::replay

int main(int argc, char** argv) {
  using namespace perfgate::replay;
  return exit_code_of([&] { return parse_and_run(argc, argv); });
}
