#include "store/build_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "io/codec.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

constexpr const char* kManifestFile = "build.json";

/// Fails also if the folder was removed or replaced during the wait.
Descriptor lock_build(const fs::path& entry, int operation) {
  Descriptor lock(open(entry.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock && errno != ENOENT) {
    throw_errno(entry.string() + ": cannot read");
  }
  if (!lock || TEMP_FAILURE_RETRY(flock(lock.get(), operation)) != 0) {
    if (lock && errno != EWOULDBLOCK) {
      throw_errno(entry.string() + ": cannot lock");
    }
    return Descriptor();
  }
  struct stat held{};
  struct stat named{};
  const bool same = fstat(lock.get(), &held) == 0 && stat(entry.c_str(), &named) == 0 &&
                    held.st_ino == named.st_ino;
  return same ? std::move(lock) : Descriptor();
}

/// False if a job is using it.
bool remove_build(const fs::path& entry) {
  const Descriptor lock = lock_build(entry, LOCK_EX | LOCK_NB);
  if (lock) {
    fs::remove(entry / kManifestFile);
    fs::remove_all(entry);
  }
  return static_cast<bool>(lock);
}

BuildManifest read_manifest(const fs::path& entry) {
  return decode_versioned<BuildManifest>(JsonNode::read_file(entry / kManifestFile));
}

std::int64_t bytes_under(const fs::path& folder) {
  std::uintmax_t bytes = 0;
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(folder)) {
    if (!file.is_symlink() && file.is_regular_file()) {
      bytes += file.file_size() / file.hard_link_count();  // Many cases link to one program.
    }
  }
  return static_cast<std::int64_t>(bytes);
}

void make_cache_folder(const fs::path& folder) {
  if (folder.empty()) {
    throw Error("there is no cache folder: set HOME, --cache-dir or PERFGATE_CACHE_DIR");
  }
  std::error_code error;
  if (fs::create_directories(folder, error); error) {
    throw Error(fmt::format("{}: cannot write: {}", folder.string(), error.message()));
  }
  if (!fs::exists(folder / ".gitignore")) {
    write_file_atomically(folder / ".gitignore", "*\n");
  }
}

}  // namespace

BuildCache::BuildCache(const fs::path& folder, std::int64_t limit_bytes)
    : folder_(folder.empty() ? folder : fs::absolute(folder).lexically_normal() / "builds"),
      limit_bytes_(limit_bytes) {}

KeptBuildPtr BuildCache::find(const std::string& name) const {
  if (folder_.empty() || !is_stable_hash(name)) {
    return nullptr;
  }
  const fs::path entry = folder_ / name;
  KeptBuild build{entry / "files", {}, lock_build(entry, LOCK_SH)};
  if (!build.lock || !fs::exists(entry / kManifestFile)) {
    return nullptr;
  }
  build.manifest = read_manifest(entry);
  for (const auto& [file, hash] : build.manifest.hashes) {
    if (hash_file(build.files / file) != hash) {
      throw Error((build.files / file).string() + ": has changed since it was kept");
    }
  }
  utimensat(AT_FDCWD, (entry / kManifestFile).c_str(), nullptr, 0);  // For trim().
  return std::make_shared<KeptBuild>(std::move(build));
}

KeptBuildPtr BuildCache::obtain(const std::string& name, const Fill& fill,
                                const std::function<bool(const KeptBuild&)>& is_usable) const {
  make_cache_folder(folder_);
  const fs::path entry = folder_ / name;
  const auto written = [&] {
    std::error_code absent;
    return fs::last_write_time(entry / kManifestFile, absent);
  };
  Descriptor lock;
  // Another job may have finished it between the look and the lock.
  for (fs::file_time_type seen; !lock || written() != seen;) {
    lock = Descriptor();
    seen = written();
    try {
      if (KeptBuildPtr kept = find(name); kept && (!is_usable || is_usable(*kept))) {
        return kept;
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a damaged one is made again.
    }
    fs::create_directory(entry);
    // Waiting for the lock would also wait for the job that is making it to finish using it.
    lock = lock_build(entry, LOCK_EX | LOCK_NB);
    if (!lock) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
  }
  KeptBuild build{entry / "files", {}, std::move(lock)};
  try {
    fs::remove(entry / kManifestFile);
    fs::remove_all(build.files);
    build.manifest = fill(build.files);
    build.manifest.bytes = bytes_under(build.files);
    write_file_atomically(entry / kManifestFile, encode(build.manifest).to_document());
  } catch (const std::exception&) {
    std::error_code ignored;
    fs::remove_all(entry, ignored);
    throw;
  }
  flock(build.lock.get(), LOCK_SH);
  trim();
  const auto owner = std::make_shared<KeptBuild>(std::move(build));
  return {owner.get(), [owner, cache = *this](const KeptBuild* /*build*/) {
            owner->lock = Descriptor();
            cache.trim();
          }};
}

void BuildCache::discard(const std::string& name) const {
  if (is_stable_hash(name)) {
    remove_build(folder_ / name);
  }
}

void BuildCache::link(const std::string& alias, const std::string& name) const {
  std::error_code raced;  // Another job has then linked a build that is as good.
  fs::remove(folder_ / alias, raced);
  fs::create_directory_symlink(name, folder_ / alias, raced);
}

void BuildCache::trim() const noexcept try {
  struct Entry {
    fs::path path;
    fs::file_time_type used = fs::file_time_type::min();
    std::int64_t bytes = -1;  ///< Negative if it is unfinished or unreadable.
  };
  std::vector<Entry> entries;
  std::vector<fs::path> aliases;
  std::int64_t total = 0;
  for (const std::string& name : list_folder(folder_)) {
    Entry entry{folder_ / name};
    if (!is_stable_hash(name)) {
      continue;
    }
    if (fs::is_symlink(entry.path)) {
      aliases.push_back(entry.path);
      continue;
    }
    try {
      entry.bytes = read_manifest(entry.path).bytes;
      if (entry.bytes <= limit_bytes_) {  // One that can never fit must not push the others out.
        entry.used = fs::last_write_time(entry.path / kManifestFile);
        total += entry.bytes;
      } else {
        entry.bytes = -1;
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it goes first.
    }
    entries.push_back(std::move(entry));
  }
  std::ranges::sort(entries, {}, &Entry::used);
  std::error_code ignored;
  for (const Entry& entry : entries) {
    if (entry.bytes >= 0 && total <= limit_bytes_) {
      break;
    }
    if (remove_build(entry.path)) {
      total -= std::max<std::int64_t>(entry.bytes, 0);
    }
  }
  for (const fs::path& alias : aliases) {
    if (!fs::exists(alias, ignored)) {
      fs::remove(alias, ignored);
    }
  }
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next job tries again.
}

}  // namespace perfgate
