#include "gate/compare.h"

#include <algorithm>
#include <list>
#include <set>

#include "gate/acceptance.h"
#include "gate/builds/inputs.h"
#include "gate/builds/separate.h"
#include "gate/case_gate.h"
#include "gate/stack_pass.h"
#include "gate/suite.h"
#include "io/text.h"
#include "report/review/limits.h"

namespace perfgate {
namespace {

void compare_case(CaseRunner& base, CaseRunner& candidate, const Policy& policy,
                  const Acceptance& accepted, CaseResult& result) {
  Evidence evidence = blank_evidence(candidate, policy);
  evidence.against = Against::kBaseBuild;
  evidence.accepted = accepted;
  Measurer measurer(candidate, Baselines());
  const Measured measured = measurer.run(
      evidence, &base, [](const Hello& /*hello*/, const Counts& its, const Counts& own) {
        require_separate_libraries(its.code, own.code);
      });
  take_verdict(measured.judgement.result, result);
  keep_evidence(candidate, measured.evidence, result.verdict);
  if (measured.other_first.opened && result.verdict == Verdict::kRegressed) {
    name_changed_files(candidate, list_contents(inputs_of(measured.other_first)), measured.first,
                       result);
  }
  std::ranges::move(measurer.notes(), std::back_inserter(result.notes));
  if (const Environment& was = base.hello().environment; was != candidate.hello().environment) {
    result.notes.push_back({Remark::kBaseEnvironment, {environment_key(was)}});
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
      Policy policy =
          make_policy(settings, runner.info(), project_, std::ssize(candidate_hello_.tests));
      const Acceptance accepted = find_accepted(base_baselines_, baselines_, runner.info().id,
                                                candidate_hello_.environment, policy);
      if (base != base_cases.end()) {
        compared_ = true;
        compare_case(*base, runner, policy, accepted, result);
        if (options_.names_functions) {
          name_functions(runner, [&] { return runner.in_build(base_); }, std::nullopt, result);
        }
        note_loosened(make_policy(settings, base->info(), project_, 1), policy, result);
        return;
      }
      policy.strict = false;  // There is nothing that it could have been compared with.
      gate_case(runner, Baselines(), {}, policy, result);
      explained_ = explained_ || !accepted.reason.empty();
      result.change = Change::kNew;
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
