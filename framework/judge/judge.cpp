#include "judge/judge.h"

#include <algorithm>
#include <cmath>

#include "io/text.h"
#include "judge/call_metrics.h"
#include "judge/cause.h"
#include "judge/count_metrics.h"
#include "judge/gpu_notes.h"
#include "judge/time_metrics.h"

namespace perfgate {
namespace {

/// A step with no operator is idle if it takes less than a few calls do, or if it had operators and
/// has become this many times faster.
constexpr double kIdleNs = 10;
constexpr double kIdleSpeedUp = 100;

void append(auto& items, const auto& more) { items.insert(items.end(), more.begin(), more.end()); }

void add_time(const Evidence& evidence, const Reference& reference, const Policy& policy,
              CaseResult& result) {
  const std::vector<Timings> timings = evidence.timings();
  if (timings.empty()) {
    return;
  }
  result.step_ns = typical_ns(timings, series::kCase);
  reference.judge_time(timings, policy, evidence.final_test, result);
  const TimeSummary before = reference.summary().value_or(TimeSummary{});
  const auto earlier =
      before.twin_ns ? std::optional(before.step_ns / *before.twin_ns) : std::nullopt;
  if (const auto overhead = judge_overhead(timings, earlier, policy, evidence.final_test)) {
    result.metrics.push_back(*overhead);
    const std::int64_t peak = evidence.processes.back().counts.twin_peak_bytes.value_or(0);
    result.twin = Twin{typical_ns(timings, series::kTwin), static_cast<double>(peak)};
  }
  add_gpu_notes(timings, before.gpu_clock_mhz, result);
}

bool regressed(const Metric* metric) { return metric != nullptr && metric->fails(); }

void add_twin(const Counts& counts, CaseResult& result) {
  const Metric* const overhead = result.find(metric::kOverhead);
  if (overhead == nullptr) {
    return;
  }
  result.notes.push_back(
      fmt::format("takes {} times as long as its twin, and peaks at {} against {}",
                  format_fixed(overhead->current, 2),
                  format_bytes(static_cast<double>(counts.memory.peak_bytes)),
                  format_bytes(static_cast<double>(counts.twin_peak_bytes.value_or(0)))));
  const Metric& time = *result.find(metric::kTime);
  if (overhead->baseline && time.threshold &&
      (regressed(overhead) ||
       std::abs(std::log(overhead->current / *overhead->baseline)) > 2 * *time.threshold)) {
    (regressed(overhead) ? result.cause : result.notes)
        .push_back(explain_overhead(*overhead, time));
  }
}

/// The counts that apply most widely, if any do.
const Counts* best_counts(const Reference& reference, bool with_time) {
  for (const Scope scope :
       {with_time ? Scope::kTime : Scope::kMemory, Scope::kMemory, Scope::kCounts}) {
    if (const Counts* const counts = reference.counts(scope)) {
      return counts;
    }
  }
  return nullptr;
}

void add_operator_diff(const Trace& now, const Reference& reference, CaseResult& result) {
  constexpr std::int64_t kMaxStored = 50;
  if (const Counts* const before = best_counts(reference, /*with_time=*/true)) {
    result.operators = diff_operators(before->trace, now);
    const std::int64_t kept = std::min<std::int64_t>(std::ssize(result.operators), kMaxStored);
    result.operators_left_out = std::ssize(result.operators) - kept;
    result.operators.resize(kept);
  }
}

/// Its time depends on how many calls came before, which follows the machine's speed.
void withdraw_time_verdicts(CaseResult& result) {
  for (Metric& metric : result.metrics) {
    if (kind_of(metric.name).scope == Scope::kTime && metric.fails()) {
      metric.verdict = Verdict::kInconclusive;
    }
  }
  result.cause.clear();
}

void add_cause(const Evidence& evidence, const Reference& reference, CaseResult& result) {
  // The first is of tensors, whose bookkeeping would explain one of the heap too.
  const auto leak = std::ranges::find_if(result.metrics, [](const Metric& metric) {
    return metric.fails() && metric.gating() == Gating::kLeak;
  });
  if (leak != result.metrics.end()) {
    result.cause.push_back(explain_leak(*leak, evidence.processes.back().counts.leak_site));
  }
  const auto slower = std::ranges::find_if(result.metrics, [](const Metric& metric) {
    return metric.fails() &&
           (metric.gating() == Gating::kClock || metric.gating() == Gating::kBackstop);
  });
  const bool slowed = slower != result.metrics.end();
  const TimeSummary before = reference.summary().value_or(TimeSummary{});
  if (slowed) {
    append(result.cause, explain_crowding(before.own_wait_share, own_wait_share(evidence.timings()),
                                          *slower->ratio));
  }
  const Metric* const kernels = result.find(metric::kKernelTime);
  if (regressed(kernels)) {
    append(result.cause, explain_kernels(before.kernels.value_or(Profile{}),
                                         average_kernels(evidence.timings()).value(), *kernels));
  }
  if (const Counts* const counted = best_counts(reference, slowed)) {
    append(result.cause, explain_counts(*counted, evidence.processes.back().counts,
                                        reference.counts(Scope::kMemory) != nullptr));
  }
  if (slowed && slower->gating() == Gating::kBackstop) {
    result.cause.emplace_back(reference.explain_backstop());
  }
  // The profile is of the host's time, in which a kernel that hides behind launches has no part.
  if (slowed && !evidence.profile.empty() && &*slower != kernels) {
    append(result.cause, explain_time(before.profile, evidence.profile, *slower->ratio));
  }
  std::ranges::stable_partition(
      result.cause, [](const std::string& line) { return !line.starts_with(kSameWork); });
}

}  // namespace

std::vector<Timings> Evidence::timings() const {
  std::vector<Timings> timed;
  for (const Measurement& process : processes) {
    if (!process.timings.rounds.empty()) {
      timed.push_back(process.timings);
    }
  }
  return timed;
}

std::string describe_idle_step(const Evidence& evidence, const Reference& reference) {
  const std::vector<Timings> timings = evidence.timings();
  if (timings.empty() || !evidence.processes.back().counts.trace.steps.empty()) {
    return "";
  }
  const double step_ns = typical_ns(timings, series::kCase);
  const std::optional<TimeSummary> before = reference.summary();
  const bool lost_its_work = before && !reference.counts(Scope::kTime)->trace.steps.empty() &&
                             step_ns * kIdleSpeedUp < before->step_ns;
  if (step_ns >= kIdleNs && !lost_its_work) {
    return "";
  }
  return fmt::format(
      "the step seems to do nothing: it runs no operator, and takes {}. Return its result, so that "
      "the optimiser keeps the work, or do more in one step",
      format_time(step_ns));
}

Judgement judge(const Evidence& evidence, const Reference& reference, const Policy& policy,
                CaseResult result) {
  result.processes = std::ssize(evidence.processes);
  result.has_baseline = reference.counts(Scope::kTime) != nullptr;
  add_time(evidence, reference, policy, result);
  const bool calls_are_open = judge_calls(evidence, reference, policy, result);
  const std::string unsteady = describe_unsteady_step(evidence.processes, policy.threshold);
  const CallSummary before =
      reference.summary().value_or(TimeSummary{}).calls.value_or(CallSummary{});
  if (!unsteady.empty() && before.slows) {
    withdraw_time_verdicts(result);
  }
  const bool time_is_open = std::ranges::any_of(result.metrics, [](const Metric& metric) {
    return metric.verdict == Verdict::kInconclusive && !metric.shown_only;
  });
  const bool time_regressed = overall_verdict(result.metrics) == Verdict::kRegressed;
  const std::vector<Metric> counts = judge_counts(evidence.processes, reference, policy);
  append(result.metrics, counts);
  result.verdict = overall_verdict(result.metrics);
  if (result.verdict == Verdict::kRegressed) {
    add_cause(evidence, reference, result);
  }
  const std::string idle = describe_idle_step(evidence, reference);
  for (const std::string& note : {idle, unsteady, describe_uncounted_heap(evidence.processes)}) {
    if (!note.empty()) {
      result.notes.push_back(note);
    }
  }
  const bool blind = !idle.empty() || !unsteady.empty() || result.launch_bound;
  if (blind && result.verdict >= Verdict::kImproved && !policy.advisory) {
    result.verdict = Verdict::kInconclusive;
  }
  add_twin(evidence.processes.back().counts, result);
  add_operator_diff(evidence.processes.back().counts.trace, reference, result);

  // A count fails only once a second process has seen it. The third then gives time its first
  // test, but a case that has already failed is not measured at length.
  const bool counts_moved = overall_verdict(counts) == Verdict::kRegressed ||
                            overall_verdict(counts) == Verdict::kImproved;
  const bool hopeless = !unsteady.empty() && (before.slows || before.work_varies);
  bool settled = !time_is_open || time_regressed || hopeless;
  if (result.verdict == Verdict::kRegressed && !time_regressed) {
    // Threads make the heap's peak vary.
    const bool exact = std::ranges::any_of(counts, [](const Metric& metric) {
      return metric.fails() && (metric.limit || kind_of(metric.name).optional_memory == nullptr);
    });
    const std::int64_t needed = time_is_open ? 3 : 2;
    settled = result.processes >= (exact ? needed : 5);
  }
  // An improvement waits for one too, since it may be work that varies.
  const bool unconfirmed = counts_moved && result.processes < 2;
  const bool has_failed = result.verdict == Verdict::kRegressed && result.processes >= 3;
  settled = settled && !unconfirmed && (has_failed || !calls_are_open);
  return {std::move(result), settled || evidence.final_test, calls_are_open || counts_moved};
}

}  // namespace perfgate
