#include <fstream>
#include <iostream>

#include "gate/check.h"
#include "gate/compare.h"
#include "gate/jobs/merge_base.h"
#include "gate/jobs/scratch.h"
#include "gate/record.h"
#include "report/review/review.h"
#include "report/text_report.h"

namespace perfgate {
namespace {

class PreMerge {
 public:
  explicit PreMerge(Job& job) : job_(&job), base_(job) {}

  void run() {
    Job& job = *job_;
    if (job.project.pre_merge.empty()) {
      throw Error(fmt::format("{} names no pre-merge binary", kJobSettingsFile));
    }
    job.build();
    hello_ = job.open_device(job.project.pre_merge.front());
    keys_ = job.list_keys(hello_, {job.project.pre_merge.begin(), job.project.pre_merge.end()});
    const Settings strict = job.gate_settings();
    const auto has_times = [&](const std::filesystem::path& folder) {
      return std::ranges::none_of(keys_, [&](const std::string& key) {
        return find_files(folder / key, "*.json").empty();
      });
    };
    method_ = choose_method(has_times(base_.baselines()) && has_times(strict.baselines),
                            base_.settings(), job.project);
    const std::vector<CaseResult> decisive = method_ == Method::kMergeBase
                                                 ? compare_builds(strict)
                                                 : check_binaries(strict, job.project.pre_merge);
    if (method_ == Method::kStoredTimes) {
      for (CaseResult& result : results_.cases) {
        base_.name_drift(strict, hello_, result);
      }
    }
    const std::string report = job.write_reports({results_});

    const Review found = review_branch(strict.baselines);
    job.code = worst_exit_code(job.code, found.exit_code());
    write_file_atomically(job.out / "review.md", found.markdown);
    std::cout << found.markdown;

    job.conclude("The pre-merge gate", decisive);
    constexpr std::array kMethods{
        "its stored times", "a build of the merge base, since it has no stored times on both sides",
        "the branch's own baselines, since the merge base has none of these binaries"};
    job.summarise(fmt::format("Ran on {}, against {}. The merge base is {}.",
                              code_span(join(keys_, ", ")),
                              kMethods.at(static_cast<std::size_t>(method_)), base_.commit()));
    suggest_bisection();
    summarise_changes_to_the_gate();
    job.summarise(cut_to_fit(found.markdown, 800'000, "review.md"));
    job.summarise(cut_to_fit(report, 200'000, "report.md"));
    try {
      if (!job.options.no_patch) {
        make_patch(plan_patch(results_.cases, method_, found.is_more_lenient), found.unexplained);
      }
    } catch (const std::exception& error) {  // It cannot change the verdict.
      job.summarise("The baseline patch could not be made: " + code_span(error.what()));
    }
  }

 private:
  std::vector<CaseResult> add(const Results& more) {
    results_.run = results_.cases.empty() ? more.run : results_.run;
    results_.cases.insert(results_.cases.end(), more.cases.begin(), more.cases.end());
    return more.cases;
  }

  std::vector<CaseResult> check_binaries(const Settings& settings,
                                         const std::vector<std::string>& binaries) {
    return add(job_->measure(settings, binaries.front(), [&](Launcher& launcher) {
      return check(launcher, {binaries.begin(), binaries.end()}, base_.sources());
    }));
  }

  std::vector<CaseResult> compare_builds(const Settings& strict) {
    const std::filesystem::path checkout = base_.build(hello_);
    std::vector<CaseResult> compared;
    for (const std::string& binary : job_->project.pre_merge) {
      const std::string old = find_namesake(base_.settings().pre_merge, binary);
      if (old.empty()) {  // A new binary can only leak or break.
        Settings lenient = strict;
        lenient.strict = false;
        check_binaries(lenient, {binary});
        continue;
      }
      std::ranges::move(
          add(job_->measure(strict, binary,
                            [&](Launcher& launcher) {
                              return compare(launcher, checkout / old, binary,
                                             {base_.baselines(), base_.commit(), base_.commit()});
                            })),
          std::back_inserter(compared));
    }
    return compared;
  }

  /// A review that cannot be made is an error, and the summary still gives what was measured.
  [[nodiscard]] Review review_branch(const std::filesystem::path& baselines) const {
    try {
      Branch branch{.base = read_base_snapshot(base_.baselines()),
                    .head = read_snapshot(baselines),
                    .results = results_.cases,
                    .nightly_tests = list_tests_of(job_->settings, job_->project.nightly)};
      for (const std::filesystem::path binary : base_.settings().pre_merge) {
        branch.gated.insert(binary.filename());
        if (find_namesake(job_->project.pre_merge, binary).empty()) {
          branch.dropped_binaries.insert(binary.filename());
        }
      }
      return review(branch);
    } catch (const Error& error) {
      job_->code = kExitError;
      return {.markdown = "**Error:** the review failed: " + code_span(error.what()) + "\n"};
    }
  }

  void suggest_bisection() const {
    const std::vector<CaseResult> cases = worst_first(results_.cases);
    const auto worst = std::ranges::find(cases, Verdict::kRegressed, &CaseResult::verdict);
    if (worst != cases.end() && !worst->test.empty()) {
      job_->summarise("To find the commit, on this branch: " +
                      code_span(fmt::format("{} bisect {} HEAD --filter {} --device {}",
                                            shell_quote(job_->settings.program), base_.commit(),
                                            shell_quote(worst->test), job_->settings.device)));
    }
  }

  /// What a branch changes here, a review of its baselines cannot see.
  void summarise_changes_to_the_gate() const {
    std::vector<std::string> lines;
    std::vector<std::string> command{"diff",
                                     "--name-only",
                                     "-z",
                                     base_.commit(),
                                     "--",
                                     kJobSettingsFile,
                                     "ci/pipeline",
                                     ".github/workflows",
                                     ".gitlab-ci.yml",
                                     "CODEOWNERS",
                                     ".github/CODEOWNERS",
                                     ".gitlab/CODEOWNERS"};
    std::ranges::copy_if(job_->options.watched, std::back_inserter(command),
                         [](const std::string& path) {
                           return !std::filesystem::proximate(path).string().starts_with("..");
                         });
    const std::string edited = git(command);
    for (const std::string_view file : split(edited, '\0')) {
      lines.push_back("- Edited: " + code_span(file));
    }
    if (!lines.empty()) {
      job_->summarise("## The branch changes the gate itself\n\n" + join(lines, "\n"));
    }
  }

  /// Refusals and broken cases only leave the patch smaller.
  void record_into(const Scratch& scratch, const std::vector<std::filesystem::path>& binaries,
                   const std::string& filter, const RecordOptions& options) const {
    std::ofstream log(job_->out / "record.log", std::ios::app);
    Settings settings = job_->settings;
    settings.baselines = scratch.baselines();
    settings.filter = filter;
    Launcher launcher(settings, [&](const std::string& line) { log << one_line(line) << '\n'; });
    try {
      log << (filter.empty() ? "" : describe_run(record(launcher, binaries, options)));
    } catch (const Error& error) {
      log << error.what() << '\n';
    }
  }

  void record_for_patch(const PatchPlan& plan, const Scratch& scratch) {
    say_on_terminal("Recording for the patch");
    if (method_ == Method::kMergeBase) {  // The base's times give the size of the change.
      std::vector<std::filesystem::path> old;
      for (const std::string& binary : base_.settings().pre_merge) {
        old.push_back(base_.build(hello_) / binary);
      }
      record_into(scratch, old, plan.worse, {});
    }
    const std::vector<std::string>& gated = job_->project.pre_merge;
    const std::vector<std::filesystem::path> binaries(gated.begin(), gated.end());
    const std::vector<BuildSource> fallbacks =
        base_.sources(/*always=*/method_ == Method::kMergeBase);
    record_into(scratch, binaries, plan.others,
                {.reason = "", .prune = true, .fallbacks = fallbacks});
    record_into(scratch, binaries, plan.worse,
                {.reason = kPatchPlaceholder, .fallbacks = fallbacks});
  }

  void make_patch(const PatchPlan& plan, const std::vector<Leniency>& unexplained) {
    const Job& job = *job_;
    const bool wanted = !plan.worse.empty() || !plan.others.empty();
    const bool records =
        wanted && std::ranges::any_of(keys_, std::bind_front(&Project::commits,
                                                             read_project(job.project.baselines)));
    if (!records && unexplained.empty()) {
      job.summarise(!wanted ? ""
                            : "There is no baseline patch, since `perfgate.json` does not list "
                              "this class of runner. "
                              "To accept a change, record it with a reason on a listed class.");
      return;
    }
    const Scratch scratch(job);
    for (const Leniency& leniency : unexplained) {
      write_reason(scratch.baselines(), leniency.subject, leniency.change, kPatchPlaceholder);
    }
    if (records) {
      record_for_patch(plan, scratch);
    }
    if (!scratch.write_patch(keys_)) {
      job.summarise(plan.worse.empty()
                        ? ""
                        : "Nothing could be recorded for a patch; `record.log` says why.");
      return;
    }
    job.summarise(
        "## Baseline patch\n\n`git apply baselines.patch`, from the artifacts, stores what this "
        "runner measured.");
    if (read_file(job.out / "baselines.patch", SIZE_MAX / 2).find(kPatchPlaceholder) !=
        std::string::npos) {
      job.summarise(
          fmt::format("**It accepts a regression, or a more lenient gate.** Replace `{}` in the "
                      "patched files with the "
                      "reason: this job fails until then.",
                      kPatchPlaceholder));
    }
  }

  Job* job_;
  MergeBase base_;
  Hello hello_;
  std::set<std::string> keys_;
  Method method_ = Method::kStoredTimes;
  Results results_;
};

}  // namespace

int run_pre_merge(const JobOptions& options) {
  return Job::run(options,
                  {"summary.md", "review.md", "report.md", "report.html", "junit.xml",
                   "results.json", "baselines.patch", "record.log"},
                  [](Job& job) {
                    job.require_device();
                    PreMerge(job).run();
                  });
}

}  // namespace perfgate
