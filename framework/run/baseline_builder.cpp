#include "run/baseline_builder.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

#include "io/text.h"
#include "measure/clock.h"
#include "run/check.h"
#include "stats/summary.h"
#include "verdict/control.h"

namespace perfgate {
namespace {

constexpr std::size_t kMinProcesses = 10;
constexpr std::size_t kMaxProcesses = 40;
/// A baseline's standard error is to be under the threshold divided by this. A large suite confirms
/// a slowdown at about four standard errors, of which today's processes and drift take their parts.
constexpr double kPrecision = 14;
/// A smaller error would be lost in the drift.
constexpr double kLeastError = 0.005;
/// Recording may take this many times a check's budget.
constexpr double kBudgets = 4;
constexpr std::size_t kProfiles = 3;
constexpr double kLeastStoredShare = 0.001;

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&now, &parts))};
}

bool has_replayable_work(const Trace& trace) {
  return std::ranges::any_of(trace.calls, [](const Call& call) { return !call.opaque; });
}

/// The most that any process saw, so that a count which varies does not fail later by chance.
Memory largest_memory(const std::vector<Observation>& processes) {
  Memory largest;
  for (const Observation& process : processes) {
    for (const auto member :
         {&Memory::peak_bytes, &Memory::total_bytes, &Memory::first_call_bytes,
          &Memory::output_peak_bytes, &Memory::allocations, &Memory::leak_bytes}) {
      largest.*member = std::max(largest.*member, process.counts.memory.*member);
    }
  }
  return largest;
}

Profile average(const std::vector<Profile>& profiles) {
  Profile shares;
  for (const Profile& profile : profiles) {
    for (const auto& [name, share] : profile) {
      shares[name] += share / static_cast<double>(profiles.size());
    }
  }
  std::erase_if(shares, [](const auto& entry) { return entry.second < kLeastStoredShare; });
  for (auto& [name, share] : shares) {
    share = round_to_digits(share, 3);
  }
  return shares;
}

}  // namespace

void BaselineBuilder::add_process() {
  const double start = steady_seconds();
  try {
    measure();
  } catch (const Error& error) {
    if (!replay_under_way_) {
      throw;
    }
    // If the fault was the case's own, it comes back without the replay.
    replay_error_ = error.what();
    replay_under_way_ = false;
    replay_.reset();
    iterations_.clear();
    evidence_ = {};
    measure();
  }
  seconds_ += steady_seconds() - start;
}

void BaselineBuilder::measure() {
  const auto worker = runner_.start();
  Observation seen{.counts = worker->count(), .timings = {}};
  if (seen.counts.memory.leak_bytes <= policy_.leak_limit_bytes) {
    if (evidence_.processes.empty() && runner_.info().replay && replay_error_.empty() &&
        has_replayable_work(seen.counts.trace)) {
      replay_ = {seen.counts.trace, seen.counts.settings};
    }
    replay_under_way_ = replay_.has_value();
    if (replay_) {
      worker->rehearse(*replay_);
    }
    iterations_ = worker->prepare(iterations_);
    seen.timings = worker->sample(plan_for(iterations_));
    replay_under_way_ = false;
    if (profiles_.size() < kProfiles) {
      evidence_.profile = profiles_.emplace_back(worker->profile());
    }
  }
  runner_.finish(*worker);
  evidence_.processes.push_back(std::move(seen));
}

TimeBaseline BaselineBuilder::fit(Rounds Timings::* clock) const {
  const std::vector<Timings> timings = evidence_.timings();
  std::vector<Rounds> rounds(timings.size());
  std::ranges::transform(timings, rounds.begin(), clock);
  return fit_time_baseline(rounds, !timings.front().host_rounds.empty());
}

double BaselineBuilder::standard_error() const {
  const TimeBaseline time = fit(&Timings::rounds);
  const std::vector<double>& ratios = time.replay ? time.replay->ratios : time.probes.ratios;
  return std::sqrt(variance(logs(ratios)) / static_cast<double>(ratios.size()));
}

bool BaselineBuilder::precise() const {
  return policy_.advisory ||
         standard_error() < std::max(policy_.threshold / kPrecision, kLeastError);
}

bool BaselineBuilder::complete() const {
  const std::size_t processes = evidence_.processes.size();
  const std::size_t timed = evidence_.timings().size();
  if (timed == 0) {
    return processes >= 2;  // It leaks, and will be refused.
  }
  const bool spent = timed >= 3 && seconds_ > kBudgets * budget_seconds({}, runner_.info());
  return spent || timed >= kMaxProcesses || (timed >= kMinProcesses && precise());
}

std::vector<std::string> BaselineBuilder::warnings() const {
  std::vector<std::string> lines;
  if (!replay_error_.empty()) {
    lines.push_back("its trace does not replay, so the probes are its control: " + replay_error_);
  }
  if (const std::string idle = describe_idle_step(evidence_, {}); !idle.empty()) {
    lines.push_back(idle);
  }
  if (!precise()) {
    lines.push_back(cat("its time is known only to ", format_percent(standard_error()),
                        ", so checks may be inconclusive; record on a quieter machine, or set "
                        "Options::advisory"));
  }
  return lines;
}

Baseline BaselineBuilder::build() const {
  const Observation& first = evidence_.processes.front();
  Baseline baseline;
  baseline.id = runner_.info().id;
  baseline.binary = runner_.test().binary.filename();
  baseline.recorded = utc_now();
  baseline.advisory = runner_.info().advisory;
  baseline.limits = limits_of(runner_.info());
  baseline.environment = runner_.hello().environment;
  baseline.settings = first.counts.settings;
  baseline.memory = largest_memory(evidence_.processes);
  baseline.trace = first.counts.trace;
  baseline.trace_hash = hash_trace(baseline.trace);
  baseline.work = count_work(baseline.trace);
  baseline.time = fit(&Timings::rounds);
  if (!first.timings.host_rounds.empty()) {
    baseline.host_time = fit(&Timings::host_rounds);
  }
  baseline.iterations = iterations_;
  baseline.profile = average(profiles_);
  return baseline;
}

}  // namespace perfgate
