#include "gate/compare.h"

#include <algorithm>
#include <list>
#include <set>

#include "gate/acceptance.h"
#include "gate/builds/inputs.h"
#include "gate/builds/separate.h"
#include "gate/case_gate.h"
#include "gate/sampling.h"
#include "gate/stack_pass.h"
#include "gate/suite.h"
#include "io/text.h"
#include "judge/call_metrics.h"
#include "judge/count_metrics.h"
#include "report/review/limits.h"

namespace perfgate {
namespace {

/// Whether a second of the step leaks too much for it to be timed.
bool would_fill_memory(const Counts& counts) {
  constexpr double kMostBytes = 1 << 30;
  const std::int64_t bytes = counts.memory.leak_bytes + counts.memory.heap_leak_bytes.value_or(0);
  return !counts.call_times ||
         static_cast<double>(bytes) * std::max(1e9 / counts.call_times->median_ns, 32.0) >
             kMostBytes;
}

/// The candidate is judged against the base as it would be with the accepted changes.
void compare_case(CaseRunner& base, CaseRunner& candidate, const Settings& settings,
                  const Policy& policy, const Acceptance& accepted, CaseResult& result) {
  LiveReference reference;
  std::vector<Measurement> base_processes;
  Policy base_policy = policy;
  base_policy.leak_limit_bytes =
      std::max(base.info().limits.leak_limit_bytes, policy.leak_limit_bytes);
  bool base_leaks = false;
  CallGrowth accepted_calls;
  const auto add_pair = [&](Evidence& evidence, bool suspect) {
    const Pair pair = candidate.start_beside(base, evidence.processes.size());
    const auto add = [&](Worker& worker, std::vector<Measurement>& processes, std::int64_t calls) {
      processes.push_back(
          {count_process(worker, candidate.info(), processes, evidence.watch_next, calls), {}});
      return &processes.back();
    };
    Measurement& before = *add(*pair.base, base_processes, 0);
    Measurement& seen =
        *add(*pair.candidate, evidence.processes, before.counts.memory.calls.value_or(0));
    require_separate_libraries(before.counts.code, seen.counts.code);
    reference.counted = before.counts;
    reference.counted.memory = accepted.raise(largest_memory(base_processes));
    base_leaks = base_policy.leaks(before.counts.memory) && would_fill_memory(before.counts);
    if (!base_leaks && !policy.leaks(seen.counts.memory)) {
      Side old_side{pair.base.get(), &before.counts};
      Side new_side{pair.candidate.get(), &seen.counts};
      time_in_turn(old_side, new_side, reference.timings.size());
      if (suspect) {
        reference.profile = pair.base->profile();
        evidence.profile = pair.candidate->profile();
      }
      trace_in_turn(old_side, new_side);
      before.timings = std::move(old_side.timings);
      seen.timings = std::move(new_side.timings);
      accepted.raise(reference.timings.emplace_back(before.timings));
      reference.calls = summarise_calls(base_processes, policy.threshold);
      accepted_calls = reference.calls ? accepted.raise(*reference.calls) : CallGrowth{};
    }
    base.finish(*pair.base);
    candidate.finish(*pair.candidate);
  };
  const Evidence evidence =
      judge_sequentially(settings, candidate.info(), reference, policy, result, add_pair);
  if (const Counts& before = base_processes.front().counts;
      before.opened && result.verdict == Verdict::kRegressed) {
    name_changed_files(candidate, list_contents(inputs_of(before)),
                       evidence.processes.front().counts, result);
  }
  accepted.restate(largest_memory(base_processes), result, accepted_calls);
  if (base_leaks) {
    result.notes.emplace_back("the base build leaks, so the time was not compared");
  }
  if (const Environment& was = base.hello().environment; was != candidate.hello().environment) {
    result.notes.push_back("the base build's environment is " + environment_key(was));
  }
}

class Comparison {
 public:
  Comparison(Launcher& launcher, std::filesystem::path base, std::filesystem::path candidate,
             CompareOptions options)
      : launcher_(&launcher),
        base_(std::move(base)),
        candidate_(std::move(candidate)),
        options_(std::move(options)) {}

  std::vector<CaseResult> run() {
    Suite suite = select_tests(*launcher_, {candidate_, base_});
    base_hello_ = suite.binaries.at(base_);
    candidate_hello_ = suite.binaries.at(candidate_);
    if (base_hello_.device_id != candidate_hello_.device_id) {
      throw Error(fmt::format("{} runs on {} and {} on {}; choose one with --device",
                              base_.string(), base_hello_.environment.device, candidate_.string(),
                              candidate_hello_.environment.device));
    }
    require_separate_libraries(base_hello_.code, candidate_hello_.code);
    const auto folder = baseline_folder(launcher_->settings(), candidate_hello_);
    if (!folder.empty()) {
      project_ = read_project(folder);
    }
    if (!options_.accepted_since.empty()) {
      base_baselines_ = read_base_snapshot(options_.accepted_since);
      baselines_ = folder.empty() ? Snapshot{} : read_snapshot(folder);
    }
    std::set<std::string> names;
    std::erase_if(suite.tests,
                  [&](const TestRef& test) { return !names.insert(test.name).second; });
    std::vector<CaseResult> results = run_tests(
        *launcher_, suite.tests, [&](const TestRef& test) { return run_test(test.name); });
    refuse_empty_comparison(results);
    return results;
  }

