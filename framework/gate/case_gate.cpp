#include "gate/case_gate.h"

#include <algorithm>
#include <utility>

#include "gate/sampling.h"
#include "io/system.h"
#include "io/text.h"
#include "judge/sequential.h"
#include "judge/time_metrics.h"

namespace perfgate {
namespace {

/// Beside pairs, stored times have only gross changes to show.
constexpr double kBackstopSampleShare = 0.2;

bool looks_slower(const CaseResult& result) {
  return std::ranges::any_of(result.metrics, [](const Metric& metric) {
    return kind_of(metric.name).scope == Scope::kTime && metric.gating() != Gating::kMean &&
           metric.threshold && metric.verdict == Verdict::kInconclusive &&
           metric.ratio > 1 + *metric.threshold / 2;
  });
}

bool has_clock(const CaseResult& result, Verdict verdict) {
  return std::ranges::any_of(result.metrics, [&](const Metric& metric) {
    return metric.gating() == Gating::kClock && metric.verdict == verdict && !metric.shown_only;
  });
}

class CaseGate {
 public:
  CaseGate(CaseRunner& runner, const Settings& settings, StoredReference reference,
           std::optional<double> slowdown)
      : runner_(&runner),
        settings_(&settings),
        stored_(std::move(reference)),
        injected_{slowdown.value_or(0)},
        calibrates_(slowdown.has_value()) {
    const BaselinePtr& time = stored_.time;
    if (time && time->kernels) {
      injected_.kernel_ns = time->kernel_time ? time->kernel_time->step_ns() : 0;
    }
    if (time && !time->libtorch.empty() && time->libtorch != runner.hello().code.libtorch) {
      stored_.allow_replay = false;
      notes_.emplace_back(
          "LibTorch's files are not those that were recorded with, so the replay is no control");
    }
    stored_.allow_replay = stored_.allow_replay && runner.info().replay;
  }

  Gated run(const std::vector<BuildSource>& sources, const Policy& policy, CaseResult& result) {
    const CaseResult blank = result;
    const std::optional<CallSummary> calls = stored_.summary().value_or(TimeSummary{}).calls;
    const bool has_one_time = !calls || !(calls->slows || calls->work_varies);
    const bool may_pair = stored_.time && has_one_time && !policy.advisory;
    const bool pairs_first = may_pair && needs_pairs(stored_, policy);
    Gated gated;
    if (!pairs_first) {
      gated.evidence = by_stored_times(policy, result);
    }
    if (pairs_first || (may_pair && result.verdict == Verdict::kInconclusive &&
                        has_clock(result, Verdict::kInconclusive))) {
      CaseResult paired = blank;
      if (auto evidence =
              by_any_build(sources, pairs_first ? policy : for_second_test(policy), paired)) {
        gated.evidence = *std::move(evidence);
        gated.partner = partner_;
        result = std::move(paired);
      } else {
        gated.lacked_build = true;
        if (pairs_first) {
          gated.evidence = by_stored_times(policy, result);
        }
      }
    }
    for (const std::string& note : {slow_setup_, replay_error_}) {
      if (!note.empty()) {
        notes_.push_back(note);
      }
    }
    result.notes.insert(result.notes.end(), notes_.begin(), notes_.end());
    return gated;
  }

 private:
  /// With `itself`, which has nothing to be paired for, they are only the backstop.
  Evidence by_stored_times(const Policy& policy, CaseResult& result,
                           const ReferenceBuild* itself = nullptr) {
    const double share = itself == nullptr ? 1 : kBackstopSampleShare;
    const auto add_process = [&](Evidence& evidence, bool suspect) {
      const double start = steady_seconds();
      auto worker = runner_->start();
      Measurement seen{count(*worker, evidence), {}};
      if (itself != nullptr && evidence.processes.empty()) {
        on_behalf_of_reference(true,
                               [&] { itself->verify(worker->hello(), seen.counts, seen.counts); });
      }
      if (!policy.leaks(seen.counts.memory)) {
        time_against_controls(worker, share, suspect, seen, evidence);
        trace_timed(*worker, seen.timings, injected_, share);
      }
      finish(*worker, std::move(seen), start, evidence);
    };
    const PairedReference unpaired(
        stored_, "none is needed, as the build and its files are its reference's");
    const Reference& reference =
        itself == nullptr ? static_cast<const Reference&>(stored_) : unpaired;
    return judge_sequentially(*settings_, runner_->info(), reference, policy, result, add_process);
  }

