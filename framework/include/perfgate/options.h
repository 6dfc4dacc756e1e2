#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace perfgate {

/// A declared parameter of a case, such as {"batch", 64}. The value is anything that streams.
struct Param {
  template <class Value>
  Param(std::string param_name, const Value& param_value) : name(std::move(param_name)) {
    std::ostringstream text;
    text.imbue(std::locale::classic());
    text << std::boolalpha << param_value;
    value = text.str();
  }

  std::string name;
  std::string value;
};

/// The second argument of EXPECT_NO_REGRESSION. Set fields by name: `{.label = "forward"}`.
/// The command line overrides these, and these override the project's perfgate.json.
// The empty braces spare users -Wmissing-field-initializers.
// NOLINTBEGIN(readability-redundant-member-init)
struct Options {
  /// Tells apart several measurements in one test. Part of the case's identity.
  std::string label{};
  /// Part of the identity: changing one starts a new case instead of failing the old one.
  std::vector<Param> params{};

  /// The slowdown that must be caught; 10 unless the project says otherwise. A confirmed slowdown
  /// of more than half of it fails.
  std::optional<double> threshold_percent{};
  /// The growth in peak memory that fails; 1 unless the project says otherwise.
  std::optional<double> memory_threshold_percent{};
  /// What a step may keep for good, of tensor memory, of the heap and of mappings each. An open
  /// descriptor or a thread counts as 4 KiB of the last. For a cache that the step appends to,
  /// prefer `before_each`.
  std::uint64_t leak_limit_bytes = 0;

  /// LibTorch's intra-op threads. Part of the identity.
  int threads = 1;
  /// On CUDA, start each timed step with a cold L2 cache. Part of the identity.
  bool flush_l2 = false;
  /// Turn it off where LibTorch's own operators are under test: replaying them as the control would
  /// cancel their slowdown. The probes stand in, which are noisier.
  bool replay = true;

  /// How long `record` may take, and the gate before it answers `inconclusive`; 60 by default, and
  /// four times this when strict. Raise it for steps or set-up that take seconds.
  std::optional<double> budget_seconds{};
  /// How long a process may stay silent before it counts as hung; 300 by default.
  std::optional<double> timeout_seconds{};
  /// Why this case's time cannot gate. When set, its times and page faults are only reported, and
  /// memory still gates.
  std::string advisory{};

  /// The step that this one should be compared with, such as a DP layer's torch::nn twin. It is
  /// timed between the case's own steps, and the overhead over it is reported.
  std::function<void()> twin{};
  /// Fails the case when it is confirmed to take more than this many times its twin's time.
  std::optional<double> max_overhead{};

  /// Runs before every call of the step or its twin, and counts in no metric. Use it to put back
  /// what the step changes, such as rows that it sorts or a cache that it appends to.
  std::function<void()> before_each{};
  /// What one step processes, so that reports show items and bytes a second.
  std::optional<double> items{};
  std::optional<double> bytes{};
};
// NOLINTEND(readability-redundant-member-init)

}  // namespace perfgate
