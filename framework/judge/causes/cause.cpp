#include "judge/causes/cause.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <ranges>

#include "judge/causes/process_cause.h"
#include "judge/processes.h"
#include "judge/summary.h"
#include "judge/watched_calls.h"

namespace perfgate {
namespace {

constexpr std::size_t kMaxListed = 5;

void append(Remarks& remarks, const Remarks& more) {
  remarks.insert(remarks.end(), more.begin(), more.end());
}

Remarks first_few(Remarks remarks) {
  if (remarks.size() > kMaxListed) {
    remarks[kMaxListed] = {
        Remark::kSmallerChanges, {}, {static_cast<double>(remarks.size() - kMaxListed)}};
    remarks.resize(kMaxListed + 1);
  }
  return remarks;
}

std::vector<double> both(std::int64_t before, std::int64_t now) {
  return {static_cast<double>(before), static_cast<double>(now)};
}

/// An operator that runs as much more often at one shape as less often at another is one change.
Remarks explain_operators(const Outline& before, const Outline& now) {
  const auto added = [](const OperatorChange& one) { return one.current - one.baseline; };
  const auto cost = [&](const OperatorChange& one) {
    return static_cast<double>(added(one)) *
           (one.current > 0 ? now : before).operators.at(one.name).cost_each;
  };
  const auto without_shapes = [](const OperatorChange& one) {
    return std::string_view(one.name).substr(0, one.name.find(' '));
  };
  const std::vector<OperatorChange> heaviest_first = diff_operators(before, now);
  std::map<std::pair<std::string_view, std::int64_t>, std::deque<const OperatorChange*>> unpaired;
  std::multimap<double, Remark, std::greater<>> ranked;
  for (const OperatorChange& change : heaviest_first) {
    auto& opposites = unpaired[{without_shapes(change), -added(change)}];
    if (opposites.empty()) {
      unpaired[{without_shapes(change), added(change)}].push_back(&change);
      continue;
    }
    const auto [was, is] = std::minmax({change, *opposites.front()}, [&](auto& one, auto& other) {
      return added(one) < added(other);
    });
    opposites.pop_front();
    ranked.emplace(
        std::abs(cost(was) + cost(is)),
        Remark{Remark::kOperatorReshaped, {was.name, is.name}, {static_cast<double>(added(is))}});
  }
  for (const auto& [key, changes] : unpaired) {
    for (const OperatorChange* const one : changes) {
      ranked.emplace(
          std::abs(cost(*one)),
          Remark{Remark::kOperatorCount, {one->name}, both(one->baseline, one->current)});
    }
  }
  const auto remarks = std::views::values(ranked);
  return {remarks.begin(), remarks.end()};
}

Remarks explain_work(const Outline& before, const Outline& now) {
  Remarks remarks = explain_operators(before, now);
  if (!remarks.empty()) {
    return first_few(remarks);
  }
  // An operator's description leaves out its other arguments, and its results.
  for (const MetricKind& kind : kMetrics) {
    if (kind.work != nullptr && before.work.*kind.work != now.work.*kind.work) {
      remarks.push_back({Remark::kOtherArguments,
                         {kind.name},
                         both(before.work.*kind.work, now.work.*kind.work)});
    }
  }
  if (!remarks.empty()) {
    return remarks;
  }
  if (before.own_operators != now.own_operators) {
    return {{Remark::kOtherThreads, {}, both(before.own_operators, now.own_operators)}};
  }
  if (before.steps + now.steps == 0 && !now.settings.contains("threads")) {
    return {};  // It runs without LibTorch.
  }
  return {{Remark::kSameWork, {}, {static_cast<double>(now.steps - before.steps)}}};
}

/// Has `describe(name, was, is)` name each part that took up much of a slowdown of `ratio`. Both
/// sizes are in units of the baseline's whole, so that the machine's speed drops out.
Remarks largest_growth(const Profile& before, const Profile& now, double ratio,
                       Remark::Kind if_none, const auto& describe) {
  std::multimap<double, Remark, std::greater<>> ranked;
  for (const auto& [name, share] : now) {
    const auto stored = before.find(name);
    const double was = stored == before.end() ? 0 : stored->second;
    if (const double is = share * ratio; is - was > 0.15 * (ratio - 1)) {
      ranked.emplace(is - was, describe(name, was, is));
    }
  }
  Remarks remarks;
  std::ranges::copy(std::views::values(ranked), std::back_inserter(remarks));
  return remarks.empty() ? Remarks{{if_none}} : first_few(remarks);
}

Remark explain_stalls(const Trial& trial) {
  const Watched process = calmest(watched_in(trial.evidence.processes));
  const CallTimes& times = *process.times;
  std::vector<Stall> longest = times.stalls;
  const double worst = std::ranges::max(longest, {}, &Stall::excess).excess;
  std::erase_if(longest, [&](const Stall& stall) { return stall.excess < worst / 3; });
  std::vector<double> gaps{static_cast<double>(times.steady_calls)};
  std::vector<double> excesses{longest.front().excess};
  for (std::size_t index = 1; index < longest.size(); ++index) {
    gaps.push_back(static_cast<double>(longest[index].call - longest[index - 1].call));
    excesses.push_back(longest[index].excess);
  }
  return {Remark::kStalls,
          {},
          {quantile(gaps, 0.5), quantile(excesses, 0.5) * times.median_ns,
           static_cast<double>(longest.front().call), trial.reference.calls->sure_share,
           process.stall_share}};
}

/// The first that has failed, of those that gate in one of these ways. Null if none has.
const Metric* first_failure(const CaseResult& result, std::initializer_list<Gating> ways) {
  const auto found = std::ranges::find_if(result.metrics, [&](const Metric& metric) {
    return metric.fails() && std::ranges::count(ways, metric.gating()) > 0;
  });
  return found == result.metrics.end() ? nullptr : &*found;
}

}  // namespace

std::vector<OperatorChange> diff_operators(const Outline& before, const Outline& now) {
  std::map<std::string, std::pair<Tally, Tally>> tallies;
  for (const auto& [name, tally] : before.operators) {
    tallies[name].first = tally;
  }
  for (const auto& [name, tally] : now.operators) {
    tallies[name].second = tally;
  }
  std::multimap<double, OperatorChange, std::greater<>> ranked;
  for (const auto& [name, sides] : tallies) {
    const auto& [was, is] = sides;
    if (was.count != is.count) {
      const double cost = was.count > 0 ? was.cost_each : is.cost_each;
      ranked.emplace(std::abs(static_cast<double>(is.count - was.count)) * cost,
                     OperatorChange{name, was.count, is.count});
    }
  }
  std::vector<OperatorChange> changes;
  std::ranges::copy(std::views::values(ranked), std::back_inserter(changes));
  return changes;
}

Remarks explain_counts(const Outline& before, const Outline& now, bool memory_applies) {
  Remarks remarks = explain_work(before, now);
  const auto add = [&](Remark::Kind kind, std::int64_t bytes, double slack = 0) {
    if (static_cast<double>(std::abs(bytes)) > slack) {
      remarks.push_back({kind, {}, {static_cast<double>(bytes)}});
    }
  };
  const Memory& was = before.memory;
  const Memory& is = now.memory;
  // On other hardware, kernels take other amounts of scratch.
  const auto comparable = memory_applies ? &Memory::peak_bytes : &Memory::output_peak_bytes;
  const std::int64_t peak = is.*comparable - was.*comparable;
  add(Remark::kPeakGrew, peak);
  if (memory_applies && is.leak_bytes <= was.leak_bytes) {
    add(Remark::kHeldGrew, is.total_bytes - was.total_bytes - peak);
  }
  if (memory_applies && is.heap_peak_bytes && was.heap_peak_bytes) {
    add(Remark::kHeapGrew, *is.heap_peak_bytes - *was.heap_peak_bytes,
        kind_of(metric::kHeapMemory).slack);
  }
  append(remarks, explain_settings(before.settings, now.settings));
  return remarks;
}

Remarks explain_settings(const GlobalSettings& before, const GlobalSettings& now) {
  Remarks remarks;
  for (const auto& [name, value] : now) {
    const auto stored = before.find(name);
    if (stored != before.end() && stored->second != value) {
      remarks.push_back({Remark::kSetting, {name, stored->second, value}});
    }
  }
  return remarks;
}

Remarks find_causes(const Trial& trial, const CaseResult& result) {
  const Reference& before = trial.reference;
  const Outline& now = trial.evidence.outline;
  const Metric* const slower = first_failure(result, {Gating::kClock, Gating::kBackstop});
  const double ratio = slower != nullptr ? *slower->ratio : 1;
  Remarks causes;
  if (const auto& did = before.nearest_outline();
      did && did->graph_nodes == 0 && now.graph_nodes > 0) {
    causes.push_back({Remark::kAutograd, {}, {static_cast<double>(*now.graph_nodes)}});
  }
  // The first is of tensors, whose bookkeeping would explain one of the heap too.
  if (const Metric* const leak = first_failure(result, {Gating::kLeak})) {
    const auto& [descriptors, threads, bytes] = now.resource_leak;
    causes.push_back(leak->name == metric::kResourceLeak
                         ? Remark{Remark::kResourceLeak, {}, {descriptors, threads, bytes}}
                         : Remark{Remark::kLeak, {leak->name, now.leak_site}, {leak->current}});
  }
  if (const double waits = own_wait_share(trial.timings);
      slower != nullptr && (waits - before.own_wait_share) * ratio > (ratio - 1) / 2) {
    causes.push_back({Remark::kCrowded, {}, {before.own_wait_share, waits}});
  }
  Remarks of_costs = explain_costs(trial, result, ratio);
  // What the step's own counts have gained says more than that it is resident too.
  const auto follows = std::ranges::stable_partition(of_costs, [&](const Remark& one) {
    return one.kind != Remark::kResidentGrew || first_failure(result, {Gating::kMemory}) == nullptr;
  });
  causes.insert(causes.end(), of_costs.begin(), follows.begin());
  if (first_failure(result, {Gating::kMean}) != nullptr) {
    causes.push_back(explain_stalls(trial));
  }
  if (const Metric* const startup = first_failure(result, {Gating::kStartup})) {
    causes.push_back({Remark::kStartup, {}, {*startup->baseline, startup->current}});
  }
  const Metric* const kernels = result.find(metric::kKernelTime);
  if (kernels != nullptr && kernels->fails()) {
    const auto describe = [&](const std::string& name, double was, double is) {
      return Remark{
          Remark::kKernelGrew, {name}, {was * *kernels->baseline, is * *kernels->baseline}};
    };
    append(causes,
           largest_growth(before.kernels, average_kernels(trial.timings).value_or(Profile{}),
                          *kernels->ratio, Remark::kKernelsGrew, describe));
  }
  if (const auto& did = before.timed_outline && (slower != nullptr || !before.outline)
                            ? before.timed_outline
                            : before.outline) {
    append(causes, explain_counts(*did, now, before.counts.contains(metric::kPeakMemory)));
  }
  causes.insert(causes.end(), follows.begin(), follows.end());
  if (slower != nullptr && slower->gating() == Gating::kBackstop) {
    causes.push_back({trial.evidence.against == Against::kStoredTimes ? Remark::kReplaySlowed
                                                                      : Remark::kBothBuildsSlowed});
  }
  // The profile is of the host's time, in which a kernel that hides behind launches has no part.
  if (const Profile profile = average_profile(trial.evidence.processes);
      slower != nullptr && slower != kernels && !profile.empty()) {
    const auto describe = [](const std::string& name, double was, double is) {
      return Remark{Remark::kOperatorGrew, {name}, {is - was}};
    };
    append(causes,
           largest_growth(before.profile, profile, ratio, Remark::kOperatorsGrew, describe));
  }
  std::ranges::stable_partition(causes,
                                [](const Remark& one) { return one.kind != Remark::kSameWork; });
  return causes;
}

}  // namespace perfgate
