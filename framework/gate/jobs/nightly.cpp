#include "gate/check.h"
#include "gate/history.h"
#include "gate/jobs/job.h"
#include "judge/history/history_changes.h"
#include "report/history_report.h"
#include "report/results_output.h"
#include "report/review/review.h"
#include "report/text_report.h"

namespace perfgate {
namespace {

/// It cannot change the verdict.
void keep_night(const Job& job, const Results& night) {
  try {
    add_to_history({night}, "");
    const History history = read_history();
    write_file_atomically(job.out / "history.html",
                          history_to_html(history, find_changes(history, job.settings.program)));
  } catch (const Error& error) {
    job.summarise("The night was not added to the history: " + code_span(error.what()));
  }
}

}  // namespace

int run_nightly_shard(const JobOptions& options) {
  Settings chosen;
  apply_flag(find_flag("--shard"), options.shard, "--shard", chosen);
  const std::string file =
      fmt::format("shard-{}-of-{}.json", chosen.shard->index, chosen.shard->count);
  return Job::run(options, {file}, [&](Job& job) {
    const std::vector<std::string>& binaries = job.project.nightly;
    job.require_device();
    if (binaries.empty()) {
      throw Error(fmt::format("{} names no nightly binary", kJobSettingsFile));
    }
    job.build();
    say_on_terminal("Running on " + environment_key(job.open_device(binaries.front()).environment));
    Settings settings = job.gate_settings();
    settings.shard = chosen.shard;
    const Results results = job.measure(settings, binaries.front(), [&](Launcher& launcher) {
      return check(launcher, {binaries.begin(), binaries.end()});
    });
    // Only now, so that a shard which is killed counts as missing.
    write_results(job.out / file, results.cases, results.run);
  });
}

int run_nightly_merge(const JobOptions& options) {
  return Job::run(
      options,
      {"summary.md", "report.md", "report.html", "junit.xml", "results.json", "history.html"},
      [](Job& job) {
        std::vector<InputFile> shards;
        std::ranges::transform(find_files(job.options.inputs, "shard-*-of-*.json"),
                               std::back_inserter(shards), read_input);
        if (shards.empty()) {
          throw Error(fmt::format("every shard is missing: {} has no shard-I-of-N.json",
                                  job.options.inputs));
        }
        const Runs runs = gather_runs(std::move(shards));
        if (runs.back().cases.empty()) {
          throw Error("these results hold no case");
        }
        const std::string report = job.write_reports(runs);
        print_summary(runs.back().cases);
        job.conclude("The nightly gate", runs.back().cases);
        keep_night(job, runs.back());
        job.summarise(cut_to_fit(report, 1'000'000, "report.md"));
      });
}

}  // namespace perfgate
