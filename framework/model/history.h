#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/metrics.h"

namespace perfgate {

struct HistoryRun {
  std::string commit{};
  std::string subject{};
  std::string started{};

  static void fields(auto& self, auto& field) {
    field("commit", self.commit);
    field("subject", self.subject);
    field("started", self.started);
  }
};

/// One metric of one case.
struct Series {
  std::string metric{};
  /// By run, and NaN where it has none. Times are all on the scale of the latest baseline.
  std::vector<double> values{};
  std::vector<std::size_t> new_baselines{};  ///< The runs that were the first against one.
};

/// From this run on, the case's baseline had this reason.
struct Accepted {
  std::int64_t run = 0;
  std::string reason{};

  static void fields(auto& self, auto& field) {
    field("run", self.run);
    field("reason", self.reason);
  }
};

struct CaseHistory {
  std::string environment{};
  std::string binary{};
  std::string test{};
  std::string name{};
  std::vector<Series> series{};
  std::vector<Accepted> accepted{};
};

struct History {
  std::vector<HistoryRun> runs{};  ///< In the order of their commits.
  std::vector<CaseHistory> cases{};
};

struct HistoryChange {
  std::string name{};
  std::string metric{};
  std::string environment{};
  std::string binary{};
  std::string kind{};  ///< "step" or "drift".
  /// The last run before it, and the first that has all of it.
  std::int64_t from_run = 0;
  std::int64_t run = 0;
  std::string from_commit{};
  std::string commit{};
  std::string subject{};
  double baseline = 0;
  double current = 0;
  double ratio = 1;
  std::string reason{};
  std::string bisect{};  ///< Empty if the code did not change.

  static void fields(auto& self, auto& field) {
    field("case", self.name);
    field("metric", self.metric);
    field("commit", self.commit);
    field("ratio", self.ratio);
    field("kind", self.kind);
    field("subject", self.subject);
    field("from_commit", self.from_commit);
    field("environment", self.environment);
    field("binary", self.binary);
    field("from_run", self.from_run);
    field("run", self.run);
    field("baseline", self.baseline);
    field("current", self.current);
    field.sparse("reason", self.reason);
    field.sparse("bisect", self.bisect);
  }
};

}  // namespace perfgate
