#include "store/snapshot.h"

#include <algorithm>

#include "io/error.h"
#include "io/files.h"
#include "store/store.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

Snapshot read_all(const fs::path& folder, bool tolerant) {
  Snapshot snapshot;
  snapshot.project = read_project(folder);
  snapshot.reasons = read_reasons(folder, tolerant);
  for (const fs::path& file : committed_files(folder)) {
    const std::string key = file.parent_path().filename();
    snapshot.keys.insert(key);
    try {
      require_inside(folder, file);
      Baseline baseline = read_baseline(file);
      snapshot.cases[file.filename()][key] = std::move(baseline);
    } catch (const Error&) {
      if (!tolerant) {
        throw;
      }
      snapshot.unreadable.insert(file.filename());
    }
  }
  return snapshot;
}

}  // namespace

const Snapshot::Classes& Snapshot::classes_of(const std::string& file) const {
  static const Classes kNone;
  const auto found = cases.find(file);
  return found == cases.end() ? kNone : found->second;
}

const Baseline* Snapshot::find(const std::string& file, const std::string& key) const {
  const Classes& classes = classes_of(file);
  const auto found = classes.find(key);
  return found == classes.end() ? nullptr : &found->second;
}

Snapshot read_snapshot(const fs::path& folder) { return read_all(folder, false); }

Snapshot read_base_snapshot(const fs::path& folder) {
  if (!fs::is_directory(folder)) {
    throw Error(folder.string() +
                ": no such folder; if the base has no baselines, give an empty one");
  }
  return read_all(folder, true);
}

bool is_placeholder(const std::string& reason) {
  return reason == "why this is acceptable" || reason == kPatchPlaceholder;
}

bool is_real_reason(const std::string& reason) {
  return reason.find_first_not_of(" \t\r\n") != std::string::npos && !is_placeholder(reason);
}

bool has_new_reason(const Snapshot& base, const Baseline& baseline) {
  const std::string& reason = baseline.reason;
  const std::string file = baseline_file_name(baseline.id);
  return is_real_reason(reason) &&
         std::ranges::none_of(base.classes_of(file),
                              [&](const auto& entry) { return entry.second.reason == reason; });
}

}  // namespace perfgate
