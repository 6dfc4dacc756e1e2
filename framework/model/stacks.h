#pragma once

// Where a step spends its time, by call stack.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "io/rule.h"

namespace perfgate {

enum class FrameKind : std::uint8_t {
  kOwn,      ///< A function of the project's.
  kLibrary,  ///< Where a stack leaves the project's code for good.
  kScope,    ///< A RECORD_USER_SCOPE, or a custom operator.
};
std::string to_text(FrameKind kind);
void from_text(std::string_view text, FrameKind& kind);

struct Frame {
  std::string name{};  ///< Empty for code that has no symbol.
  std::string file{};  ///< The program or library, without its folder.
  FrameKind kind = FrameKind::kOwn;

  auto operator<=>(const Frame&) const = default;
};
/// Such as "fold_case in libtext.so".
std::string describe_frame(const Frame& frame);

/// The time that a stack has without those below it.
struct StackTime {
  double share = 0;    ///< Of the step's time. With threads, they add up to more than one.
  std::string line{};  ///< The busiest of its innermost own function, as "file:line", if known.
};
/// By stack, the outermost frame first. So a stack comes just before those below it.
using StackTree = std::map<std::vector<Frame>, StackTime>;

/// Each stack's share with those below it, for every stack that has any.
std::map<std::vector<Frame>, double> inclusive_shares(const StackTree& tree);

/// A StackTree as it is sent and stored.
struct Stacks {
  /// It is called from the latest node that is one less deep.
  struct Node : Frame, StackTime {
    std::int64_t depth = 0;

    static void fields(auto& self, auto& field) {
      field("depth", self.depth, Rule::kNonNegative);
      field.sparse("name", self.name);
      field.sparse("file", self.file);
      field.sparse("kind", self.kind);
      field.sparse("share", self.share, Rule::kNonNegative);
      field.sparse("line", self.line);
    }
  };
  static constexpr std::int64_t kMaxDepth = 256;
  static constexpr std::size_t kMaxNodes = 2000;

  std::int64_t samples = 0;
  double call_ns = 0;      ///< The mean, while they were taken.
  double least_share = 0;  ///< Smaller stacks have been given to their callers.
  std::vector<Node> nodes{};

  [[nodiscard]] StackTree tree() const;
  void set_tree(const StackTree& tree);
  /// Raises `least_share` to `share`, and further until at most `most_nodes` are left.
  [[nodiscard]] Stacks pruned(double share, std::size_t most_nodes = SIZE_MAX) const;
  /// Short, and without lines. A scope's name may hold data, so only its hidden_name() is kept.
  [[nodiscard]] Stacks for_baseline() const;

  void validate() const;
  static void fields(auto& self, auto& field) {
    field("samples", self.samples, Rule::kNonNegative);
    field("call_ns", self.call_ns, Rule::kNonNegative);
    field("least_share", self.least_share, Rule::kNonNegative);
    field("nodes", self.nodes);
  }
};

/// Enough to tell a step's few scopes apart, and too little to give a text away.
std::string hidden_name(std::string_view scope);

/// A box of the differential flame graph. Its times include those of the deeper boxes after it.
struct FlameBox {
  std::int64_t depth = 0;
  std::string name{};
  double baseline = 0;
  double current = 0;

  bool operator==(const FlameBox&) const = default;
  static void fields(auto& self, auto& field) {
    field("depth", self.depth, Rule::kNonNegative);
    field("name", self.name);
    field("baseline", self.baseline, Rule::kNonNegative);
    field("current", self.current, Rule::kNonNegative);
  }
};

}  // namespace perfgate
