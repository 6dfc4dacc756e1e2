#include "worker/file_log.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <climits>
#include <cstring>
#include <ctime>
#include <optional>
#include <utility>

#include "gate/protocol.h"
#include "io/system.h"
#include "io/text.h"
#include "model/inputs.h"

namespace perfgate::file_log {
namespace {

constexpr std::size_t kLogBytes = 256 << 20;
constexpr std::string_view kFileMark = "f";
constexpr std::string_view kCommandMark = "c";

/// Forked children write to it too. Only the pages that are used take memory.
struct Shared {
  std::atomic<std::size_t> used;
  std::array<std::atomic<std::size_t>, 4096> recent;  ///< Hashes, so that a loop adds one entry.
  std::array<char, kLogBytes> text;                   ///< Each entry is a mark, a path and a zero.
};

/// There are always more than the variable has room for swaps.
constexpr std::size_t kSwapSlots = 8192;

std::string_view last_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::size_t slot_of(std::string_view path) {
  return std::hash<std::string_view>()(last_name(path)) % kSwapSlots;
}

struct Log {
  Log() {
    if (std::getenv(kWorkerVariable) != nullptr) {
      void* const pages = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
      shared = pages == MAP_FAILED ? nullptr : static_cast<Shared*>(pages);
      is_noting = shared != nullptr;
    }
    char* line = std::getenv(kSwapsVariable);
    unsetenv(kSwapsVariable);
    if (line != nullptr) {
      char* const end = line + std::strlen(line);
      std::replace(line, end, '\n', '\0');
      for (; line < end; line += std::strlen(line) + 1, line += std::strlen(line) + 1) {
        std::size_t slot = slot_of(line);
        while (swaps[slot] != nullptr) {
          slot = (slot + 1) % kSwapSlots;
        }
        swaps[slot] = line;
      }
    }
  }

  Shared* shared = nullptr;
  std::atomic<bool> is_noting = false;
  /// Each is a path, with its copy's after it. They are placed by the file's name alone, so that
  /// any other file costs a reference no more than it costs today's build.
  std::array<const char*, kSwapSlots> swaps{};
  std::int64_t started_ns = read_clock_ns(CLOCK_REALTIME_COARSE);
};

Log& the_log() {
  static Log log;
  return log;
}

/// A library's own initialiser may have opened a file before this.
[[gnu::constructor(101)]] void begin_log() { the_log(); }

using PathText = std::array<char, PATH_MAX + 8>;

/// The folder's path with kRelativeMark after it, in `text`.
std::string_view spell_folder(int folder, PathText& text) {
  std::array<char, 32> link{"/proc/self/fd/"};
  std::to_chars(&link[std::strlen(link.data())], &link.back(), folder);
  const long length = folder == AT_FDCWD ? syscall(SYS_getcwd, text.data(), PATH_MAX) - 1
                                         : readlink(link.data(), text.data(), PATH_MAX);
  return {text.data(), stpcpy(&text[std::max(length, 0L)], kRelativeMark)};
}

void note(std::string_view mark, std::string_view folder, std::string_view path) {
  Shared& shared = *the_log().shared;
  constexpr std::hash<std::string_view> kHash;
  const std::size_t hash = (kHash(mark) * 31 + kHash(folder)) * 31 + kHash(path);
  if (shared.recent[hash % shared.recent.size()].exchange(hash) == hash) {
    return;
  }
  const std::size_t bytes = mark.size() + folder.size() + path.size() + 1;
  if (std::size_t at = shared.used.fetch_add(bytes); at + bytes <= kLogBytes) {
    for (const std::string_view part : {mark, folder, path}) {
      at += part.copy(&shared.text[at], part.size());
    }
  }
}

/// The device and inode of the folder that holds `path`, whether or not the file is there.
std::optional<std::pair<dev_t, ino_t>> folder_around(int folder, std::string_view path) {
  PathText text;
  const std::size_t length = std::min<std::size_t>(path.size() - last_name(path).size(), PATH_MAX);
  stpcpy(&text[path.copy(text.data(), length)], ".");
  struct stat found{};
  return syscall(SYS_newfstatat, folder, text.data(), &found, 0) == 0
             ? std::optional(std::pair(found.st_dev, found.st_ino))
             : std::nullopt;
}

/// Cases that read the same files share one set of copies, and each may spell their paths its own
/// way. `start` spells `folder`.
const char* find_swap(int folder, std::string_view start, std::string_view path) {
  const auto is_respelled = [&](std::string_view from) {
    const auto around =
        last_name(from) == last_name(path) ? folder_around(folder, path) : std::nullopt;
    return around && around == folder_around(AT_FDCWD, from);
  };
  for (std::size_t slot = slot_of(path); the_log().swaps[slot] != nullptr;
       slot = (slot + 1) % kSwapSlots) {
    const std::string_view from = the_log().swaps[slot];
    if ((from.starts_with(start) && from.substr(start.size()) == path) || is_respelled(from)) {
      return the_log().swaps[slot] + from.size() + 1;
    }
  }
  return nullptr;
}

}  // namespace

const char* pass_path(int folder, const char* path, Use use) {
  const bool notes = use != Use::kLookUp && the_log().is_noting;
  const bool swaps =
      use != Use::kUpdate && path != nullptr && the_log().swaps[slot_of(path)] != nullptr;
  if (path == nullptr || !(notes || swaps)) {
    return path;
  }
  PathText text;
  const std::string_view start = *path == '/' ? "" : spell_folder(folder, text);
  const char* const copy = swaps ? find_swap(folder, start, path) : nullptr;
  if (notes) {
    note(kFileMark, copy == nullptr ? start : "", copy == nullptr ? path : copy);
  }
  return copy == nullptr ? path : copy;
}

void note_command(const char* words) {
  if (PathText text; words != nullptr && the_log().is_noting) {
    note(kCommandMark, spell_folder(AT_FDCWD, text), words);
  }
}

void stop() { the_log().is_noting = false; }

std::vector<Entry> entries() {
  const Shared* const shared = the_log().shared;
  if (shared == nullptr || shared->used > kLogBytes) {
    throw Error("the names of the files that it opens need more than the limit of " +
                format_bytes(kLogBytes) + ", or than this process may map");
  }
  std::vector<Entry> found;
  for (const std::string_view entry : split({shared->text.data(), shared->used}, '\0')) {
    found.push_back({entry.substr(1), entry.starts_with(kCommandMark)});
  }
  return found;
}

std::int64_t started_ns() { return the_log().started_ns; }

}  // namespace perfgate::file_log
