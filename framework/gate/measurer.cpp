#include "gate/measurer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/system.h"
#include "store/evidence_file.h"
#include "store/upgrade.h"

namespace perfgate {
namespace {

/// What a threaded step's plain processes have seen is the cause of its slowdown.
bool wants_plain(const Judgement& so_far, const Measured& measured) {
  return so_far.need == Need::kPlainProcess ||
         (so_far.is_suspect && measured.first.uses_threads &&
          std::ssize(measured.evidence.processes) < kFirstTest);
}

}  // namespace

Evidence blank_evidence(const CaseRunner& runner, const Policy& policy) {
  return {.info = runner.info(),
          .binary = runner.test().binary.filename(),
          .environment = environment_key(runner.hello().environment),
          .policy = policy};
}

void outline_step(const Counts& first, Evidence& evidence) {
  evidence.outline = outline_of(first);
  evidence.info.items = first.items ? first.items : evidence.info.items;
  evidence.info.bytes = first.bytes ? first.bytes : evidence.info.bytes;
}

void take_verdict(CaseResult verdict, CaseResult& result) {
  verdict.seconds = result.seconds;
  verdict.reproduce = result.reproduce;
  verdict.notes.insert(verdict.notes.begin(), result.notes.begin(), result.notes.end());
  result = std::move(verdict);
}

std::filesystem::path evidence_path(const CaseRunner& runner) {
  const std::filesystem::path& folder = runner.settings().evidence_folder;
  return folder.empty() ? folder
                        : place_for_evidence(folder, runner.info().id, runner.test().binary,
                                             environment_key(runner.hello().environment));
}

void keep_evidence(const CaseRunner& runner, const Evidence& evidence, Verdict verdict) {
  const std::filesystem::path path = evidence_path(runner);
  if (path.empty()) {
    return;
  }
  if (verdict == Verdict::kPass && runner.settings().for_job) {
    std::filesystem::remove(path);  // An earlier run's would mislead.
  } else {
    write_evidence(path, evidence);
  }
}

Measurer::Measurer(CaseRunner& runner, Baselines stored, const Slowdown& injected)
    : runner_(&runner), stored_(std::move(stored)), injected_(injected) {
  evidence_path(runner);  // It fails now, and not after the measuring.
}

Measured Measurer::run(Evidence evidence, CaseRunner* other, const Verify& verify) {
  const double deadline = steady_seconds() + budget_seconds(runner_->settings(), runner_->info());
  Measured measured{std::move(evidence)};
  measured.judgement = judge_in_turn(measured.evidence, [&](const Judgement& so_far) {
    const double start = steady_seconds();
    // The first had reached the case before this.
    const double earlier = measured.evidence.processes.empty() ? runner_->setup_seconds() : 0;
    add_process(so_far, other, verify, measured);
    slow_setup_ = runner_->find_slow_setup(earlier + steady_seconds() - start);
    return std::ssize(measured.evidence.processes) < kFirstTest || steady_seconds() < deadline;
  });
  return measured;
}

Remarks Measurer::notes() const {
  Remarks notes;
  for (const std::optional<Remark>& note : {slow_setup_, replay_failure_, base_leak_}) {
    if (note) {
      notes.push_back(*note);
    }
  }
  return notes;
}

void Measurer::add_process(const Judgement& so_far, CaseRunner* other, const Verify& verify,
                           Measured& measured) {
  Evidence& evidence = measured.evidence;
  const std::size_t number = evidence.processes.size();
  const bool has_baselines = evidence.against != Against::kBaseBuild;
  const bool watch = so_far.need >= Need::kWatchedProcess;
  const bool plain = wants_plain(so_far, measured);
  const bool profile = so_far.is_suspect && std::ranges::all_of(evidence.processes, [](auto& one) {
                         return one.profile.empty();
                       });
  if (plain) {
    runner_->expect_plain();
    if (!has_baselines) {
      other->expect_plain();
    }
  }
  Pair pair = other != nullptr ? runner_->start_beside(*other, number) : Pair{{}, runner_->start()};
  Side base{pair.base.get()};
  Side own{pair.candidate.get()};

  if (other != nullptr) {
    count_process(base, runner_->info(), evidence.others, watch, stored_.calls());
  }
  // After the same calls, their heaps and caches are in the same state.
  const auto count_own = [&] {
    own.worker = pair.candidate.get();
    count_process(own, runner_->info(), evidence.processes, watch,
                  std::max(stored_.calls(), base.counts.memory.calls.value_or(0)));
  };
  count_own();
  if (number == 0) {
    if (verify) {
      const Side& checked = other != nullptr ? base : own;
      verify(checked.worker->hello(), checked.counts, own.counts);
    }
    outline_step(own.counts, evidence);
    evidence.reference = has_baselines ? reference_in_terms_of(own.counts, stored_)
                                       : Reference{.outline = outline_of(base.counts)};
    measured.first = own.counts;
    measured.other_first = base.counts;
  }

  if (!(evidence.policy.leaks(own.counts.memory) && leaks_much(own.counts)) &&
      (other == nullptr || can_time(*other, base.counts, evidence))) {
    const double share = evidence.against == Against::kStoredTimes ? 1 : kLeastSampleShare;
    if (other != nullptr) {
      time_in_turn(base, own, number, injected_);
      base.process.profile = profile && !has_baselines ? base.worker->profile() : Profile{};
      if (own.process.paired.host_rounds.empty()) {
        other->finish(*std::exchange(pair.base, nullptr));  // It has no kernels to trace.
      }
    }
    if (has_baselines) {
      Timings controlled = time_against_controls(pair.candidate, share, count_own);
      own.process.controlled = std::move(controlled);
    }
    own.process.profile = profile ? own.worker->profile() : Profile{};
    trace_in_turn(base, own, injected_);
    trace_timed(*own.worker, own.process.controlled, injected_, share);
  }
  if (pair.base) {
    other->finish(*pair.base);
  }
  runner_->finish(*own.worker);
  pair = {};  // One that stands at a later case would still hold what its test has taken.
  if (plain) {
    if (!has_baselines) {
      add_footprint(base, *other, evidence.others, 0);
    }
    const auto& its = base.process.footprint;
    add_footprint(own, *runner_, evidence.processes,
                  its ? std::llround((*its)[Cost::kCalls]) : stored_.plain_calls());
  }
  if (other != nullptr) {
    evidence.others.push_back(rounded(std::move(base.process)));
  }
  evidence.processes.push_back(rounded(std::move(own.process)));
}

bool Measurer::can_time(const CaseRunner& other, const Counts& its, const Evidence& evidence) {
  Policy its_policy = evidence.policy;
  its_policy.leak_limit_bytes =
      std::max(other.info().limits.leak_limit_bytes, its_policy.leak_limit_bytes);
  if (!its_policy.leaks(its.memory) || !leaks_much(its)) {
    return true;
  }
  if (evidence.against == Against::kPairs) {
    throw ReferenceFailure("it leaks");
  }
  base_leak_ = {Remark::kBaseLeaks};
  return false;
}

/// If its replay fails, another process takes the worker's place.
Timings Measurer::time_against_controls(std::unique_ptr<Worker>& worker, double share,
                                        const std::function<void()>& count_again) {
  const BaselinePtr& stored = stored_.time;
  if (stored && stored->time.replay && stored_.allow_replay && !replay_failure_) {
    try {
      worker->rehearse({stored->trace, stored->settings});
    } catch (const ReplayFailure& error) {
      replay_failure_ = {Remark::kReplayFailed, {stored->path.string(), error.what()}};
      worker.reset();  // Whatever the trace did to it, it is not to be trusted.
      worker = runner_->start();
      count_again();
    }
  }
  const Iterations prepared = worker->prepare({stored ? stored->iterations : Iterations{}});
  return time_prepared(*worker, prepared, injected_, share);
}

}  // namespace perfgate
