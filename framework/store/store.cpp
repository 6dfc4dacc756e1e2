#include "store/store.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <functional>
#include <set>
#include <tuple>

#include "io/error.h"
#include "io/files.h"
#include "io/text.h"
#include "store/reasons.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxStemLength = 160;

/// GoogleTest's own names map one to one; any other gets a hash.
std::string test_stem(const std::string& test) {
  std::string stem = test.substr(0, kMaxStemLength);
  bool exact = stem.size() == test.size() && !stem.empty() && !stem.starts_with('.');
  for (char& letter : stem) {
    const auto code = static_cast<unsigned char>(letter);
    if (letter == '/') {
      letter = '-';
    } else if (code >= 128 || (std::isalnum(code) == 0 && letter != '_' && letter != '.')) {
      letter = '_';
      exact = false;
    }
  }
  return exact ? stem : fmt::format("_{}={}", stem, stable_hash(test).substr(8));
}

std::vector<std::string> baselines_among(std::vector<std::string> names) {
  std::erase_if(names, [](const std::string& name) {
    return !name.ends_with(".json") || name.starts_with('.');
  });
  return names;
}

std::int64_t count_distinct(const std::vector<std::string>& one,
                            const std::vector<std::string>& other) {
  const auto& [few, many] = one.size() < other.size() ? std::tie(one, other) : std::tie(other, one);
  const std::set<std::string_view> known(few.begin(), few.end());
  return std::ssize(few) +
         std::ranges::count_if(many, [&](std::string_view name) { return !known.contains(name); });
}

std::vector<int> version_numbers(const std::string& version) {
  std::vector<int> numbers;
  for (const std::string_view part : split(version, '.')) {
    numbers.push_back(parse_number<int>(part).value_or(0));
  }
  return numbers;
}

/// The candidate with the greatest `rank`, among those that apply at `level` or more.
BaselinePtr best_of(const std::vector<BaselinePtr>& candidates, const Environment& here,
                    Scope level, const auto& rank) {
  BaselinePtr best;
  for (const BaselinePtr& candidate : candidates) {
    if (scope_between(candidate->environment, here) >= level &&
        (!best || rank(*candidate) > rank(*best))) {
      best = candidate;
    }
  }
  return best;
}

}  // namespace

std::vector<fs::path> committed_files(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const std::string& key : list_folder(folder)) {
    if (key != "local" && key != kReasonsFolder && fs::is_directory(folder / key)) {
      require_inside(folder, folder / key);
      for (const std::string& name : baselines_among(list_folder(folder / key))) {
        files.push_back(folder / key / name);
      }
    }
  }
  return files;
}

std::string baseline_file_name(const CaseId& id) {
  std::string identity = fmt::format("{}:{}", id.label.size(), id.label);
  for (const auto& [name, value] : id.params) {
    identity += fmt::format("{}:{}{}:{}", name.size(), name, value.size(), value);
  }
  const bool plain = id.label.empty() && id.params.empty();
  return test_stem(id.test) + (plain ? "" : "+" + stable_hash(identity).substr(8)) + ".json";
}

Store::Store(fs::path folder, Environment environment)
    : folder_(std::move(folder)),
      environment_(std::move(environment)),
      key_(environment_key(environment_)),
      project_(read_project(folder_)),
      committed_(baselines_among(list_unsorted(own_folder(false)))),
      local_(baselines_among(list_unsorted(own_folder(true)))),
      suite_size_(count_distinct(committed_, local_)) {}

fs::path Store::own_folder(bool local) const {
  fs::path own = (local ? folder_ / "local" : folder_) / key_;
  require_inside(folder_, own);
  return own;
}

BaselinePtr Store::load(const fs::path& path, bool local) const {
  require_inside(folder_, path);
  auto stored = std::make_shared<StoredBaseline>(StoredBaseline{read_baseline(path), path, local});
  if (baseline_file_name(stored->id) != path.filename()) {
    throw Error(fmt::format("{}: at $.case: this is the baseline of {}, which belongs in {}",
                            path.string(), one_line(case_name(stored->id)),
                            baseline_file_name(stored->id)));
  }
  return stored;
}

