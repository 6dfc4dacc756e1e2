// Each experiment has a process of its own, so that none inherits another's memory, and a crash or
// a poisoned CUDA context ends only that one.

#include <algorithm>
#include <iostream>
#include <map>
#include <vector>

#include "gate/protocol.h"
#include "io/codec.h"
#include "io/progress.h"
#include "judge/summary.h"
#include "libtorch/exceptions.h"
#include "process/supervisor.h"
#include "sources/layers/measure.h"
#include "sources/layers/options.h"
#include "sources/layers/result_file.h"

namespace perfgate::layer_bench {
namespace {

constexpr int kExitFailed = 1;
constexpr int kExitBadInput = 2;

struct RunTime {
  static constexpr const char* kName = "run";
  double seconds = 0;

  static void fields(auto& self, auto& field) { field("seconds", self.seconds); }
};

/// Gives what `work` returns in a copy of this process, and throws what it throws.
template <class Answer>
Answer in_child(const Options& options, const std::function<Answer(Channel&)>& work,
                const std::function<void(double)>& on_run = {}) {
  const auto body = [&](Channel& channel) {
    try {
      channel.send(work(channel));
    } catch (...) {
      channel.send(Failure{current_exception_text()});
    }
    return 0;
  };
  Supervisor child({.body = body, .output = Program::Output::kShown});
  // A short --timeout is meant for runs, and must not fail a slow start.
  const double limit = on_run ? options.timeout_seconds : std::max(options.timeout_seconds, 300.0);
  while (const auto message = child.receive(limit, "raise --timeout if it is only slow")) {
    if (message->name == RunTime::kName) {
      on_run(decode<RunTime>(message->body).seconds);
    } else if (message->name == Failure::kName) {
      throw Error(decode<Failure>(message->body).message);
    } else {
      return decode<Answer>(message->body);
    }
  }
  child.fail(describe_exit(child.wait(limit)));
}

std::vector<Case> plan(const Options& options, const Layers& layers) {
  std::vector<Case> experiments;
  for (const auto& layer : options.layers) {
    for (const auto batch_size : options.batch_sizes) {
      experiments.push_back(
          {layer, layers.plan(options.config_file, layer, batch_size, options.forward_only),
           batch_size});
    }
  }
  return experiments;
}

std::string title_of(const Case& experiment) {
  return fmt::format("{}, batch {}", experiment.layer, experiment.batch_size);
}

std::string format_seconds(double seconds) { return format_time(seconds * 1e9); }

struct Outcome {
  enum Kind { kMeasured, kSkipped, kFailed };
  Kind kind;
  std::string text;
};

Outcome run_experiment(const Case& experiment, const Options& options, const ResultFiles& files,
                       const Progress& progress) {
  std::int64_t done = 0;
  const auto on_run = [&](double seconds) {
    ++done;
    if (options.verbose) {
      progress.clear();
      std::cout << "  run " << done << ": " << format_seconds(seconds) << '\n' << std::flush;
    }
    progress.show_run(done, options.num_runs);
  };
  try {
    const auto runs = in_child<Runs>(
        options,
        [&](Channel& channel) {
          return measure(experiment, options,
                         [&](double seconds) { channel.send(RunTime{seconds}); });
        },
        on_run);
    if (!runs.skip_reason.empty()) {
      return {Outcome::kSkipped, "skipped: " + runs.skip_reason};
    }
    if (!options.no_save) {
      files.write(experiment, runs);
    }
    const auto peak = static_cast<double>(runs.memory_stats.at("max_memory"));
    return {Outcome::kMeasured,
            fmt::format("{}, peak {}", format_seconds(central_mean(runs.runtimes)),
                        format_bytes(peak))};
  } catch (const std::exception& error) {
    return {Outcome::kFailed, fmt::format("failed: {}", error.what())};
  }
}

int run(const Options& options, const Layers& layers) {
  auto experiments = plan(options, layers);
  const ResultFiles files(options, in_child<Platform>(options, [&](Channel& /*channel*/) {
                            return describe_platform(options);
                          }));
  const auto stored = std::erase_if(experiments, [&](const Case& experiment) {
    return options.cont && files.complete(experiment);
  });

  std::vector<double> work;
  for (const Case& experiment : experiments) {
    if (!options.no_save) {
      files.require_replaceable(experiment);
    }
    work.push_back(static_cast<double>(experiment.batch_size));
  }
  Progress progress(work);
  std::map<Outcome::Kind, int> counts;
  for (const auto& experiment : experiments) {
    progress.begin(title_of(experiment));
    const Outcome outcome = run_experiment(experiment, options, files, progress);
    progress.end(outcome.kind == Outcome::kMeasured);
    std::cout << title_of(experiment) << ": " << one_line(outcome.text) << '\n' << std::flush;
    ++counts[outcome.kind];
  }
  std::cout << counts[Outcome::kMeasured] << " measured, " << stored << " already done, "
            << counts[Outcome::kSkipped] << " skipped, " << counts[Outcome::kFailed] << " failed\n";
  return counts[Outcome::kFailed] > 0 ? kExitFailed : 0;
}

}  // namespace

int run_command_line(int argc, char** argv, const Layers& layers) {
  try {
    const auto options = parse_options(argc, argv, layers);
    return options ? run(*options, layers) : 0;
  } catch (const std::exception& error) {
    std::cerr << "layer_bench: error: " << error.what() << '\n';
    return kExitBadInput;
  }
}

}  // namespace perfgate::layer_bench
