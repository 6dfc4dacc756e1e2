#pragma once

#include <string>
#include <vector>

#include "libtorch/contents.h"
#include "sources/traces/node.h"

namespace perfgate::replay {

/// A traced call, fitted to an operator of this LibTorch. Its operands point into `values`, so it
/// is moved and never copied.
struct BoundNode : TypedCall {
  const Node* node = nullptr;
  const Overload* overload = nullptr;
  std::vector<TracedValue> values{};  ///< One for each parameter, of a kind that it takes.
};

/// The operator's name with the overload that the trace gives it.
std::string traced_name(const Node& node);

/// Where the schema has changed since the trace was made, arguments are matched by name, new ones
/// take their defaults, and one that is gone must be None. Throws an Error that says why the node
/// cannot be replayed.
BoundNode bind_node(const Node& node);

}  // namespace perfgate::replay
