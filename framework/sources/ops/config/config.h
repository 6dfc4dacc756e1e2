#pragma once

// A PARAM config becomes a list of cases.

#include <perfgate/ops_spec.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/json_reader.h"

namespace perfgate::ops {

inline constexpr std::size_t kMaxCases = 100'000;
/// Of memory, for the arguments of all cases once the macros are expanded.
inline constexpr double kMaxExpandedBytes = 1 << 30;
inline constexpr std::int64_t kMaxCalls = 10'000'000;  ///< Of a case's warm-up, or its measurement.
inline constexpr const char* kDefaultGenerator = "PyTorch:DefaultDataGenerator";

/// One combination of a "build" or an "input", and its place in the file.
struct Variant {
  std::optional<Spec> spec;  ///< Absent where the config has no build.
  std::string id;
  JsonNode node;
};

/// One call of a "sequence".
struct Step {
  std::string op;
  Spec build;
  Spec input;
  JsonNode node;
};

/// One key of a config.
struct Entry {
  std::string name;
  std::string build_generator;
  std::string input_generator;
  std::vector<Step> sequence;  ///< Empty for a single operator.
  JsonNode node;
};

struct Case {
  std::shared_ptr<const Entry> entry;
  std::string id;  ///< "config|build|input".
  std::shared_ptr<const Variant> build;
  std::shared_ptr<const Variant> input;
  std::string skip_reason;

  /// The id with the operator in front.
  [[nodiscard]] std::string run_id() const { return entry->name + "|" + id; }
};

/// The names that a program adds to the built-in ones.
struct Vocabulary {
  std::map<std::string, Iterator> iterators;
  std::vector<std::string> generators;
  /// Why this build lacks an operator; empty if it does not. Such an entry is not read further.
  std::function<std::string(const std::string&)> why_absent;
};

/// Whether it is what PARAM hands to a profiler's child: one operator, as "op_name" and "op_info".
bool is_batch_form(const JsonNode& config);

/// Throws an Error with the JSON path if the config is bad, empty or past a limit.
std::vector<Case> read_cases(const JsonNode& config, const Vocabulary& vocabulary);

/// Throws an Error, with the JSON path, if the case's tensors on the host need more than this.
void check_memory(const Case& one, bool runs_on_host, std::int64_t available_bytes);

/// The indices from the case `resume_id` up to but not including `stop_id`. An empty id leaves
/// that end open. Throws an Error if an id matches no case, or if no case is left.
std::vector<std::size_t> select_cases(const std::vector<Case>& cases, const std::string& resume_id,
                                      const std::string& stop_id);

}  // namespace perfgate::ops
