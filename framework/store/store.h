#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "model/reference.h"
#include "store/baseline_file.h"

namespace perfgate {

/// A baseline folder, seen from one environment:
///
///   <folder>/perfgate.json
///   <folder>/<environment key>/<case>.json
///   <folder>/local/<environment key>/<case>.json    ignored by git
///
/// Its contents may come from a stranger, so no link is followed out of it.
class Store {
 public:
  Store(std::filesystem::path folder, Environment environment);

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] const Project& project() const { return project_; }
  [[nodiscard]] const Environment& environment() const { return environment_; }
  /// Whether the project commits baselines for this environment.
  [[nodiscard]] bool commits() const { return project_.commits(key_); }

  /// Throws an Error if one of the case's files is unreadable.
  [[nodiscard]] Baselines find(const CaseId& id) const;
  /// These four know the cases that were stored for this environment when the store was opened.
  [[nodiscard]] std::int64_t suite_size() const { return suite_size_; }
  [[nodiscard]] bool has_test(const std::string& test) const;
  /// Whether each case that the test had, when it was last recorded, has a readable baseline.
  [[nodiscard]] bool has_whole_test(const std::string& test) const;
  /// A test's baselines apart from `known`: the committed ones, or if it has none, the local ones.
  [[nodiscard]] std::vector<BaselinePtr> load_others(const std::string& test,
                                                     const std::vector<CaseId>& known) const;
  /// This environment's baselines.
  [[nodiscard]] std::vector<BaselinePtr> load_all(bool local) const;

  /// Throws an Error if save() is sure to fail. Changes nothing.
  void require_writable(bool local) const;
  /// Clears up after a process that was killed while saving.
  void remove_drafts(bool local) const;
  /// Returns the path written.
  [[nodiscard]] std::filesystem::path save(const Baseline& baseline, bool local) const;

 private:
  [[nodiscard]] std::filesystem::path own_folder(bool local) const;
  [[nodiscard]] BaselinePtr load(const std::filesystem::path& path, bool local) const;
  [[nodiscard]] std::vector<std::string> files_of(const std::string& test, bool local) const;

  std::filesystem::path folder_;
  Environment environment_;
  std::string key_;
  Project project_;
  /// File names, unsorted: under ctest, each test opens the whole store for its own few.
  std::vector<std::string> committed_;
  std::vector<std::string> local_;
  std::int64_t suite_size_ = 0;
};

/// The files of the committed baselines, in every environment. A missing folder has none.
std::vector<std::filesystem::path> committed_files(const std::filesystem::path& folder);

/// Safe on any file system, whatever the label and parameters hold.
std::string baseline_file_name(const CaseId& id);

}  // namespace perfgate
