#include "model/case_info.h"

#include <cmath>
#include <vector>

#include "io/error.h"
#include "io/text.h"

namespace perfgate {
namespace {

void require_at_least(const char* name, std::optional<double> value, double least,
                      const char* hint = "") {
  if (value && (!std::isfinite(*value) || *value < least)) {
    throw Error(
        fmt::format("Options::{} is {:g}, but must be {:g} or more{}", name, *value, least, hint));
  }
}

}  // namespace

std::string case_name(const CaseId& id) {
  std::string name = id.test;
  if (!id.label.empty()) {
    name += " [" + id.label + "]";
  }
  std::vector<std::string> params;
  params.reserve(id.params.size());
  for (const auto& [key, value] : id.params) {
    params.push_back(fmt::format("{}={}", key, value));
  }
  return params.empty() ? name : name + " (" + join(params, ", ") + ")";
}

void CaseInfo::check_options() const {
  require_at_least("threshold_percent", limits.threshold_percent, 1, "; write 5 for 5%");
  require_at_least("memory_threshold_percent", limits.memory_threshold_percent, 0);
  require_at_least("threads", static_cast<double>(threads), 1);
  require_at_least("budget_seconds", budget_seconds, 0.001);
  require_at_least("timeout_seconds", timeout_seconds, 0.001);
  require_at_least("max_overhead", limits.max_overhead, 0.001);
  require_at_least("items", items, 0);
  require_at_least("bytes", bytes, 0);
  if (limits.max_overhead && !has_twin) {
    throw Error("Options::max_overhead needs Options::twin");
  }
}

}  // namespace perfgate
