#include "model/evidence.h"

#include <array>

#include "io/names.h"

namespace perfgate {
namespace {

constexpr std::array<std::string_view, 4> kAgainstNames{"stored-times", "pairs", "itself",
                                                        "base-build"};

void validate_rounds(const Rounds& rounds) {
  const auto step = rounds.find(series::kCase);
  for (const auto& [name, times] : rounds) {
    if (step == rounds.end() || times.empty() || times.size() != step->second.size()) {
      throw Error("each series needs one time for each of the rounds of \"case\", and some rounds");
    }
    require_plausible("a time of " + one_line(name), times);
  }
}

void validate_calls(const CallTimes& calls) {
  constexpr std::int64_t kMostCalls = 1 << 20;
  if (calls.steady_calls > kMostCalls) {
    throw Error(fmt::format("steady_calls is over the limit of {}", kMostCalls));
  }
  require_plausible("median_ns", calls.median_ns);
  for (const std::vector<Stall>* const stalls : {&calls.startup, &calls.stalls}) {
    if (!std::ranges::is_sorted(*stalls, {}, &Stall::call)) {
      throw Error("its slow calls are out of order");
    }
    for (const Stall& stall : *stalls) {
      require_plausible("a slow call's excess", 1 + stall.excess);
    }
  }
}

/// A control predicts from every series that the stored time has, but for these two.
void require_controls(const Process& process, const Reference& reference) {
  for (const MetricKind& clock : clocks()) {
    const Rounds& rounds = process.controlled.*clock.rounds;
    const TimeBaseline* const stored = reference.find_clock(clock.name);
    if (stored == nullptr || rounds.empty()) {
      continue;
    }
    for (const auto& [name, unused] : stored->series_ns) {
      if (name != series::kReplay && name != series::kTwin && !rounds.contains(name)) {
        throw Error(fmt::format("a process lacks the series \"{}\", which the stored {} has",
                                one_line(name), clock.name));
      }
    }
  }
}

}  // namespace

std::string to_text(Against against) { return name_of(against, kAgainstNames); }
void from_text(std::string_view text, Against& against) { read_name(text, kAgainstNames, against); }

void Process::validate() const {
  for (const MetricKind& clock : clocks()) {
    validate_rounds(controlled.*clock.rounds);
    validate_rounds(paired.*clock.rounds);
  }
  require_plausible("a time in cache_curve_ns", cache_curve_ns);
  if (calls) {
    validate_calls(*calls);
  }
  for (const double cost : footprint.value_or(Footprint{}).values) {
    require_plausible("a cost in \"footprint\"", cost < 0 ? cost : std::max(cost, 1.0));
  }
}

void Evidence::validate() const {
  if (processes.empty() || std::ssize(processes) > kMostProcesses) {
    throw Error(fmt::format("\"processes\" has {}, and must have 1 to {}", processes.size(),
                            kMostProcesses));
  }
  const bool has_others = against == Against::kPairs || against == Against::kBaseBuild;
  if (others.size() != (has_others ? processes.size() : 0)) {
    throw Error(fmt::format("\"others\" has {} processes, which does not fit {} against {}",
                            others.size(), processes.size(), to_text(against)));
  }
  if (!processes.front().memory) {
    throw Error("the first process lacks \"memory\"");
  }
  const auto first_timed = std::ranges::find_if(
      processes, [](const Process& one) { return !one.timings().rounds.empty(); });
  if (against != Against::kBaseBuild && first_timed != processes.end() &&
      first_timed->controlled.rounds.empty()) {
    throw Error("the first process that was timed lacks \"controlled\"");
  }
  for (const Process& process : processes) {
    if (against == Against::kBaseBuild && !process.controlled.rounds.empty()) {
      throw Error("a process has \"controlled\" times, which are only for a baseline");
    }
    require_controls(process, reference);
  }
  for (const auto& [name, count] : reference.counts) {
    require_plausible("the stored " + one_line(name), std::max(count / 1e4, 1.0));
  }
  for (const auto& [name, allowance] : accepted.metrics) {
    require_plausible("what is accepted of " + one_line(name), allowance.raise(1));
  }
}

}  // namespace perfgate
