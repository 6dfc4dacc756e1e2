#include "sources/ops/program/session.h"

#include <iostream>

#include "io/error.h"
#include "io/text.h"
#include "model/result.h"
#include "process/supervisor.h"
#include "sources/ops/program/nsight.h"
#include "sources/ops/program/output.h"
#include "store/outputs.h"

namespace perfgate::ops {
namespace {

using Status = Result::Status;

constexpr double kLeastStartSeconds = 300;

struct Ending {
  std::string fault;  ///< Empty if the worker exited as it should between cases.
  bool in_case = false;
};

/// Runs a worker from the selected case `from`, and hands its lines to `accept`.
Ending run_worker(const Flags& flags, std::size_t from,
                  const std::function<void(const OutputLine&)>& accept) {
  std::vector<std::string> command{std::filesystem::read_symlink("/proc/self/exe"),
                                   fmt::format("--worker-from={}", from)};
  command.insert(command.end(), flags.arguments.begin(), flags.arguments.end());
  Supervisor worker({.command = command,
                     .output = Program::Output::kShown,
                     .channel_variable = kChannelVariable});
  Ending ending;
  bool ready = false;
  // Only the worker's own faults are caught here: one in writing the results ends the run.
  const auto receive = [&]() -> std::optional<Envelope> {
    // A short --timeout is meant for cases, and must not fail a slow start.
    const double limit = std::max(flags.timeout_seconds, ending.in_case ? 0.0 : kLeastStartSeconds);
    try {
      if (auto message = worker.receive(limit, "raise --timeout if it is only slow")) {
        return message;
      }
      if (const int status = worker.wait(limit); status != 0 || ending.in_case || !ready) {
        ending.fault = "the worker process " + describe_exit(status);
      }
    } catch (const Error& error) {
      ending.fault = error.what();
    }
    return std::nullopt;
  };
  while (const std::optional<Envelope> message = receive()) {
    ready = true;
    ending.in_case = message->name == Ready::kName;
    if (!ending.in_case) {
      accept(decode<OutputLine>(message->body));
    }
  }
  return ready ? ending : throw Error(ending.fault + " before it ran any case");
}

}  // namespace

int run_session(const Flags& flags, const std::vector<Case>& cases,
                const std::vector<std::size_t>& selected, const Device& device) {
  std::vector<NsightTool> tools;
  for (const ToolFlags* tool : {&flags.ncu, &flags.nsys}) {
    if (tool->enabled) {
      tools.emplace_back(*tool, flags);
    }
  }
  if (const std::string path = chrome_trace_path(flags, selected.front()); flags.profile) {
    require_output(path, path, "a Chrome trace", starts_with_key(path, "traceEvents"));
  }
  OutputFile output(flags, device);
  std::map<Status, std::vector<std::size_t>> outcomes;
  std::size_t done = 0;
  const auto accept = [&](const OutputLine& line) {
    output.write(line.text);
    if (line.status) {
      outcomes[static_cast<Status>(*line.status)].push_back(selected.at(done++));
    }
  };
  bool other_fault = false;
  while (done < selected.size()) {
    if (const Ending ending = run_worker(flags, done, accept); ending.in_case) {
      const Result result{.status = Status::kError, .message = ending.fault};
      accept({report_case(cases[selected.at(done)], result, flags),
              static_cast<std::int64_t>(result.status)});
    } else if (!ending.fault.empty()) {
      std::cerr << "perfgate: error: " << ending.fault << " outside any case\n";
      other_fault = true;
    }
  }
  for (const NsightTool& tool : tools) {
    other_fault = !tool.run(cases, outcomes[Status::kOk], output) || other_fault;
  }
  output.write(finish_line());
  if (flags.log_level <= LogLevel::kInfo) {
    std::cout << fmt::format("{} {}, {} skipped, {} failed. Results: {}\n",
                             outcomes[Status::kOk].size(),
                             flags.run.warmup + flags.run.iterations == 0 ? "listed" : "ran",
                             outcomes[Status::kSkipped].size(), outcomes[Status::kError].size(),
                             one_line(output.path()));
  }
  return !outcomes[Status::kError].empty() || other_fault ? kExitError : kExitPassed;
}

}  // namespace perfgate::ops