  /// Only a reference's failure is passed over. One of the case's own might not come back.
  std::optional<Evidence> by_any_build(const std::vector<BuildSource>& sources,
                                       const Policy& policy, CaseResult& result) {
    std::vector<std::string> failures;
    for (const BuildSource& source : sources) {
      std::string name;
      try {
        partner_ = on_behalf_of_reference(true, [&] { return source(*runner_, *stored_.time); });
        name = partner_.name + ": ";
        return partner_.is_itself && !calibrates_ ? by_stored_times(policy, result, &partner_)
                                                  : by_pairs(partner_, policy, result);
      } catch (const ReferenceFailure& error) {
        failures.push_back(name + error.what());
      }
    }
    notes_.push_back("no reference build ran, so stored times decided, with a wider interval: " +
                     join(failures, "; "));
    return std::nullopt;
  }

  Evidence by_pairs(const ReferenceBuild& build, const Policy& policy, CaseResult& result) {
    CaseRunner partner = runner_->in_build(build.binary, build.variables);
    PairedReference reference(stored_, "pairs with " + build.name);
    const auto add_pair = [&](Evidence& evidence, bool suspect) {
      const double start = steady_seconds();
      auto [other, worker] = runner_->start_beside(partner, evidence.processes.size());
      Measurement seen{count(*worker, evidence), {}};
      if (!policy.leaks(seen.counts.memory)) {
        // After the same calls, their heaps and caches are in the same state.
        const Counts counts = count(*other, evidence, seen.counts.memory.calls.value_or(0));
        if (reference.own.empty()) {
          on_behalf_of_reference(true, [&] { build.verify(other->hello(), counts, seen.counts); });
        }
        if (policy.leaks(counts.memory)) {
          throw ReferenceFailure("it leaks");
        }
        Side base{other.get(), &counts};
        Side candidate{worker.get(), &seen.counts};
        time_in_turn(base, candidate, reference.own.size(), injected_);
        if (candidate.timings.host_rounds.empty()) {
          partner.finish(*std::exchange(other, nullptr));  // It has no kernels to trace.
        }
        time_against_controls(worker, kBackstopSampleShare, suspect, seen, evidence);
        candidate.worker = worker.get();
        trace_in_turn(base, candidate, injected_);
        trace_timed(*worker, seen.timings, injected_, kBackstopSampleShare);
        seen.timings.kernels =
            seen.timings.kernels ? seen.timings.kernels : candidate.timings.kernels;
        reference.other.push_back(std::move(base.timings));
        reference.own.push_back(std::move(candidate.timings));
      }
      if (other) {
        partner.finish(*other);
      }
      finish(*worker, std::move(seen), start, evidence);
    };
    Evidence evidence =
        judge_sequentially(*settings_, runner_->info(), reference, policy, result, add_pair);
    if (!build.commit.empty() && result.verdict <= Verdict::kInconclusive &&
        has_clock(result, result.verdict)) {
      result.reproduce = spell_command(
          *settings_, "compare", {build.commit, runner_->test().binary}, runner_->test().name);
    }
    return evidence;
  }

  Counts count(Worker& worker, const Evidence& evidence, std::int64_t calls = 0) const {
    return count_process(worker, runner_->info(), evidence.processes, evidence.watch_next,
                         calls > 0 ? calls : stored_.calls());
  }

