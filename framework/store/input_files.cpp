#include "store/input_files.h"

#include <algorithm>
#include <set>

#include "io/error.h"
#include "io/text.h"
#include "store/build_copy.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

/// A data set must not swell a baseline.
constexpr std::size_t kMostListedInputs = 100;
constexpr std::uintmax_t kSmallFileBytes = 4096;

/// A link to the file itself is not followed, since it may be what changes.
fs::path plain_path(const fs::path& file) {
  std::error_code unreadable;
  return fs::weakly_canonical(file.parent_path(), unreadable) / file.filename();
}

/// A test may spell one file's path in several ways.
std::vector<ReadFile> each_once(std::vector<ReadFile> files) {
  std::set<fs::path> seen;
  std::erase_if(files,
                [&](const ReadFile& file) { return !seen.insert(plain_path(file.path)).second; });
  return files;
}

std::string hash_together(const std::vector<ReadFile>& files) {
  return files.empty() ? "" : stable_hash(join(list_contents(files).others, ""));
}

}  // namespace

fs::path find_project(const fs::path& baselines) {
  std::error_code unreadable;
  const fs::path above =
      baselines.empty() ? fs::current_path()
                        : plain_path(fs::absolute(baselines / "file")).parent_path().parent_path();
  for (fs::path folder = above; folder.has_relative_path(); folder = folder.parent_path()) {
    if (fs::exists(folder / ".git", unreadable)) {
      return folder;
    }
  }
  return above.has_relative_path() ? above : fs::path();
}

fs::path place_in(const fs::path& project, const fs::path& file) {
  const fs::path place = plain_path(file).lexically_relative(project);
  return place.empty() || *place.begin() == ".." ? fs::path() : place;
}

std::vector<ReadFile> hash_inputs(const std::vector<std::string>& paths) {
  std::vector<ReadFile> files;
  for (const std::string& path : paths) {
    try {
      const std::string hash = hash_once(path);
      std::error_code gone;
      files.push_back({path, fs::file_size(path, gone) < kSmallFileBytes ? hash.substr(12) : hash});
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): then the test has not read it.
    }
  }
  return files;
}

Inputs describe_inputs(const std::vector<ReadFile>& files, const fs::path& project) {
  Inputs inputs;
  std::vector<ReadFile> rest;
  for (const ReadFile& file : each_once(files)) {
    if (inputs.files.size() + inputs.others.size() == kMostListedInputs) {
      rest.push_back(file);
    } else if (const fs::path place = place_in(project, file.path); !place.empty()) {
      inputs.files[place] = file.hash;
    } else {
      inputs.others.push_back(file.hash);
    }
  }
  std::ranges::sort(inputs.others);
  inputs.rest = hash_together(rest);
  return inputs;
}

Inputs list_contents(const std::vector<ReadFile>& files) {
  Inputs inputs;
  std::ranges::transform(each_once(files), std::back_inserter(inputs.others), &ReadFile::hash);
  std::ranges::sort(inputs.others);
  return inputs;
}

bool lacks_some(const Inputs& known, const std::vector<ReadFile>& files) {
  return each_once(files).size() <
         known.files.size() + known.others.size() + (known.rest.empty() ? 0 : 1);
}

std::vector<ReadFile> find_changed(const Inputs& known, const std::vector<ReadFile>& files,
                                   const fs::path& project) {
  std::vector<ReadFile> changed;
  std::vector<ReadFile> unplaced;
  std::map<std::string, std::string> unread = known.files;
  for (const ReadFile& file : each_once(files)) {
    const auto stored = known.files.find(place_in(project, file.path));
    if (stored == known.files.end()) {
      unplaced.push_back(file);
    } else if (unread.erase(stored->first) > 0 && stored->second != file.hash) {
      changed.push_back(file);
    }
  }
  // Each stands for one file, so that a file does not pass by taking another's contents.
  std::multiset<std::string> spare(known.others.begin(), known.others.end());
  for (const auto& [place, hash] : unread) {
    spare.insert(hash);
  }
  std::erase_if(unplaced, [&](const ReadFile& file) { return !spare.extract(file.hash).empty(); });
  if (hash_together(unplaced) != known.rest) {
    std::ranges::move(unplaced, std::back_inserter(changed));
  }
  return changed;
}

}  // namespace perfgate