Baselines Store::find(const CaseId& id) const {
  std::vector<BaselinePtr> candidates;
  for (const bool local : {false, true}) {
    const fs::path keys = own_folder(local).parent_path();
    for (const std::string& key : list_folder(keys)) {
      const fs::path file = keys / key / baseline_file_name(id);
      // A broken link is an error, and no missing baseline.
      if (key.starts_with(environment_.device + "-") && fs::exists(fs::symlink_status(file))) {
        candidates.push_back(load(file, local));
      }
    }
  }
  const Environment& here = environment_;
  std::erase_if(candidates, [&](const BaselinePtr& candidate) {
    return !is_same_kind_of_device(candidate->environment, here);
  });
  // Committed counts outrank local ones, which may have been recorded from regressed code. A
  // local baseline with a reason stands with the committed ones, until a newer one is committed.
  const auto authority = [&](const StoredBaseline& stored) {
    const bool own = stored.environment == here;
    const bool reviewed = !stored.local || (own && !stored.reason.empty());
    return std::tuple(own && !stored.local, reviewed, own && !reviewed, stored.recorded);
  };
  const auto nearness = [&](const StoredBaseline& stored) {
    const Environment& there = stored.environment;
    auto version = version_numbers(there.torch);
    const bool earlier = version <= version_numbers(here.torch);
    if (!earlier) {  // Among later versions, the lowest is the nearest.
      std::ranges::transform(version, version.begin(), std::bit_not{});
    }
    return std::tuple(there.cpu == here.cpu && there.gpu == here.gpu, there.kernels == here.kernels,
                      there.build_type == here.build_type, earlier, version, authority(stored));
  };
  Baselines found;
  found.time = best_of(candidates, here, Scope::kTime, authority);
  found.memory = best_of(candidates, here, Scope::kMemory, authority);
  found.work = best_of(candidates, here, Scope::kCounts, authority);
  found.nearest = best_of(candidates, here, Scope::kNothing, nearness);
  return found;
}

std::vector<std::string> Store::files_of(const std::string& test, bool local) const {
  const std::vector<std::string>& names = local ? local_ : committed_;
  const std::string stem = test_stem(test);
  std::vector<std::string> files;
  for (const std::string_view name : names) {
    // A plus starts the hash of a label and parameters.
    if (name.starts_with(stem) &&
        (name.substr(stem.size()).starts_with('+') || name.substr(stem.size()) == ".json")) {
      files.emplace_back(name);
    }
  }
  std::ranges::sort(files);
  return files;
}

bool Store::has_test(const std::string& test) const {
  return !files_of(test, false).empty() || !files_of(test, true).empty();
}

bool Store::has_whole_test(const std::string& test) const {
  try {
    const std::vector<BaselinePtr> stored = load_others(test, {});
    return !stored.empty() && std::ranges::all_of(stored, [&](const BaselinePtr& baseline) {
      return baseline->cases_in_test <= std::ssize(stored);
    });
  } catch (const Error&) {
    return false;  // Running the test reports it, with the case's name.
  }
}

std::vector<BaselinePtr> Store::load_others(const std::string& test,
                                            const std::vector<CaseId>& known) const {
  const bool local = files_of(test, false).empty();
  std::vector<std::string> files = files_of(test, local);
  for (const CaseId& id : known) {
    std::erase(files, baseline_file_name(id));
  }
  std::vector<BaselinePtr> baselines;
  baselines.reserve(files.size());
  for (const std::string& name : files) {
    baselines.push_back(load(own_folder(local) / name, local));
  }
  return baselines;
}

std::vector<BaselinePtr> Store::load_all(bool local) const {
  const fs::path own = own_folder(local);
  std::vector<BaselinePtr> baselines;
  for (const std::string& name : baselines_among(list_folder(own))) {
    baselines.push_back(load(own / name, local));
  }
  return baselines;
}

void Store::require_writable(bool local) const {
  fs::path nearest = fs::absolute(own_folder(local));
  while (!fs::exists(nearest)) {
    nearest = nearest.parent_path();
  }
  if (access(nearest.c_str(), W_OK) != 0) {
    throw_errno(nearest.string() + ": cannot write");
  }
}

void Store::remove_drafts(bool local) const {
  if (const fs::path own = own_folder(local); fs::exists(own)) {
    const Descriptor lock = lock_path(own);
    remove_drafts_in(own);
  }
}

fs::path Store::save(const Baseline& baseline, bool local) const {
  if (const fs::path ignore = folder_ / "local" / ".gitignore"; local && !fs::exists(ignore)) {
    require_inside(folder_, ignore);
    write_file_atomically(ignore, "*\n");
  }
  const fs::path own = own_folder(local);
  fs::path path = own / baseline_file_name(baseline.id);
  require_inside(folder_, path);
  std::error_code error;
  if (fs::create_directories(own, error); error) {
    throw Error(fmt::format("{}: cannot write: {}", path.string(), error.message()));
  }
  const Descriptor lock = lock_path(own);  // Another recorder must not take the draft for stale.
  write_baseline(path, baseline);
  return path;
}

}  // namespace perfgate
