#include "report/runs.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "io/error.h"
#include "io/text.h"

namespace perfgate {
namespace {

CaseResult fault(const std::string& name, const std::string& message) {
  return {.name = name, .verdict = Verdict::kError, .test = name, .message = message};
}

/// `shards` has an entry for each, which is null where it is missing.
Results merge_shards(const std::vector<InputFile*>& shards) {
  Results run;
  for (const InputFile* input : shards) {
    if (input != nullptr && input->results.run.started >= run.run.started) {
      run.run = input->results.run;
    }
  }
  run.run.shard.reset();
  run.run.dirty = std::ranges::any_of(
      shards, [](const InputFile* input) { return input != nullptr && input->results.run.dirty; });
  for (std::int64_t index = 0; index < std::ssize(shards); ++index) {
    if (shards[index] != nullptr) {
      std::ranges::move(shards[index]->results.cases, std::back_inserter(run.cases));
      continue;
    }
    const std::string name = "shard " + to_text(Shard{index + 1, std::ssize(shards)});
    run.cases.push_back(fault(
        name, fmt::format("{} is missing: no file has its results{}{}{}{}", name,
                          run.run.commit.empty() ? "" : " for commit ", run.run.commit,
                          run.run.pipeline.empty() ? "" : " from pipeline ", run.run.pipeline)));
  }
  return run;
}

/// Each set of shards as one part, and each other file as it is, in the order given.
std::vector<Results> whole_parts(std::vector<InputFile>& inputs) {
  std::vector<Results> parts;
  std::map<std::tuple<std::string, std::string, std::int64_t>, std::vector<InputFile*>> sets;
  for (InputFile& input : inputs) {
    RunContext& run = input.results.run;
    if (std::exchange(run.unfinished, false)) {
      input.results.cases.push_back(
          fault(one_line(input.source), "the run that was writing this file did not finish"));
    }
    if (!run.shard) {
      parts.push_back(std::move(input.results));
      continue;
    }
    std::vector<InputFile*>& shards = sets[{run.commit, run.pipeline, run.shard->count}];
    shards.resize(run.shard->count);
    if (const InputFile* const other = std::exchange(shards[run.shard->index - 1], &input)) {
      throw Error(
          fmt::format("shard {} is repeated: both {} and {} have it. If they are from different "
                      "runs, merge each run's shards first, with --json",
                      to_text(*run.shard), other->source, input.source));
    }
  }
  for (const auto& [key, shards] : sets) {
    parts.push_back(merge_shards(shards));
  }
  return parts;
}

/// The ratio that says most about the verdict: larger is worse.
double severity(const CaseResult& result) {
  const Metric* const time = result.find(metric::kTime);
  if (result.verdict != Verdict::kRegressed) {
    return time == nullptr ? 1 : time->ratio.value_or(1);
  }
  double worst = 0;
  for (const Metric& metric : result.metrics) {
    if (metric.fails()) {
      // A leak, or growth from nothing, has no ratio.
      worst = std::max(worst, metric.ratio.value_or(std::numeric_limits<double>::infinity()));
    }
  }
  return worst;
}

}  // namespace

std::string case_key(const CaseResult& result) {
  return result.binary + '\0' + result.environment + '\0' + result.name;
}

Runs gather_runs(std::vector<InputFile> inputs) {
  std::vector<Results> parts = whole_parts(inputs);
  std::set<std::pair<std::string, std::size_t>, std::greater<>> newest_first;
  for (std::size_t position = 0; position < parts.size(); ++position) {
    newest_first.emplace(parts[position].run.started, position);
  }
  // From the newest back, so that the last run has the latest word on each case.
  Runs runs;
  std::vector<std::set<std::string>> keys;
  for (const auto& [started, position] : newest_first) {
    Results& part = parts[position];
    const auto fits = [&](std::size_t index) {
      const std::string& commit = runs[index].run.commit;
      return (commit.empty() || part.run.commit.empty() || commit == part.run.commit) &&
             std::ranges::none_of(part.cases, [&](const CaseResult& result) {
               return keys[index].contains(case_key(result));
             });
    };
    std::size_t index = 0;
    while (index < runs.size() && !fits(index)) {
      ++index;
    }
    if (index == runs.size()) {
      runs.push_back({.run = part.run});
      keys.emplace_back();
    }
    for (const CaseResult& result : part.cases) {
      keys[index].insert(case_key(result));
    }
    Results& run = runs[index];
    std::move(part.cases.rbegin(), part.cases.rend(), std::back_inserter(run.cases));
    run.run.dirty = run.run.dirty || part.run.dirty;
    if (run.run.commit.empty()) {
      run.run.commit = part.run.commit;
    }
  }
  std::ranges::reverse(runs);
  for (Results& run : runs) {
    std::ranges::reverse(run.cases);  // They were gathered from the last back.
    pair_layer_twins(run.cases);
  }
  return runs;
}

std::vector<CaseResult> worst_first(std::vector<CaseResult> cases) {
  std::multimap<std::tuple<bool, Verdict, double>, CaseResult*> ranked;
  for (CaseResult& result : cases) {
    ranked.emplace(std::tuple(exit_code(result) == kExitPassed, result.verdict, -severity(result)),
                   &result);
  }
  std::vector<CaseResult> sorted;
  sorted.reserve(cases.size());
  for (const auto& [rank, result] : ranked) {
    sorted.push_back(std::move(*result));
  }
  return sorted;
}

std::vector<std::string> distinct_names(const std::vector<CaseResult>& cases) {
  std::vector<std::string> names(cases.size());
  std::ranges::transform(cases, names.begin(),
                         [](const CaseResult& result) { return one_line(result.name); });
  std::map<std::string, int> uses;
  for (const std::string& name : names) {
    ++uses[name];
  }
  std::map<std::string, int> repeats;
  for (std::size_t index = 0; index < names.size(); ++index) {
    std::string& name = names[index];
    if (uses[name] > 1) {
      name += one_line(fmt::format(" in {} on {}", cases[index].binary, cases[index].environment));
    }
    if (const int repeat = ++repeats[name]; repeat > 1) {
      name += fmt::format(" #{}", repeat);
    }
  }
  return names;
}

}  // namespace perfgate
