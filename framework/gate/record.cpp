#include "gate/record.h"

#include <algorithm>
#include <list>
#include <set>

#include "gate/baseline_builder.h"
#include "gate/builds/inputs.h"
#include "gate/check.h"
#include "gate/lost_cases.h"
#include "gate/prune.h"
#include "gate/record_rules.h"
#include "gate/stack_pass.h"
#include "io/system.h"
#include "io/text.h"
#include "report/remark_text.h"
#include "report/review/limits.h"
#include "store/reasons.h"
#include "store/upgrade.h"

namespace perfgate {
namespace {

/// The open cases each get a process this often, and further tests begin only in the time that is
/// left. So a baseline meets the machine over a minute or two, and a kill costs no more than that.
constexpr double kRoundSeconds = 10;

/// Stores a case's new limits or binary beside its old measurements. Measuring again would let a
/// loosened threshold take in a regression with no reason. False if there is nothing new.
bool refresh(const Store& store, const StoredBaseline& stored, const CaseRunner& runner,
             const Trace& today, CaseResult& result) {
  const std::optional<Baseline> cleaned =
      without_data(stored, today, policy_for(stored, store.project()));
  if (cleaned) {
    result.notes.push_back({Remark::kDataRemoved});
  }
  Baseline baseline = cleaned.value_or(stored);
  baseline.limits = runner.info().limits;
  baseline.binary = runner.test().binary.filename();
  if (!cleaned && baseline.limits == stored.limits && baseline.binary == stored.binary) {
    return false;
  }
  (void)store.save(baseline, stored.local);
  return true;
}

class Recorder {
 public:
  Recorder(Launcher& launcher, RecordOptions options)
      : launcher_(&launcher),
        options_(std::move(options)),
        stores_(launcher.settings(), options_.fallbacks) {}

  std::vector<CaseResult> run(const std::vector<std::filesystem::path>& binaries) {
    if (!launcher_->settings().without.names().empty() && !options_.missing_only) {
      throw Error("--without needs --missing here, so that no baseline loses a metric");
    }
    if (options_.overlap_starts) {
      launcher_->overlap_starts();
    }
    Suite suite = select_tests(*launcher_, binaries);
    refuse_shared_names(suite);
    for (const auto& [binary, hello] : suite.binaries) {
      stores_.open(hello).remove_drafts(is_local(stores_.open(hello)));
    }
    if (options_.missing_only && !drop_stored_tests(suite)) {
      return {};
    }
    std::vector<CaseResult> results =
        run_tests(*launcher_, suite.tests, [&](const TestRef& test) { return survey(test); });
    while (!open_.empty()) {
      take_round();
    }
    auto place = results.begin();  // They were queued in this order.
    for (const Pending& pending : pending_) {
      place = std::find_if(place, results.end(), [&](const CaseResult& result) {
        return result.name == pending.result.name && result.binary == pending.result.binary;
      });
      *place++ = pending.result;
    }
    if (options_.prune) {
      for (auto [binary, hello] : suite.binaries) {
        const Store& store = stores_.open(hello);
        // A test that has moved to another of these binaries is not gone.
        for (const auto& [other, its_hello] : suite.binaries) {
          if (other != binary && &stores_.open(its_hello) == &store) {
            std::ranges::copy(its_hello.tests, std::back_inserter(hello.tests));
          }
        }
        for (CaseResult& pruned : prune(store, is_local(store), binary, hello, seen_)) {
          explain(store, {kNoLongerGated}, results.emplace_back(std::move(pruned)));
        }
      }
    }
    return results;
  }

 private:
  struct Contents {
    std::string build;
    Inputs inputs;

    bool operator==(const Contents&) const = default;
  };

  struct Pending {
    BaselineBuilder builder;
    const Store* store;
    Baselines reference;
    CaseResult result;
    Contents contents;  ///< As it was at the first process.
    std::int64_t cases_in_test = 0;
  };

  [[nodiscard]] bool is_local(const Store& store) const {
    return options_.local || !store.commits();
  }

  /// Stores the reason for each of these changes to a case, or says that a merge will need one.
  void explain(const Store& store, const std::vector<std::string>& changes,
               CaseResult& result) const {
    for (const std::string& change : is_local(store) ? std::vector<std::string>{} : changes) {
      if (options_.reason.empty()) {
        result.notes.push_back({Remark::kNeedsReason, {change}});
      } else {
        launcher_->say("Wrote " +
                       write_reason(store.folder(), result.name, change, options_.reason).string());
      }
    }
  }

