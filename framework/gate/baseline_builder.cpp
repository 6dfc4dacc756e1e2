#include "gate/baseline_builder.h"

#include <algorithm>
#include <cmath>

#include "gate/sampling.h"
#include "io/system.h"
#include "io/text.h"
#include "judge/call_metrics.h"
#include "judge/cause.h"
#include "judge/control_fit.h"
#include "judge/count_metrics.h"
#include "judge/gpu_notes.h"
#include "judge/summary.h"
#include "judge/time_metrics.h"

namespace perfgate {
namespace {

/// However small the budget.
constexpr std::size_t kLeastProcesses = 3;
constexpr std::size_t kUsualProcesses = 10;
constexpr std::size_t kMaxProcesses = 40;
/// A baseline's standard error is to be under the threshold divided by this. A large suite confirms
/// a slowdown at about four standard errors, of which today's processes and drift take their parts.
constexpr double kPrecision = 14;
/// A smaller error would be lost in the drift, of a replay and of the probes.
constexpr double kLeastError = 0.005;
constexpr double kLeastProbeError = 0.015;
/// How many watch their calls, unless the step is not steady.
constexpr std::size_t kWatchedProcesses = 3;
constexpr std::size_t kProfiles = 3;
/// With a smaller budget, each process samples for less time. Processes differ by more than their
/// rounds do, so another one is worth more.
constexpr double kAmpleBudgetSeconds = 15;
constexpr double kLeastSampleShare = 1.0 / 3;

bool has_replayable_work(const Trace& trace) {
  return std::ranges::any_of(trace.calls, [](const Call& call) { return !call.opaque; });
}

}  // namespace

void fit_times(const std::vector<Timings>& processes, Baseline& baseline) {
  const std::vector<Rounds> by_host = rounds_by(processes, &Timings::host_rounds);
  DevicePart device;
  if (!by_host.empty()) {
    baseline.kernels = average_kernels(processes);
    baseline.gpu_clock_mhz = typical_clock_mhz(processes);
    std::optional<double> busy;
    if (const auto by_kernel = rounds_by(processes, &Timings::kernel_rounds);
        by_kernel.size() > 1) {
      baseline.kernel_time = fit_time_baseline(by_kernel, {1, 1, 1});
      busy = baseline.kernel_time->step_ns() / central_mean(process_times(by_host, series::kCase));
    } else if (baseline.kernels == Profile{}) {
      busy = 0;
    } else {
      baseline.kernels.reset();
    }
    const auto launch_bound = std::ranges::count(processes, true, &Timings::launch_bound);
    device = estimate_device_part(2 * launch_bound > std::ssize(processes), busy);
    baseline.host_time = fit_time_baseline(by_host, device);
  }
  baseline.time = fit_time_baseline(rounds_by(processes, &Timings::rounds), device);
}

double largest_error(const Baseline& baseline) {
  double largest = 0;
  for (const MetricKind& clock : clocks()) {
    const TimeBaseline* const time = baseline.find_clock(clock.name);
    if (time != nullptr && (time != &baseline.time || !events_miss_the_work(baseline))) {
      const std::vector<double>& ratios = time->replay ? time->replay->ratios : time->probes.ratios;
      largest =
          std::max(largest, std::sqrt(variance(logs(ratios)) / static_cast<double>(ratios.size())));
    }
  }
  return largest;
}

void BaselineBuilder::add_process() {
  const double start = steady_seconds();
  const double earlier_setup = runner_.has_live_worker() ? runner_.setup_seconds() : 0;
  try {
    measure();
  } catch (const ReplayFailure& error) {
    replay_error_ = error.what();
    replay_.reset();
    iterations_.clear();
    evidence_ = {};
    measure();
  }
  seconds_ += steady_seconds() - start;
  process_seconds_ = earlier_setup + steady_seconds() - start;
  fitted_.reset();
}

void BaselineBuilder::measure() {
  const auto worker = runner_.start();
  const bool watch = evidence_.processes.size() < kWatchedProcesses || !unsteady().empty();
  Measurement seen{count_process(*worker, runner_.info(), evidence_.processes, watch, calls_), {}};
  if (!policy_.leaks(seen.counts.memory)) {
    if (evidence_.processes.empty() && runner_.info().replay && replay_error_.empty() &&
        has_replayable_work(seen.counts.trace)) {
      replay_ = {seen.counts.trace, seen.counts.settings};
    }
    if (replay_) {
      worker->rehearse(*replay_);
    }
    iterations_ = worker->prepare({iterations_});
    const double share = std::clamp(budget_seconds({}, runner_.info()) / kAmpleBudgetSeconds,
                                    kLeastSampleShare, 1.0);
    seen.timings = time_prepared(*worker, iterations_, {}, share);
    if (profiles_.size() < kProfiles) {
      evidence_.profile = profiles_.emplace_back(worker->profile());
    }
    trace_timed(*worker, seen.timings, {}, share);
  }
  runner_.finish(*worker);
  evidence_.processes.push_back(std::move(seen));
}

const Baseline& BaselineBuilder::fitted() const {
  if (!fitted_) {
    fit_times(evidence_.timings(), fitted_.emplace());
  }
  return *fitted_;
}

std::string BaselineBuilder::unsteady() const {
  return describe_unsteady_step(evidence_.processes, policy_.threshold);
}

bool BaselineBuilder::precise() const {
  const std::optional<Control>& replay = fitted().time.replay;
  const double least =
      std::max(kLeastError, kLeastProbeError * (replay ? replay->probe_share() : 1));
  return policy_.advisory || !unsteady().empty() ||
         largest_error(fitted()) < std::max(policy_.threshold / kPrecision, least);
}

bool BaselineBuilder::complete() const {
  const std::size_t processes = evidence_.processes.size();
  const std::size_t timed = evidence_.timings().size();
  if (timed < 2 && processes >= 2 + timed) {
    if (timed == 1) {
      throw Error("the step leaks in most processes, so it cannot be timed");
    }
    return true;  // It leaks, and will be refused.
  }
  const double more = runner_.settings().without.stacks ? 1 : 2;  // The last samples the stacks.
  const bool spent = timed >= kLeastProcesses &&
                     seconds_ + more * process_seconds_ > budget_seconds({}, runner_.info());
  return spent || processes >= kMaxProcesses || (timed >= kUsualProcesses && precise());
}

std::vector<std::string> BaselineBuilder::warnings() const {
  std::vector<std::string> lines;
  if (!replay_error_.empty()) {
    lines.push_back("its trace does not replay, so the probes are its control: " + replay_error_);
  }
  for (const std::string& line :
       {describe_idle_step(evidence_, StoredReference()), unsteady(), describe_slow_setup()}) {
    if (!line.empty()) {
      lines.push_back(line);
    }
  }
  if (evidence_.processes.back().timings.launch_bound && !fitted().kernels) {
    lines.emplace_back(
        "it is launch-bound, and the driver gives no kernel durations, so checks will be "
        "inconclusive; use larger shapes");
  }
  if (!precise()) {
    lines.push_back(fmt::format(
        "its time is known only to {}, so checks may be inconclusive; {}, or set Options::advisory",
        format_percent(largest_error(fitted())),
        evidence_.processes.size() < kMaxProcesses ? "raise Options::budget_seconds"
                                                   : "record on a quieter machine"));
  }
  return lines;
}

Baseline BaselineBuilder::build() const {
  const Measurement& first = evidence_.processes.front();
  Baseline baseline = fitted();
  baseline.id = runner_.info().id;
  baseline.binary = runner_.test().binary.filename();
  baseline.recorded = utc_text();
  baseline.libtorch = runner_.hello().code.libtorch;
  baseline.advisory = runner_.info().advisory;
  baseline.limits = runner_.info().limits;
  baseline.environment = runner_.hello().environment;
  baseline.settings = first.counts.settings;
  baseline.memory = largest_memory(evidence_.processes);
  baseline.call_summary = summarise_calls(evidence_.processes, policy_.threshold);
  baseline.trace = first.counts.trace;
  baseline.trace_hash = hash_trace(baseline.trace);
  baseline.work = count_work(baseline.trace);
  baseline.iterations = iterations_;
  baseline.own_wait_share = own_wait_share(evidence_.timings());
  baseline.profile = average(profiles_);
  return baseline;
}

}  // namespace perfgate