 private:
  /// New and removed cases fail nothing, so a run of those alone would pass whatever the code did.
  void refuse_empty_comparison(std::vector<CaseResult>& results) const {
    const bool one_sided = std::ranges::any_of(results, [](const CaseResult& result) {
      return result.change != Change::kNone || result.has_baseline;
    });
    const std::set<std::string> in_base(base_hello_.selected.begin(), base_hello_.selected.end());
    const auto& shard = launcher_->settings().shard;
    const bool left_to_other_shards =
        shard && std::ranges::any_of(candidate_hello_.selected, [&](const std::string& test) {
          return !shard->holds(test) && in_base.contains(test);
        });
    if (compared_ || explained_ || left_to_other_shards || !one_sided) {
      return;
    }
    results.push_back(
        {.name = candidate_.filename(),
         .verdict = Verdict::kError,
         .binary = candidate_.filename(),
         .environment = environment_key(candidate_hello_.environment),
         .strict = launcher_->settings().strict,
         .message = "nothing was compared, since no case ran in both builds. If that is meant, "
                    "record the new cases with --reason, which --accepted-since honours"});
  }

  /// Empty if the binary has no such test.
  std::vector<CaseResult> visit(const std::filesystem::path& binary, const Hello& hello,
                                const std::string& test,
                                const std::function<void(CaseRunner&, CaseResult&)>& action) {
    if (std::ranges::count(hello.selected, test) == 0) {
      return {};
    }
    TestRunner runner(*launcher_, {binary, test});
    return for_each_case(runner, action);
  }

  std::vector<CaseResult> run_test(const std::string& test) {
    const Settings& settings = launcher_->settings();
    std::list<CaseRunner> base_cases;
    std::vector<CaseResult> base_results =
        visit(base_, base_hello_, test, [&](CaseRunner& runner, CaseResult& result) {
          runner.pass_by();
          base_cases.push_back(std::move(runner));
          result.verdict = Verdict::kSkipped;
          result.change = Change::kRemoved;
        });
    const auto compare_or_list = [&](CaseRunner& runner, CaseResult& result) {
      if (!options_.only_case.empty() && result.name != options_.only_case) {
        runner.pass_by();
        result.verdict = Verdict::kSkipped;
        return;
      }
      const auto base = std::ranges::find_if(
          base_cases, [&](const CaseRunner& other) { return other.info().id == runner.info().id; });
      const Policy policy =
          make_policy(settings, runner.info(), project_, std::ssize(candidate_hello_.tests));
      const Acceptance accepted(base_baselines_, baselines_, runner.info().id,
                                candidate_hello_.environment, policy.threshold);
      if (base != base_cases.end()) {
        compared_ = true;
        compare_case(*base, runner, settings, policy, accepted, result);
        if (options_.names_functions) {
          name_functions(runner, [&] { return runner.in_build(base_); }, std::nullopt, result);
        }
        note_loosened(make_policy(settings, base->info(), project_, 1), policy, result);
        return;
      }
      gate_case(runner, settings, StoredReference(), {}, policy, result);
      explained_ = explained_ || accepted.has_reason();
      result.change = Change::kNew;
      result.strict = false;  // There is nothing that it could have been compared with.
    };
    std::vector<CaseResult> results = visit(candidate_, candidate_hello_, test, compare_or_list);

    // What is left of the base's results: cases that are gone, and its own errors.
    const bool skipped = results.size() == 1 && results.front().verdict == Verdict::kSkipped;
    if (skipped) {
      results.front().has_baseline = !base_cases.empty();
    }
    for (CaseResult& old : base_results) {
      const bool gone = old.change == Change::kRemoved && !skipped &&
                        std::ranges::count(results, old.name, &CaseResult::name) == 0;
      if (gone || old.verdict == Verdict::kError) {
        old.message = gone ? "" : "in the base build, " + old.message;
        results.push_back(std::move(old));
      }
    }
    for (CaseResult& result : results) {
      result.reproduce = spell_command(
          settings, "compare",
          {options_.base_commit.empty() ? base_.string() : options_.base_commit, candidate_}, test);
      if (!options_.accepted_since.empty()) {
        result.reproduce +=
            " --accepted-since " + shell_quote(options_.accepted_commit.empty()
                                                   ? options_.accepted_since.string()
                                                   : options_.accepted_commit);
      }
    }
    return results;
  }

  Launcher* launcher_;
  std::filesystem::path base_;
  std::filesystem::path candidate_;
  CompareOptions options_;
  Hello base_hello_;
  Hello candidate_hello_;
  Project project_;
  Snapshot base_baselines_;
  Snapshot baselines_;
  bool compared_ = false;
  bool explained_ = false;  ///< The branch gave a reason for a new case.
};

}  // namespace

std::vector<CaseResult> compare(Launcher& launcher, const std::filesystem::path& base,
                                const std::filesystem::path& candidate,
                                const CompareOptions& options) {
  return Comparison(launcher, base, candidate, options).run();
}

}  // namespace perfgate
