#include "judge/causes/function_cause.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "judge/summary.h"

namespace perfgate {
namespace {

/// A function is named for this part of the slowdown, if that is so many sampling errors.
constexpr double kLeastPart = 0.15;
constexpr double kSamplingErrors = 2.5;
/// Failing that, the smallest frame is named that has this part with all that it calls.
constexpr double kInclusivePart = 0.7;
constexpr std::size_t kMostBoxes = 120;
constexpr double kLeastBoxShare = 0.004;

/// In units of the baseline's step, so that the machine's speed drops out.
struct Times {
  double was = 0;
  double is = 0;

  [[nodiscard]] double growth() const { return is - was; }
  void add(const Times& more) { *this = {was + more.was, is + more.is}; }
};

struct StackChange : Times {
  std::string line;
};
using StackChanges = std::map<std::vector<Frame>, StackChange>;

/// A function, with the library code that it calls.
struct Charge : Times {
  Frame function;
  std::map<Frame, double> parts;  ///< The growth in each library function and scope.
  StackChange worst;
  bool is_the_step = true;  ///< No function of the project's calls it.
};

/// Whether a cause says why the step is slower, which comes before where it is.
bool says_why(const Remark& cause) {
  using enum Remark::Kind;
  constexpr std::array kReasons{kAutograd,   kPageFaults, kFewerThreads, kMoreSleeps,
                                kContention, kSpinning,   kOutlivesStep, kMoreCores};
  return std::ranges::count(kReasons, cause.kind) > 0;
}

/// Whether a function is written inside a test, of GoogleTest's or of pytest's.
bool is_in_a_test(const std::string& function) {
  return function.find("::TestBody") != std::string::npos ||
         function.find(".<locals>.") != std::string::npos;
}

/// Undoes what a baseline hides. The program itself may have been copied under another name.
Stacks in_terms_of(Stacks before, const Stacks& now) {
  for (Stacks::Node& node : before.nodes) {
    const auto is_same = [&](const Frame& other) {
      return other.kind == node.kind &&
             (other.name == node.name ||
              (node.kind == FrameKind::kScope && hidden_name(other.name) == node.name));
    };
    const auto is_in_same_file = [&](const Frame& other) {
      return other.name == node.name && other.file == node.file;
    };
    if (const auto same = std::ranges::find_if(now.nodes, is_same);
        same != now.nodes.end() && !node.name.empty() &&
        std::ranges::none_of(now.nodes, is_in_same_file)) {
      node.name = same->name;
      node.file = same->file;
    }
  }
  return before;
}

StackChanges line_up(const Stacks& before, const Stacks& now, double ratio) {
  const double least = std::max(before.least_share, now.least_share);
  StackChanges changes;
  for (const auto& [stack, time] : before.pruned(least).tree()) {
    changes[stack].was = time.share;
  }
  for (const auto& [stack, time] : now.pruned(least).tree()) {
    changes[stack].is = time.share * ratio;
    changes[stack].line = time.line;
  }
  return changes;
}

std::vector<Charge> charge_functions(const StackChanges& changes) {
  std::map<Frame, Charge> by_function;
  for (const auto& [stack, change] : changes) {
    const auto innermost =
        std::ranges::find(stack.rbegin(), stack.rend(), FrameKind::kOwn, &Frame::kind);
    const Frame& function = innermost == stack.rend() ? stack.back() : *innermost;
    Charge& charge = by_function[function];
    charge.function = function;
    charge.add(change);
    charge.is_the_step &= std::ranges::count(stack, FrameKind::kOwn, &Frame::kind) == 0 ||
                          (function == stack.front() && is_in_a_test(function.name));
    if (change.growth() > charge.worst.growth()) {
      charge.worst = change;
    }
    for (const Frame& frame : stack) {
      if (frame.kind != FrameKind::kOwn && frame != function) {
        charge.parts[frame] += change.growth();
      }
    }
  }
  std::vector<Charge> charges;
  std::ranges::move(std::views::values(by_function), std::back_inserter(charges));
  std::ranges::stable_sort(charges, std::greater{}, &Charge::growth);
  return charges;
}

Remark describe_charge(const Charge& charge, double step_ns) {
  Remark remark{Remark::kFunctionGrew,
                {describe_frame(charge.function), charge.worst.line},
                {charge.was * step_ns, charge.is * step_ns}};
  for (const auto& [frame, growth] : charge.parts) {
    if (growth > charge.growth() / 2) {
      remark.names.push_back(frame.kind == FrameKind::kLibrary && !frame.name.empty()
                                 ? frame.name
                                 : describe_frame(frame));
    }
  }
  return remark;
}

/// Empty if nothing much smaller than the step holds it.
Remarks describe_spread_growth(const StackChanges& changes, double growth, double step_ns,
                               const auto& is_sure) {
  std::map<Frame, Times> inclusive;
  for (const auto& [stack, change] : changes) {
    for (const Frame& frame : stack) {
      inclusive[frame].add(change);
    }
  }
  Remarks causes;
  double smallest = kInclusivePart;
  for (const auto& [frame, times] : inclusive) {
    if (times.growth() > kInclusivePart * growth && times.was < smallest && is_sure(times)) {
      smallest = times.was;
      causes = {{Remark::kCalleesGrew,
                 {describe_frame(frame)},
                 {times.was * step_ns, times.is * step_ns}}};
    }
  }
  return causes;
}

std::vector<FlameBox> flame_graph(const Stacks& before, const Stacks& now, double ratio,
                                  double step_ns) {
  std::map<std::vector<Frame>, Times> inclusive;
  for (const auto& [stack, share] : inclusive_shares(before.tree())) {
    inclusive[stack].was = share;
  }
  for (const auto& [stack, share] : inclusive_shares(now.tree())) {
    inclusive[stack].is = share * ratio;
  }
  double least = std::max({kLeastBoxShare, before.least_share, now.least_share});
  do {
    std::erase_if(inclusive,
                  [&](const auto& one) { return std::max(one.second.was, one.second.is) < least; });
    least *= 1.5;
  } while (inclusive.size() > kMostBoxes);
  std::vector<FlameBox> boxes;
  boxes.reserve(inclusive.size());
  for (const auto& [stack, times] : inclusive) {
    boxes.push_back({std::ssize(stack) - 1, describe_frame(stack.back()),
                     round_to_digits(times.was * step_ns, 4),
                     round_to_digits(times.is * step_ns, 4)});
  }
  return boxes;
}

}  // namespace

const Metric* slowed_on_host(const CaseResult& result) {
  const Metric* const kernels = result.find(metric::kKernelTime);
  if (kernels != nullptr && kernels->fails()) {
    return nullptr;
  }
  for (const char* name :
       {metric::kHostTime, metric::kTime, metric::kBackstop, metric::kMeanTime, metric::kCpuTime}) {
    if (const Metric* const time = result.find(name);
        time != nullptr && time->fails() && time->baseline && time->ratio > 1) {
      return time;
    }
  }
  return nullptr;
}

void add_function_causes(const Stacks& before, const Stacks& now, CaseResult& result) {
  const Metric& failed = *slowed_on_host(result);
  // Shares are of the step's time, which other threads' work need not have lengthened.
  const bool is_beside = failed.name == metric::kCpuTime;
  const double step_ns = *(is_beside ? *result.find(metric::kTime) : failed).baseline;
  const double ratio = is_beside ? 1 : *failed.ratio;
  const double growth = (*failed.ratio - 1) * *failed.baseline / step_ns;
  if (before.samples == 0 || now.samples == 0) {
    result.notes.push_back({Remark::kNoSamples});
    return;
  }
  const Stacks renamed = in_terms_of(before, now);
  // Crowding slows every function alike, so only one that has gained a share can be to blame.
  const bool is_crowded = std::ranges::count(result.cause, Remark::kCrowded, &Remark::kind) > 0;
  const StackChanges changes = line_up(renamed, now, is_crowded ? 1 : ratio);
  const auto is_sure = [&](const Times& times) {
    const auto variance = [](double share, std::int64_t samples) {
      return share * std::max(1 - share, 0.1) / static_cast<double>(samples);
    };
    return times.growth() >
           kSamplingErrors * std::sqrt(variance(times.was, before.samples) +
                                       ratio * ratio * variance(times.is / ratio, now.samples));
  };
  Remarks causes;
  bool leads = true;
  for (const Charge& charge : charge_functions(changes)) {
    if (charge.growth() > kLeastPart * growth && is_sure(charge)) {
      // That the step itself is slower says less than the operators that it has gained.
      leads = causes.empty() ? !charge.is_the_step || result.operators.empty() : leads;
      causes.push_back(describe_charge(charge, step_ns));
    }
  }
  if (causes.empty()) {
    causes = describe_spread_growth(changes, growth, step_ns, is_sure);
  }
  const auto place = std::ranges::find_if(result.cause, [&](const Remark& cause) {
    return (leads && !is_crowded && !says_why(cause)) || cause.kind == Remark::kSameWork;
  });
  result.cause.insert(place, causes.begin(), causes.end());
  result.stacks = flame_graph(renamed, now, ratio, step_ns);
}

}  // namespace perfgate
