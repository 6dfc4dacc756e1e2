#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "io/files.h"
#include "store/results_file.h"

namespace perfgate {

/// The comparisons of a bisection that is under way, so that one which was killed goes on from
/// there.
class BisectLog {
 public:
  using Cases = std::vector<CaseResult>;

  /// `question` is all that decides which comparisons are made.
  BisectLog(const std::filesystem::path& cache_folder, const std::string& question);

  /// The next of the earlier comparisons, if it is of these commits. Otherwise makes and keeps one.
  Cases recall_or(const std::string& base, const std::string& commit,
                  const std::function<Cases()>& compare);
  [[nodiscard]] std::size_t size() const { return file_.comparisons.size(); }
  /// The same question is then measured afresh.
  void discard() const;

 private:
  struct Entry {
    std::string base{};
    std::string commit{};
    std::vector<StoredCase> cases{};

    static void fields(auto& self, auto& field) {
      field("base", self.base);
      field("commit", self.commit);
      field("cases", self.cases);
    }
  };
  struct File {
    static constexpr std::int64_t kSchemaVersion = 2;

    std::int64_t schema_version = kSchemaVersion;
    std::vector<Entry> comparisons{};

    static void fields(auto& self, auto& field) {
      field("schema_version", self.schema_version);
      field("comparisons", self.comparisons);
    }
  };

  std::filesystem::path path_;
  File file_;
  std::size_t next_ = 0;
};

}  // namespace perfgate
