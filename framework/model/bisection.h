#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/result.h"

namespace perfgate {

/// What `perfgate bisect` found.
struct Bisection {
  static constexpr std::int64_t kSchemaVersion = 1;
  static constexpr const char* kOneCommit = "commit";
  static constexpr const char* kSpread = "spread";
  static constexpr const char* kNoChange = "no-change";

  /// A commit that was measured, and its metric beside the good commit's.
  struct Level {
    std::string commit{};
    std::string subject{};
    double current = 0;
    std::optional<double> ratio{};

    bool operator==(const Level&) const = default;
    static void fields(auto& self, auto& field) {
      field("commit", self.commit);
      field("subject", self.subject);
      field("current", self.current);
      field("ratio", self.ratio);
    }
  };

  std::string outcome = kNoChange;
  std::string good{};
  std::string bad{};
  std::string name{};  ///< Of the case.
  std::string commit{};
  std::string subject{};
  std::string merge{};  ///< That brought the commit in.
  /// Those just before the commit that could not be measured, and so may be to blame instead.
  std::vector<std::string> untested{};
  Metric change{};  ///< At the commit, or over the whole range if it is spread.
  std::vector<std::string> cause{};
  std::vector<std::string> notes{};
  std::vector<Level> levels{};
  std::vector<std::string> other_cases{};  ///< They have regressed too.
  std::int64_t schema_version = kSchemaVersion;

  static void fields(auto& self, auto& field) {
    field("schema_version", self.schema_version);
    field("outcome", self.outcome);
    field("good", self.good);
    field("bad", self.bad);
    field.sparse("case", self.name);
    field.sparse("commit", self.commit);
    field.sparse("subject", self.subject);
    field.sparse("merge", self.merge);
    field.sparse("untested", self.untested);
    field.sparse("metric", self.change.name);
    field("unit", self.change.unit);
    field("baseline", self.change.baseline);
    field.sparse("current", self.change.current);
    field("ratio", self.change.ratio);
    field.sparse("cause", self.cause);
    field.sparse("notes", self.notes);
    field.sparse("levels", self.levels);
    field.sparse("other_cases", self.other_cases);
  }
};

}  // namespace perfgate