  /// A baseline is of use without its build.
  static void try_to_keep(CaseResult& result, const std::function<void()>& keep) {
    try {
      keep();
    } catch (const std::exception& error) {
      result.notes.push_back({Remark::kNoBuildKept, {error.what()}});
    }
  }

  void refuse_shared_names(const Suite& suite) {
    std::set<std::pair<const Store*, std::string>> names;
    for (const TestRef& test : suite.tests) {
      if (!names.emplace(&stores_.open(suite.binaries.at(test.binary)), test.name).second) {
        throw Error("two binaries with one baseline folder both have the test " +
                    one_line(test.name));
      }
    }
  }

  /// False if nothing is left.
  bool drop_stored_tests(Suite& suite) {
    std::erase_if(suite.tests, [&](const TestRef& test) {
      return stores_.open(suite.binaries.at(test.binary)).has_whole_test(test.name);
    });
    if (!suite.tests.empty()) {
      const Hello& hello = suite.binaries.at(suite.tests.front().binary);
      launcher_->say(
          fmt::format("No times are stored for {} tests on this machine ({}). Recording them{}",
                      suite.tests.size(), environment_key(hello.environment),
                      is_local(stores_.open(hello)) ? " into the ignored local folder." : "."));
    }
    return !suite.tests.empty();
  }

  /// Checks each case that has a baseline, and queues those that need a new one.
  std::vector<CaseResult> survey(const TestRef& test) {
    TestRunner runner(*launcher_, test);
    std::vector<CaseId> ids;
    const auto already_open = std::ssize(open_);
    auto results = for_each_case(runner, [&](CaseRunner& one, CaseResult& result) {
      ids.push_back(one.info().id);
      survey_case(one, result);
    });
    if (std::ranges::all_of(results, [](const CaseResult& result) {
          return result.verdict != Verdict::kError && result.verdict != Verdict::kSkipped;
        })) {
      seen_[test.name] = ids;
      if (!options_.prune && !results.empty()) {
        add_lost_cases(stores_, launcher_->settings(), runner, results);
      }
    }
    std::for_each(std::next(open_.begin(), already_open), open_.end(), [&](Pending* pending) {
      pending->cases_in_test = ids.size() > 1 ? std::ssize(ids) : 0;
    });
    while (!open_.empty() && steady_seconds() >= next_round_seconds_) {
      take_round();
    }
    return results;
  }

  void survey_case(CaseRunner& runner, CaseResult& result) {
    const double start = steady_seconds() - result.seconds;
    const Settings& settings = launcher_->settings();
    const Store& store = stores_.open(runner.hello());
    Baselines reference = store.find(runner.info().id);
    if (reference.time && options_.missing_only) {
      runner.pass_by();
      result.verdict = Verdict::kSkipped;
      result.change = Change::kUnchanged;
      return;
    }
    if (reference.time && reference.time->local && !is_local(store)) {
      reference.time = nullptr;  // A local baseline does not make up for a committed one.
    }
    if (reference.time) {
      const Gated gated = check_case(runner, settings, stores_, reference, result);
      const StoredBaseline& stored = *reference.time;
      if (result.verdict != Verdict::kRegressed || !options_.reason.empty()) {
        explain(store,
                loosened(policy_for(stored, store.project()),
                         policy_for(runner.info(), store.project())),
                result);
      }
      if (!needs_update(result, stored, gated, runner, !options_.reason.empty())) {
        const bool refused = result.verdict == Verdict::kRegressed;
        const bool writable = !refused && stored.local == is_local(store);
        result.change = refused ? Change::kRefused : Change::kUnchanged;
        if (writable && refresh(store, stored, runner, gated.first.trace, result)) {
          result.change = Change::kUpdated;
        }
        if (result.verdict == Verdict::kPass) {
          try_to_keep(result, [&] {
            stores_.builds().adopt(runner, gated.first, stored, gated.lacked_build);
          });
        }
        return;
      }
    } else {
      result.verdict = Verdict::kNoBaseline;
    }
    store.require_writable(is_local(store));  // Now, and not after minutes of measuring.
    const Policy policy = make_policy(settings, runner.info(), store.project(), store.suite_size());
    BaselineBuilder builder(std::move(runner), policy, reference, steady_seconds() - start);
    builder.add_process();
    if (const std::optional<Remark> slow = builder.find_slow_setup()) {
      launcher_->say(one_line(result.name) + ": " + describe(*slow));
    }
    const Contents contents = name_files_of(builder);
    pending_.push_back({std::move(builder), &store, reference, result, contents});
    open_.push_back(&pending_.back());
  }

