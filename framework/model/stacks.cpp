#include "model/stacks.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "io/error.h"
#include "io/names.h"
#include "io/text.h"

namespace perfgate {
namespace {

constexpr std::array<std::string_view, 3> kFrameKindNames{"own", "library", "scope"};
constexpr double kLeastStoredShare = 0.005;
constexpr std::size_t kMostStoredNodes = 80;

}  // namespace

std::string to_text(FrameKind kind) { return name_of(kind, kFrameKindNames); }
void from_text(std::string_view text, FrameKind& kind) { read_name(text, kFrameKindNames, kind); }

std::string describe_frame(const Frame& frame) {
  if (frame.kind == FrameKind::kScope) {
    return "the scope " + frame.name;
  }
  if (frame.name.empty()) {
    return frame.file.empty() ? "generated code" : "unnamed code in " + frame.file;
  }
  return frame.name + " in " + frame.file;
}

std::string hidden_name(std::string_view scope) { return "#" + stable_hash(scope).substr(12); }

std::map<std::vector<Frame>, double> inclusive_shares(const StackTree& tree) {
  std::map<std::vector<Frame>, double> shares;
  for (const auto& [whole, time] : tree) {
    for (std::vector<Frame> stack = whole; !stack.empty(); stack.pop_back()) {
      shares[stack] += time.share;
    }
  }
  return shares;
}

StackTree Stacks::tree() const {
  StackTree tree;
  std::vector<Frame> stack;
  for (const Node& node : nodes) {
    stack.resize(node.depth);
    stack.push_back(static_cast<const Frame&>(node));
    tree[stack] = {tree[stack].share + node.share, node.line};
  }
  return tree;
}

void Stacks::set_tree(const StackTree& tree) {
  nodes.clear();
  for (const auto& [stack, share] : inclusive_shares(tree)) {
    const auto own = tree.find(stack);
    nodes.push_back(
        {stack.back(), own == tree.end() ? StackTime{} : own->second, std::ssize(stack) - 1});
  }
}

Stacks Stacks::pruned(double share, std::size_t most_nodes) const {
  const StackTree whole = tree();
  const auto inclusive = inclusive_shares(whole);
  Stacks result = *this;
  result.least_share = std::max(share, least_share);
  while (std::cmp_greater(
      std::ranges::count_if(inclusive,
                            [&](const auto& entry) { return entry.second >= result.least_share; }),
      most_nodes)) {
    result.least_share *= 1.5;
  }
  StackTree kept;
  for (const auto& [from, time] : whole) {
    std::vector<Frame> stack = from;
    while (!stack.empty() && inclusive.at(stack) < result.least_share) {
      stack.pop_back();
    }
    StackTime& into = kept[stack];
    into.share += time.share;
    if (into.line.empty() && (stack == from || from[stack.size()].kind == FrameKind::kLibrary)) {
      into.line = time.line;
    }
  }
  result.set_tree(kept);
  return result;
}

Stacks Stacks::for_baseline() const {
  Stacks stored = pruned(kLeastStoredShare, kMostStoredNodes);
  stored.call_ns = std::round(call_ns);
  for (Node& node : stored.nodes) {
    node.name = node.kind == FrameKind::kScope ? hidden_name(node.name) : node.name;
    node.share = std::round(node.share * 1e4) / 1e4;
    node.line.clear();
  }
  return stored;
}

void Stacks::validate() const {
  constexpr double kMaxShare = 1e5;
  if (nodes.size() > kMaxNodes) {
    throw Error(fmt::format("it has more than the limit of {} nodes", kMaxNodes));
  }
  std::int64_t deepest = 0;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    if (nodes[index].depth > deepest) {
      throw Error(fmt::format("nodes[{}] has the depth {}, where at most {} can follow", index,
                              nodes[index].depth, deepest));
    }
    if (nodes[index].share > kMaxShare) {
      throw Error(fmt::format("nodes[{}] has a share over the limit of {}", index, kMaxShare));
    }
    deepest = std::min(nodes[index].depth + 1, kMaxDepth);
  }
}

}  // namespace perfgate
