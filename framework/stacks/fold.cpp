#include "stacks/fold.h"

#include <algorithm>
#include <ranges>

namespace perfgate {
namespace {

constexpr double kLeastSentShare = 0.0005;

struct Named {
  std::vector<Frame> stack;
  std::uintptr_t own_address = 0;  ///< In the innermost function of the project's.
  bool is_work = false;            ///< Not just a pool's thread that spins.
};

/// Of two frames in libraries, the outer says most, unless it says nothing or the inner is the
/// first operator.
bool says_more(const Frame& inner, const Frame& outer) {
  const auto rank = [](const Frame& frame) {
    if (frame.name.starts_with("aten::")) {
      return 2;
    }
    return frame.name.empty() || frame.name.starts_with("perfgate::") ? 0 : 1;
  };
  return rank(inner) > rank(outer);
}

Named name_sample(const StackSample& sample, Symbols& symbols) {
  Named named;
  const auto add = [&](const Frame& frame) {
    // A recursion is one frame, however deep it went.
    const auto earlier = std::ranges::find(named.stack, frame);
    named.stack.erase(earlier, named.stack.end());
    named.stack.push_back(frame);
  };
  const Frame* library = nullptr;
  // What lies outside Python's innermost loop has called back into it, and would take its blame.
  const auto innermost_loop = std::ranges::find_if(sample.frames, [&](std::uintptr_t address) {
    return symbols.frame_at(address).name == "_PyEval_EvalFrameDefault";
  });
  for (const std::uintptr_t& address : std::views::reverse(sample.frames)) {
    const Frame& frame = symbols.frame_at(address);
    if (is_in_interpreter(frame) ||
        (address >= kMaxScopes &&
         &address - sample.frames.data() > innermost_loop - sample.frames.begin())) {
      continue;
    }
    if (frame.kind == FrameKind::kScope) {
      add(frame);
    } else if (frame.kind == FrameKind::kOwn) {
      add(frame);
      named.own_address = address;
      named.is_work = true;
      library = nullptr;
    } else {
      named.is_work |= frame.name.starts_with("aten::");
      library = library == nullptr || says_more(frame, *library) ? &frame : library;
    }
  }
  if (library != nullptr) {
    named.stack.push_back(*library);
  }
  return named;
}

}  // namespace

Stacks fold_samples(const std::vector<StackSample>& samples, Symbols& symbols) {
  std::vector<Named> named(samples.size());
  std::int64_t ticks = 0;
  std::int64_t waiting = 0;
  std::int64_t helping = 0;
  for (std::size_t index = 0; index < samples.size(); ++index) {
    named[index] = name_sample(samples[index], symbols);
    ticks += samples[index].is_helper ? 0 : 1;
    waiting += samples[index].waits ? 1 : 0;
    helping += samples[index].is_helper && named[index].is_work ? 1 : 0;
  }
  // Waiting for helpers grows just as their work does, and would take the blame for it. What is
  // left over is their own wait for a core.
  const bool waits_for_helpers = 4 * helping > std::min(waiting, std::ssize(samples) - ticks);
  ticks -= waits_for_helpers ? std::max<std::int64_t>(waiting - helping, 0) : 0;

  std::map<std::vector<Frame>, std::map<std::uintptr_t, std::int64_t>> counts;
  for (std::size_t index = 0; index < samples.size() && ticks > 0; ++index) {
    if (samples[index].is_helper ? named[index].is_work
                                 : !(samples[index].waits && waits_for_helpers)) {
      ++counts[named[index].stack][named[index].own_address];
    }
  }
  StackTree tree;
  for (const auto& [stack, by_address] : counts) {
    std::map<std::string, std::int64_t> by_line;
    StackTime& time = tree[stack];
    for (const auto& [address, count] : by_address) {
      time.share += static_cast<double>(count) / static_cast<double>(ticks);
      by_line[symbols.line_at(address)] += count;
    }
    time.line =
        std::ranges::max_element(by_line, {}, [](const auto& one) { return one.second; })->first;
  }
  Stacks stacks{.samples = ticks};
  stacks.set_tree(tree);
  return stacks.pruned(kLeastSentShare, Stacks::kMaxNodes);
}

}  // namespace perfgate