  static Contents name_files_of(BaselineBuilder& builder) {
    const Counts& counts = builder.first();
    return {name_of(builder.runner(), counts.code),
            describe_inputs(inputs_of(counts), project_of(builder.runner()))};
  }

  /// Gives each open case a process, and stores those that need no more.
  void take_round() {
    next_round_seconds_ = steady_seconds() + kRoundSeconds;
    launcher_->say(fmt::format("Recording: {} finished, {} under way",
                               pending_.size() - open_.size(), open_.size()));
    open_.remove_if([&](Pending* pending) {
      bool done = true;
      guard(pending->result, [&] {
        pending->builder.add_process();
        if (pending->builder.complete()) {
          conclude(*pending);
        } else {
          done = false;
        }
      });
      return done;
    });
  }

  /// For a case that no check has held against a stored time.
  void judge_recording(Pending& pending) {
    const Store& store = *pending.store;
    CaseRunner& runner = pending.builder.runner();
    // A local baseline guards one machine from now on, and has no past to answer for.
    Baselines reference = is_local(store)
                              ? pending.reference
                              : with_predecessor(pending.reference, store.environment());
    reference.allow_replay = false;
    const Evidence evidence = pending.builder.evidence_against(reference);
    CaseResult result = runner.blank_result();
    result.seconds = pending.result.seconds;
    take_verdict(judge_again(evidence).result, result);
    keep_evidence(runner, evidence, result.verdict);
    if (reference.nearest) {
      result.notes.push_back(
          {Remark::kComparedWith, {environment_key(reference.nearest->environment)}});
    }
    pending.result = result;
  }

  void conclude(Pending& pending) {
    const Store& store = *pending.store;
    CaseResult& result = pending.result;
    const BaselinePtr& replaced = pending.reference.time;
    const bool replaces = replaced != nullptr;
    if (!replaces || !pending.builder.is_timed()) {
      judge_recording(pending);
    }
    const bool worse = result.verdict == Verdict::kRegressed;
    const bool unproven = !replaces && is_undecided(result);  // Against its predecessor.
    if (over_own_limit(result) || ((worse || unproven) && options_.reason.empty())) {
      result.strict = result.strict || unproven;
      result.change = Change::kRefused;
      suggest_record(launcher_->settings(), pending.builder.runner().test(), result);
      return;
    }
    Baseline baseline = pending.builder.build();
    baseline.time_growth = grown_time(replaced, result);
    baseline.stacks = sample_for_baseline(pending.builder.runner());
    baseline.cases_in_test = pending.cases_in_test;
    // An improvement may win back only part of what was accepted, so it keeps the reason.
    const bool keeps_reason = replaces && options_.reason.empty();
    if (keeps_reason) {
      hold_back_what_is_worse(*replaced, policy_for(*replaced, store.project()), baseline);
    }
    baseline.reason = keeps_reason ? replaced->reason : options_.reason;
    try_to_keep(result, [&] {
      if (name_files_of(pending.builder) != pending.contents) {
        throw Error("it was rebuilt, or a file that it reads changed, while it was being measured");
      }
      baseline.build = pending.contents.build;
      baseline.inputs = pending.contents.inputs;
      stores_.builds().keep(pending.builder.runner(), pending.builder.first());
    });
    const auto path = store.save(baseline, is_local(store));
    launcher_->say("Wrote " + path.string());
    for (const Remark& warning : pending.builder.warnings(baseline)) {
      launcher_->say("Warning: " + result.name + ": " + describe(warning));
      if (std::ranges::count(result.notes, warning.kind, &Remark::kind) == 0) {
        result.notes.push_back(warning);
      }
    }
    result.change = replaces ? Change::kUpdated : Change::kAdded;
    result.verdict = result.verdict == Verdict::kImproved ? Verdict::kImproved : Verdict::kPass;
    result.decided_by.clear();
    result.record.clear();
  }

  Launcher* launcher_;
  RecordOptions options_;
  Stores stores_;
  std::list<Pending> pending_;
  std::list<Pending*> open_;
  double next_round_seconds_ = steady_seconds() + kRoundSeconds;
  CasesByTest seen_;
};

}  // namespace

std::vector<CaseResult> record(Launcher& launcher,
                               const std::vector<std::filesystem::path>& binaries,
                               const RecordOptions& options) {
  return Recorder(launcher, options).run(binaries);
}

}  // namespace perfgate
