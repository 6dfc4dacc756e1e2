#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "io/rule.h"
#include "model/trace.h"

namespace perfgate {

/// What one step asks of the device. Views count for nothing.
struct Work {
  std::int64_t operators = 0;
  std::int64_t flops = 0;  ///< Exact for products; one per element for everything else.
  std::int64_t bytes = 0;  ///< Each operator reads its inputs and writes its outputs once.

  bool operator==(const Work&) const = default;
  static void fields(auto& self, auto& field) {
    field("operators", self.operators, Rule::kNonNegative);
    field("flops", self.flops, Rule::kNonNegative);
    field("bytes", self.bytes, Rule::kNonNegative);
  }
};

Work count_work(const Trace& trace);
/// Without the operators of helper threads.
Work count_own_work(const Trace& trace);

struct Tally {
  std::int64_t count = 0;
  double cost_each = 0;  ///< FLOPs plus bytes: only good for ranking.

  bool operator==(const Tally&) const = default;
  static void fields(auto& self, auto& field) {
    field("count", self.count, Rule::kNonNegative);
    field("cost", self.cost_each, Rule::kNonNegative);
  }
};

/// The step's operators by description, such as "aten::clone [64, 512]", without views.
std::map<std::string, Tally> tally_operators(const Trace& trace);

}  // namespace perfgate
