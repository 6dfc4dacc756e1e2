#include "sources/traces/timing.h"

#include <cstdlib>

#include "judge/summary.h"
#include "libtorch/exceptions.h"
#include "measure/stopwatch.h"

namespace perfgate::replay {
namespace {

std::string describe_failure(const std::string& message) {
  if (message.starts_with("Could not run '")) {
    return "this LibTorch has no kernel for it on this device";
  }
  return "it threw: " + message.substr(0, std::min<std::size_t>(message.find('\n'), 200));
}

/// Sets `problem` if the step throws.
double time_step(std::size_t index, StepReplayer& replayer, Device& device, Clock& clock,
                 std::string& problem) {
  try {
    replayer.prepare(index);
    const Stopwatch stopwatch(device, clock, Stopwatch::Watch::kEvents);
    replayer.call(index);
    return stopwatch.stop().device_ns;
  } catch (const std::exception&) {
    problem = describe_failure(current_exception_text());
  }
  try {
    device.synchronize();
  } catch (const std::exception&) {
    std::abort();  // A GPU that a bad index has stopped works again only in a new process.
  }
  return 0;
}

/// Empty if the replay had to change, which spoils the pass's times.
std::vector<double> time_pass(Plan& plan, StepReplayer& replayer, Device& device, Clock& clock,
                              const OnStep& on_step, std::int64_t passes_done) {
  bool changed = false;
  replayer.restore_inputs();
  device.synchronize();
  std::vector<double> times_ns(plan.trace.calls.size());
  for (std::size_t index = 0; index < plan.operators.size(); ++index) {
    on_step(static_cast<std::int64_t>(index), passes_done);
    const Step& step = plan.trace.steps[index];
    std::string& problem = plan.operators[index].problem;
    if (problem.empty()) {
      times_ns[step.call] += time_step(index, replayer, device, clock, problem);
      changed |= !problem.empty();
    }
    if (problem.empty()) {
      for (const std::int64_t storage : replayer.misfits(index)) {
        replayer.add_input(plan.stand_ins[storage]);
        changed = true;
      }
    } else {
      for (const Place& place : step.outputs) {
        replayer.add_input(plan.stand_ins[place.storage]);
      }
    }
    replayer.finish(index);
  }
  on_step(kNoStep, passes_done);
  return changed ? std::vector<double>() : times_ns;
}

}  // namespace

std::vector<double> time_calls(Plan& plan, StepReplayer& replayer, Device& device, Clock& clock,
                               const PassCounts& passes, const OnStep& on_step) {
  std::vector<std::vector<double>> samples_ns(plan.trace.calls.size());
  for (std::int64_t pass = -passes.warmup; pass < passes.iterations;) {
    const std::vector<double> times_ns =
        time_pass(plan, replayer, device, clock, on_step, passes.warmup + pass);
    if (times_ns.size() != samples_ns.size()) {
      samples_ns.assign(samples_ns.size(), {});
      pass = std::min<std::int64_t>(pass + 1, 0);  // It was as good as any for warming up.
    } else if (pass++ >= 0) {
      for (std::size_t call = 0; call < times_ns.size(); ++call) {
        samples_ns[call].push_back(times_ns[call]);
      }
    }
  }
  std::vector<double> typical_ns;
  typical_ns.reserve(samples_ns.size());
  for (std::vector<double>& samples : samples_ns) {
    typical_ns.push_back(central_mean(std::move(samples)));
  }
  return typical_ns;
}

}  // namespace perfgate::replay
