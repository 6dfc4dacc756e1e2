#include "gate/measurer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/system.h"
#include "judge/cache_loss.h"
#include "judge/trust.h"
#include "store/evidence_file.h"
#include "store/upgrade.h"

namespace perfgate {
namespace {

/// What the next process is to do.
Need choose_work(const Judgement& so_far, const Measured& measured, const Pace& pace) {
  const auto processes = std::ssize(measured.evidence.processes);
  if (so_far.is_gross && pace.is_slow()) {
    // It will fail by its time. A second watched process can still confirm its memory.
    return std::min(so_far.need,
                    processes < kSecondOpinion ? Need::kWatchedProcess : Need::kProcess);
  }
  return so_far.need;
}

/// What a threaded step's plain processes have seen is the cause of its slowdown.
bool wants_plain(const Judgement& so_far, const Measured& measured, const Pace& pace) {
  return choose_work(so_far, measured, pace) == Need::kPlainProcess ||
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
    : runner_(&runner),
      stored_(std::move(stored)),
      injected_(injected),
      deadline_(steady_seconds() + budget_seconds(runner.settings(), runner.info()) -
                runner.setup_seconds()) {
  evidence_path(runner);  // It fails now, and not after the measuring.
}

Measured Measurer::run(const Evidence& blank, CaseRunner* other, const Verify& verify) {
  Measured measured = run_once(blank, other, verify, /*may_hurry=*/true);
  if (measured.judgement.need == Need::kWholePass) {
    measured = run_once(blank, other, verify, /*may_hurry=*/false);
  }
  runner_->show_process(0);
  return measured;
}

Measured Measurer::run_once(const Evidence& blank, CaseRunner* other, const Verify& verify,
                            bool may_hurry) {
  // Stored times leave half of what there is to the pairs that may follow them.
  const bool pairs_may_follow = blank.against == Against::kStoredTimes &&
                                may_go_on_in_pairs(stored_.reference(), blank.policy);
  const double deadline = std::lerp(steady_seconds(), deadline_, pairs_may_follow ? 0.5 : 1);
  Run run{{blank}, other, &verify, may_hurry};
  const std::vector<Process>& processes = run.measured.evidence.processes;
  run.measured.judgement = judge_in_turn(run.measured.evidence, [&](const Judgement& so_far) {
    const double start = steady_seconds();
    // The first had reached the case before this.
    const double earlier = processes.empty() ? runner_->setup_seconds() : 0;
    runner_->show_process(processes.size() + 1);
    run.moves = !move_failure_ && (run.moves || so_far.doubts_layout);
    if (!run.moves || !add_moved_process(so_far, run)) {
      add_process(so_far, {runner_, other}, run);
    }
    const double seconds = steady_seconds() - start;
    slow_setup_ = runner_->find_slow_setup(earlier + seconds);
    const double needed = so_far.is_suspect ? 2 * seconds : seconds;  // A cause takes as long.
    return std::ssize(processes) < kFirstTest || steady_seconds() + needed < deadline;
  });
  return std::move(run.measured);
}

Remarks Measurer::notes() const {
  Remarks notes;
  for (const auto& note : {slow_setup_, replay_failure_, base_leak_, move_failure_}) {
    if (note) {
      notes.push_back(*note);
    }
  }
  return notes;
}

bool Measurer::add_moved_process(const Judgement& so_far, Run& run) {
  std::vector<Process>& processes = run.measured.evidence.processes;
  const auto add = [&] {
    if (!run.other_code) {
      run.own_code.emplace(runner_->test().binary, run.measured.first.code);
      run.other_code.emplace(run.other != nullptr ? run.other->test().binary : "",
                             run.measured.other_first.code);
    }
    if (run.own_code->empty()) {
      return false;
    }
    run.own_code->move(processes.size());
    run.other_code->move(processes.size());
    CaseRunner own = runner_->with_code(*run.own_code);
    std::optional<CaseRunner> other;
    if (run.other != nullptr) {
      other = run.other->with_code(*run.other_code);
    }
    add_process(so_far, {&own, other ? &*other : nullptr}, run);
    // A build that stays in place keeps its luck, whatever its partner does.
    processes.back().is_moved = !other || !run.other_code->empty();
    return true;
  };
  try {
    return add();
  } catch (const std::exception&) {
    // A fault that comes of moving comes again. Any other is the build's own.
    try {
      add();
    } catch (const std::exception& again) {
      move_failure_ = {Remark::kNotMoved, {again.what()}};
      return false;
    }
    throw;
  }
}

void Measurer::add_process(const Judgement& so_far, const Runners& runners, Run& run) {
  Evidence& evidence = run.measured.evidence;
  const std::size_t number = evidence.processes.size();
  const bool has_baselines = evidence.against != Against::kBaseBuild;
  const Pace pace = Pace::of(number == 0 ? nullptr : &evidence.processes.front());
  const bool plain = wants_plain(so_far, run.measured, pace);
  const bool profile = so_far.is_suspect && std::ranges::all_of(evidence.processes, [](auto& one) {
                         return one.profile.empty();
                       });
  if (plain) {
    runner_->expect_plain();
    if (!has_baselines) {
      run.other->expect_plain();
    }
  }
  CaseRunner* const other = runners.other;
  Pair pair =
      other != nullptr ? runners.own->start_beside(*other, number) : Pair{{}, runners.own->start()};
  Side base{pair.base.get(), pace};
  Side own{pair.candidate.get(), pace};
  count_pair(choose_work(so_far, run.measured, pace) >= Need::kWatchedProcess, run, base, own);
  if (number == 0) {
    begin_evidence(base, own, run);
  }

  if (!(evidence.policy.leaks(own.counts.memory) && leaks_much(own.counts)) &&
      (other == nullptr || can_time(*other, base.counts, evidence))) {
    const double share = evidence.against == Against::kStoredTimes ? 1 : kLeastSampleShare;
    const auto prepare = [&] {
      return prepare_controls(*runners.own, pair.candidate, own, evidence.processes);
    };
    if (other != nullptr) {
      const bool saves_calls = has_baselines && own.pace.call_ns > kSlowCallNs;
      time_in_turn(base, own,
                   {number, evidence.policy.threshold, injected_,
                    saves_calls ? std::optional(prepare()) : std::nullopt});
      base.process.profile = profile && !has_baselines ? base.worker->profile() : Profile{};
      if (own.process.paired.host_rounds.empty()) {
        other->finish(*std::exchange(pair.base, nullptr));  // It has no kernels to trace.
      }
    }
    // A GPU's kernels are traced with the controls.
    const bool wants_controls =
        so_far.wants_controls || other == nullptr || !own.process.paired.host_rounds.empty();
    if (has_baselines && wants_controls && own.process.controlled.rounds.empty()) {
      time_prepared(own, prepare(), injected_, share);
    }
    own.process.profile = profile ? own.worker->profile() : Profile{};
    trace_in_turn(base, own, injected_);
    trace_timed(own, injected_, share);
    if (!own.process.controlled.rounds.empty() && wants_cache_curve(evidence.reference)) {
      own.process.cache_curve_ns = own.worker->time_cache_curve();
    }
  }
  if (pair.base) {
    other->finish(*pair.base);
  }
  runners.own->finish(*own.worker);
  pair = {};  // One that stands at a later case would still hold what its test has taken.
  if (plain) {
    add_footprints(run, base, own);
  }
  if (other != nullptr) {
    evidence.others.push_back(rounded(std::move(base.process)));
  }
  evidence.processes.push_back(rounded(std::move(own.process)));
}

void Measurer::count_pair(bool watch, const Run& run, Side& base, Side& own) const {
  const Evidence& evidence = run.measured.evidence;
  const CaseInfo& info = runner_->info();
  const bool is_first = evidence.processes.empty();
  CallPlan plan{.brief = !watch, .calls = stored_.calls()};
  double before_ns = stored_.time ? stored_.time->time.step_ns() : 0;
  if (evidence.against == Against::kBaseBuild) {
    count_process(base, info, evidence.others, plan);
    plan.calls = base.counts.memory.calls.value_or(0);
    before_ns = base.pace.call_ns;
  }
  if (is_first && run.may_hurry && before_ns > 0) {
    plan.gross_ns = kGrossChange * before_ns;
  }
  count_process(own, info, evidence.processes, plan);
  if (evidence.against != Against::kPairs) {
    return;
  }
  // The baseline has the reference's counts. So it makes all the calls only where they change its
  // state, or may open a file that its first ones have not.
  base.pace = own.pace;
  const bool keeps_memory = own.counts.fills_cache || stored_.time->fills_cache ||
                            Policy{}.leaks(own.counts.memory) ||
                            Policy{}.leaks(stored_.time->memory);
  if (!keeps_memory) {
    count_process(base, info, {}, {.brief = true, .lists_files = is_first});
  }
  const auto files_of_side = [](const Side& side) {
    return side.counts.opened ? side.counts.opened->size() : 0;
  };
  if (keeps_memory || (is_first && files_of_side(base) < files_of_side(own))) {
    count_process(base, info, evidence.others, {.calls = stored_.calls()});
  }
  const std::optional<CallSummary>& calls = stored_.time->call_summary;
  base.is_warm = calls && starts_warm(before_ns, calls->startup_ns);
}

void Measurer::begin_evidence(const Side& base, const Side& own, Run& run) const {
  if (*run.verify) {
    const Side& checked = run.other != nullptr ? base : own;
    (*run.verify)(checked.worker->hello(), checked.counts, own.counts);
  }
  Evidence& evidence = run.measured.evidence;
  outline_step(own.counts, evidence);
  evidence.reference = evidence.against == Against::kBaseBuild
                           ? Reference{.outline = outline_of(base.counts)}
                           : reference_in_terms_of(own.counts, stored_);
  run.measured.first = own.counts;
  run.measured.other_first = base.counts;
}

void Measurer::add_footprints(const Run& run, Side& base, Side& own) {
  const Evidence& evidence = run.measured.evidence;
  if (evidence.against == Against::kBaseBuild) {
    add_footprint(base, *run.other, evidence.others, 0);
  }
  const auto& its = base.process.footprint;
  add_footprint(own, *runner_, evidence.processes,
                its ? std::llround((*its)[Cost::kCalls]) : stored_.plain_calls());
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
Iterations Measurer::prepare_controls(CaseRunner& runner, std::unique_ptr<Worker>& worker,
                                      Side& own, Processes earlier) {
  const BaselinePtr& stored = stored_.time;
  if (stored && stored->time.replay && stored_.allow_replay && !replay_failure_) {
    try {
      worker->rehearse({stored->trace, stored->settings});
    } catch (const ReplayFailure& error) {
      replay_failure_ = {Remark::kReplayFailed, {stored->path.string(), error.what()}};
      worker.reset();  // Whatever the trace did to it, it is not to be trusted.
      worker = runner.start();
      Side fresh{own.worker = worker.get(), own.pace};
      count_process(fresh, runner.info(), earlier,
                    {.brief = !own.process.memory, .calls = own.counts.memory.calls.value_or(0)});
    }
  }
  return worker->prepare(
      {.iterations = stored ? stored->iterations : Iterations{}, .is_warm = own.is_warm});
}

}  // namespace perfgate
