#include "judge/cause.h"

#include <algorithm>
#include <cmath>

#include "io/text.h"
#include "judge/count_metrics.h"
#include "judge/summary.h"
#include "model/work.h"

namespace perfgate {
namespace {

constexpr std::size_t kMaxListed = 5;
constexpr double kLeastShare = 0.001;

/// Texts, each with a weight.
using Ranked = std::vector<std::pair<double, std::string>>;

std::vector<std::string> first_few(std::vector<std::string> texts, const char* noun) {
  if (texts.size() > kMaxListed) {
    texts[kMaxListed] = fmt::format("and {} smaller {}", texts.size() - kMaxListed, noun);
    texts.resize(kMaxListed + 1);
  }
  return texts;
}

std::vector<std::string> heaviest(Ranked items, const char* noun) {
  std::ranges::stable_sort(items, std::greater{}, &Ranked::value_type::first);
  std::vector<std::string> texts(items.size());
  std::ranges::transform(items, texts.begin(), &Ranked::value_type::second);
  return first_few(texts, noun);
}

std::vector<std::string> operator_changes(const Trace& before, const Trace& now) {
  std::vector<std::string> texts;
  for (const OperatorChange& change : diff_operators(before, now)) {
    texts.push_back(fmt::format("{:+} {}", change.current - change.baseline, change.name));
  }
  return first_few(texts, "changes");
}

/// For traces whose operators have the same descriptions, which leave out arguments and results.
std::string unlisted_change(const Trace& before, const Trace& now) {
  const Work was = count_work(before);
  const Work is = count_work(now);
  if (was != is) {
    const auto count = [](std::int64_t value) { return format_count(static_cast<double>(value)); };
    const auto bytes = [](std::int64_t value) { return format_bytes(static_cast<double>(value)); };
    return fmt::format(
        "the same operators have other arguments: FLOPs went from {} to {}, and bytes moved from "
        "{} to {}",
        count(was.flops), count(is.flops), bytes(was.bytes), bytes(is.bytes));
  }
  if (const Work own = count_own_work(now); own != count_own_work(before)) {
    return fmt::format("the same operators run on other threads: the step's own had {}, and has {}",
                       count_own_work(before).operators, own.operators);
  }
  const std::int64_t views = std::ssize(now.steps) - std::ssize(before.steps);
  return views == 0 ? fmt::format("{}: no operator, shape or stride has changed", kSameWork)
                    : fmt::format("{}, apart from the number of views: {:+}", kSameWork, views);
}

/// Has `describe(name, was, is)` word each part that took up much of a slowdown of `ratio`. Both
/// sizes are in units of the baseline's whole, so that the machine's speed drops out.
std::vector<std::string> largest_growth(const Profile& before, const Profile& now, double ratio,
                                        const char* parts, const auto& describe) {
  Ranked ranked;
  for (const auto& [name, share] : now) {
    const auto stored = before.find(name);
    const double was = stored == before.end() ? 0 : stored->second;
    if (const double is = share * ratio; is - was > 0.15 * (ratio - 1)) {
      ranked.emplace_back(is - was, describe(name, was, is));
    }
  }
  return ranked.empty() ? std::vector{fmt::format("time grew a little in many {}", parts)}
                        : heaviest(ranked, "increases");
}

std::string signed_bytes(std::int64_t bytes) {
  return (bytes > 0 ? "+" : "") + format_bytes(static_cast<double>(bytes));
}

}  // namespace

Profile average(const std::vector<Profile>& profiles) {
  Profile shares;
  for (const Profile& profile : profiles) {
    for (const auto& [name, share] : profile) {
      shares[name] += share / static_cast<double>(profiles.size());
    }
  }
  std::erase_if(shares, [](const auto& entry) { return entry.second < kLeastShare; });
  for (auto& [name, share] : shares) {
    share = round_to_digits(share, 3);
  }
  return shares;
}

std::vector<OperatorChange> diff_operators(const Trace& before, const Trace& now) {
  std::map<std::string, std::pair<Tally, Tally>> tallies;
  for (const auto& [name, tally] : tally_operators(before)) {
    tallies[name].first = tally;
  }
  for (const auto& [name, tally] : tally_operators(now)) {
    tallies[name].second = tally;
  }
  std::multimap<double, OperatorChange, std::greater<>> ranked;
  for (const auto& [name, both] : tallies) {
    const auto& [was, is] = both;
    if (was.count != is.count) {
      const double cost = was.count > 0 ? was.cost_each : is.cost_each;
      ranked.emplace(std::abs(static_cast<double>(is.count - was.count)) * cost,
                     OperatorChange{name, was.count, is.count});
    }
  }
  std::vector<OperatorChange> changes;
  changes.reserve(ranked.size());
  for (const auto& [weight, change] : ranked) {
    changes.push_back(change);
  }
  return changes;
}

std::vector<std::string> explain_counts(const Counts& before, const Counts& now,
                                        bool memory_applies) {
  const Memory memory = counted_as(before.memory, now);
  std::vector<std::string> lines = operator_changes(before.trace, now.trace);
  if (lines.empty()) {
    lines.push_back(unlisted_change(before.trace, now.trace));
  }
  // On other hardware, kernels take other amounts of scratch.
  const auto comparable = memory_applies ? &Memory::peak_bytes : &Memory::output_peak_bytes;
  const std::int64_t peak = memory.*comparable - before.memory.*comparable;
  if (peak != 0) {
    lines.push_back(signed_bytes(peak) + " at peak");
  }
  const std::int64_t held = memory.total_bytes - before.memory.total_bytes - peak;
  if (held != 0 && memory_applies && memory.leak_bytes <= before.memory.leak_bytes) {
    lines.push_back(signed_bytes(held) + " held between steps");
  }
  if (memory_applies && memory.heap_peak_bytes && before.memory.heap_peak_bytes) {
    const std::int64_t heap = *memory.heap_peak_bytes - *before.memory.heap_peak_bytes;
    if (static_cast<double>(std::abs(heap)) > kind_of(metric::kHeapMemory).slack) {
      lines.push_back(signed_bytes(heap) + " of heap at peak");
    }
  }
  std::ranges::move(explain_settings(before.settings, now.settings), std::back_inserter(lines));
  return lines;
}

std::string explain_leak(const Metric& leak, const std::string& site) {
  return fmt::format("{}{} is left alive by every step{}{}",
                     signed_bytes(std::llround(leak.current)),
                     kind_of(leak.name).memory == nullptr ? " of heap" : "",
                     site.empty() ? "" : ", allocated by ", site);
}

std::vector<std::string> explain_settings(const GlobalSettings& before, const GlobalSettings& now) {
  std::vector<std::string> lines;
  for (const auto& [name, value] : now) {
    const auto stored = before.find(name);
    if (stored != before.end() && stored->second != value) {
      lines.push_back(
          fmt::format("the setting {} has changed from {} to {}", name, stored->second, value));
    }
  }
  return lines;
}

std::vector<std::string> explain_time(const Profile& before, const Profile& now, double ratio) {
  const auto describe = [](const std::string& name, double was, double is) {
    const std::string where = name == kOutsideOperators
                                  ? "outside operators (plain C++, autograd or waiting)"
                                  : "in " + name;
    return fmt::format("time grew {}, by {}% of the stored step", where,
                       format_fixed((is - was) * 100, 0));
  };
  return largest_growth(before, now, ratio, "operators", describe);
}

double own_wait_share(const std::vector<Timings>& processes) {
  std::vector<double> shares;
  for (const Timings& process : processes) {
    std::ranges::copy(process.own_wait_shares, std::back_inserter(shares));
  }
  return shares.empty() ? 0 : std::round(central_mean(shares) * 100) / 100;
}

std::vector<std::string> explain_crowding(double before, double now, double ratio) {
  if ((now - before) * ratio <= (ratio - 1) / 2) {
    return {};
  }
  return {fmt::format("{} for {}% of its time, and did for {}%", kCrowded,
                      format_fixed(now * 100, 0), format_fixed(before * 100, 0))};
}

std::vector<std::string> explain_kernels(const Profile& before, const Profile& now,
                                         const Metric& kernel_time) {
  const auto describe = [&](const std::string& name, double was, double is) {
    return fmt::format("kernel {}: {} -> {}", name,
                       was > 0 ? format_time(was * *kernel_time.baseline) : "none",
                       format_time(is * *kernel_time.baseline));
  };
  return largest_growth(before, now, *kernel_time.ratio, "kernels", describe);
}

std::string explain_overhead(const Metric& overhead, const Metric& time) {
  const double own = *time.ratio;
  const double twin = own * *overhead.baseline / overhead.current;
  const bool twin_moved = std::abs(std::log(twin)) > std::abs(std::log(own));
  return fmt::format("{} moved most: this case's time changed by {}, and its twin's by {}",
                     twin_moved ? "the twin" : "this case", format_change(own),
                     format_change(twin));
}

}  // namespace perfgate