  /// Times a counted process. If its replay fails, another takes its place.
  void time_against_controls(std::unique_ptr<Worker>& worker, double share, bool suspect,
                             Measurement& seen, Evidence& evidence) {
    const BaselinePtr& stored = stored_.time;
    if (stored && stored->time.replay && stored_.allow_replay && replay_error_.empty()) {
      try {
        worker->rehearse({stored->trace, stored->settings});
      } catch (const ReplayFailure& error) {
        replay_error_ = fmt::format("the trace in {} did not replay, so the probes stood in: {}",
                                    stored->path.string(), error.what());
        worker.reset();  // Whatever the trace did to it, it is not to be trusted.
        worker = runner_->start();
        seen.counts = count(*worker, evidence);
      }
    }
    const Iterations prepared = worker->prepare({stored ? stored->iterations : Iterations{}});
    seen.timings = time_prepared(*worker, prepared, injected_, share);
    if (suspect) {
      evidence.profile = worker->profile();
    }
  }

  /// Ends a process, and adds it to the evidence. The first had reached the case before `start`.
  void finish(Worker& worker, Measurement seen, double start, Evidence& evidence) {
    runner_->finish(worker);
    const double earlier = evidence.processes.empty() ? runner_->setup_seconds() : 0;
    slow_setup_ = runner_->describe_slow_setup(earlier + steady_seconds() - start);
    evidence.processes.push_back(std::move(seen));
  }

  CaseRunner* runner_;
  const Settings* settings_;
  StoredReference stored_;
  Slowdown injected_;
  bool calibrates_;
  ReferenceBuild partner_;
  std::string replay_error_;
  std::string slow_setup_;
  std::vector<std::string> notes_;
};

}  // namespace

void add_throughput(const CaseInfo& info, CaseResult& result) {
  const Metric* const mean = result.find(metric::kMeanTime);
  if (mean == nullptr) {
    return;
  }
  const Metric time = *mean;
  for (const auto& [name, amount] :
       {std::pair(metric::kItemRate, info.items), {metric::kByteRate, info.bytes}}) {
    if (amount) {
      result.metrics.push_back(
          {.name = name,
           .unit = kind_of(name).unit,
           .verdict = Verdict::kPass,
           .shown_only = true,
           .baseline = time.baseline ? std::optional(*amount * 1e9 / *time.baseline) : std::nullopt,
           .current = *amount * 1e9 / time.current,
           .ratio = time.ratio ? std::optional(1 / *time.ratio) : std::nullopt});
    }
  }
}

Evidence judge_sequentially(const Settings& settings, const CaseInfo& info,
                            const Reference& reference, const Policy& policy, CaseResult& result,
                            const std::function<void(Evidence&, bool suspect)>& add_process) {
  // However slow the case, a failure can be confirmed.
  constexpr std::int64_t kAlwaysAffordable = 3;
  const double deadline = steady_seconds() + budget_seconds(settings, info);
  Evidence evidence;
  Judgement judgement;
  std::int64_t limit = max_processes(settings.strict, /*suspect=*/false);
  while (!judgement.settled) {
    const bool suspect = looks_slower(judgement.result);
    add_process(evidence, evidence.profile.empty() && suspect);
    const std::int64_t processes = std::ssize(evidence.processes);
    const bool worth_more = suspect || !reference.has_fixed_error();
    if (processes == limit) {  // Stopping between two tests would be a test of its own.
      const bool thorough = settings.strict || (suspect && !reference.has_fixed_error());
      limit = std::max(limit, max_processes(thorough, worth_more));
    }
    evidence.final_test =
        processes >= limit || (processes >= kAlwaysAffordable && steady_seconds() > deadline);
    judgement = judge(evidence, reference, policy, result);
    evidence.watch_next = judgement.watch_next;
  }
  result = std::move(judgement.result);
  add_throughput(info, result);
  return evidence;
}

Gated gate_case(CaseRunner& runner, const Settings& settings, const StoredReference& reference,
                const std::vector<BuildSource>& sources, const Policy& policy, CaseResult& result,
                std::optional<double> slowdown) {
  return CaseGate(runner, settings, reference, slowdown).run(sources, policy, result);
}

}  // namespace perfgate
