#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "io/rule.h"

namespace perfgate {

/// What makes two measurements the same case.
struct CaseId {
  std::string test;
  std::string label;
  std::map<std::string, std::string> params;

  bool operator==(const CaseId&) const = default;
  static void fields(auto& self, auto& field) {
    field("test", self.test);
    field.sparse("label", self.label);
    field.sparse("params", self.params);
  }
};

/// For people: "Suite.Test", "Suite.Test [label]" or "Suite.Test [label] (batch=64)".
std::string case_name(const CaseId& id);

/// The limits in a case's own Options. They are stored so that a review can see them loosened; the
/// gate takes them from the code.
struct CaseLimits {
  std::optional<double> threshold_percent{};
  std::optional<double> memory_threshold_percent{};
  std::int64_t leak_limit_bytes = 0;
  std::optional<double> max_overhead{};

  bool operator==(const CaseLimits&) const = default;
  static void fields(auto& self, auto& field) {
    field("threshold_percent", self.threshold_percent, Rule::kPositive);
    field("memory_threshold_percent", self.memory_threshold_percent, Rule::kNonNegative);
    field.sparse("leak_limit_bytes", self.leak_limit_bytes);
    field("max_overhead", self.max_overhead, Rule::kPositive);
  }
};

/// A case and its perfgate::Options, as the orchestrator knows them.
struct CaseInfo {
  CaseId id;
  CaseLimits limits;
  std::int64_t threads = 1;
  bool replay = true;
  std::optional<double> budget_seconds;
  std::optional<double> timeout_seconds;
  std::string advisory;
  bool has_twin = false;
  std::optional<double> items{};
  std::optional<double> bytes{};

  /// Throws an Error that names the option at fault.
  void check_options() const;

  static void fields(auto& self, auto& field) {
    field("id", self.id);
    field("limits", self.limits);
    field("threads", self.threads);
    field("replay", self.replay);
    field("budget_seconds", self.budget_seconds);
    field("timeout_seconds", self.timeout_seconds);
    field("advisory", self.advisory);
    field("has_twin", self.has_twin);
    field("items", self.items);
    field("bytes", self.bytes);
  }
};

}  // namespace perfgate
