#include "gate/jobs/jobs.h"

#include "cli/command_line.h"

namespace perfgate {

void add_job_commands(CommandLine& line) {
  const auto options = std::make_shared<JobOptions>();
  options->command_line = line.text;
  CLI::App* job = nullptr;
  const auto option = [&](const char* flag, const char* type, std::string& value,
                          const char* help) {
    return job->add_option(flag, value, help)->type_name(type)->take_last();
  };
  const auto add = [&](const char* name, int (*run)(const JobOptions&), const char* help,
                       bool measures) {
    job = line.add(name, help, [options, run] { return run(*options); })->group("Pipeline jobs");
    option("--out", "DIR", options->out, "The folder for its outputs (default perfgate-out)");
    job->add_flag("--no-build", options->no_build, "Do not run the build of ci/perfgate.ini");
    if (measures) {
      option("--device", "NAME", options->device, "The runner's device: cpu, cuda or cuda:N");
      option("--cache-dir", "DIR", options->cache_folder, find_flag("--cache-dir").help);
    }
  };

  add("pre-merge", run_pre_merge,
      "Build, and gate strictly: against stored times, and the merge base where they cannot decide",
      true);
  option("--base", "REF", options->base, "The branch that this one is to be merged into");
  job->add_flag("--no-patch", options->no_patch, "Record nothing for baselines.patch");
  job->add_option("--watch", options->watched, "A further path whose edits the summary lists")
      ->allow_extra_args(false);
  add_examples(job, {"pre-merge --device cpu --base origin/main"},
               "0 passed, 1 a regression or a missing reason, 2 error, 3 undecided");

  add("nightly-shard", run_nightly_shard, "Build, and gate one part of the nightly cases", true);
  option("--shard", "I/N", options->shard, "The part, counting from 1")->required();
  add_examples(job, {"nightly-shard --device cuda --shard 1/4"});

  add("nightly-merge", run_nightly_merge, "Report on a night's shards; a missing one is an error",
      false);
  option("SHARDS", "DIR", options->inputs, "Has every shard-I-of-N.json under it")
      ->required()
      ->multi_option_policy();
  add_examples(job, {"nightly-merge perfgate-out"});

  add("update-baselines", run_update_baselines,
      "Build, and record this runner's baselines into a patch", true);
  option("--reason", "TEXT", options->reason, "Accept worse values, and store why");
  option("--filter", "PATTERN", options->filter, "The tests to record, as a GoogleTest pattern");
  option("--tier", "NAME", options->tier, "pre-merge (the default), nightly or all");
  add_examples(job, {"update-baselines --device cuda --reason 'the new loss'"},
               "0 recorded, 1 a worse value was refused, 2 error");

  add("propose-baselines", run_propose_baselines,
      "Join the recordings of several runners into one patch", false);
  option("RECORDINGS", "DIR", options->inputs, "Has the outputs of update-baselines under it")
      ->required()
      ->multi_option_policy();
  add_examples(job, {"propose-baselines perfgate-recordings"},
               "0 proposed, 1 a worse value was refused or a reason is missing, 2 error");
}

}  // namespace perfgate
