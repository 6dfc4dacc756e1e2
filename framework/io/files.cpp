#include "io/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <random>
#include <system_error>

#include "io/error.h"
#include "io/text.h"

namespace perfgate {
namespace {

constexpr std::string_view kDraftStart = ".perfgate-";
constexpr std::string_view kDraftEnd = ".tmp";

bool write_all(const Descriptor& file, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(file.get(), text.data(), text.size());
    if (written < 0 && errno != EINTR) {
      return false;
    }
    text.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

class PieceReader {
 public:
  explicit PieceReader(std::filesystem::path path)
      : path_(std::move(path)), file_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {}

  /// Empty at the end.
  std::string_view operator()() {
    const ssize_t count =
        file_ ? TEMP_FAILURE_RETRY(read(file_.get(), buffer_.data(), buffer_.size())) : -1;
    if (count < 0) {
      throw_errno(path_.string() + ": cannot read");
    }
    return {buffer_.data(), static_cast<std::size_t>(count)};
  }

 private:
  std::filesystem::path path_;
  Descriptor file_;
  std::array<char, 65536> buffer_{};
};

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) {
    close(number_);
  }
}

void throw_errno(const std::string& what) {
  throw Error(what + ": " + std::generic_category().message(errno));
}

std::string read_file(const std::filesystem::path& path, std::size_t limit_bytes) {
  PieceReader read(path);
  std::string text;
  while (text.size() <= limit_bytes) {
    const std::string_view piece = read();
    if (piece.empty()) {
      return text;
    }
    text += piece;
  }
  throw Error(fmt::format("{}: larger than the limit of {}", path.string(),
                          format_bytes(static_cast<double>(limit_bytes))));
}

std::string hash_file(const std::filesystem::path& path) {
  PieceReader read(path);
  return stable_hash_of(std::ref(read));
}

std::vector<std::string> list_unsorted(const std::filesystem::path& folder) {
  // std::filesystem would parse a whole path for each entry.
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
  std::vector<std::string> names;
  while (stream) {
    errno = 0;
    const dirent* const entry = readdir(stream.get());
    if (entry == nullptr) {
      break;
    }
    if (const std::string_view name = &entry->d_name[0]; name != "." && name != "..") {
      names.emplace_back(name);
    }
  }
  if (errno != 0 && errno != ENOENT) {
    throw_errno(folder.string() + ": cannot list");
  }
  return names;
}

std::vector<std::string> list_folder(const std::filesystem::path& folder) {
  std::vector<std::string> names = list_unsorted(folder);
  std::ranges::sort(names);
  return names;
}

void write_file_atomically(const std::filesystem::path& path, std::string_view text) {
  std::error_code ignored;  // What cannot be examined or made is reported by open().
  const auto status = std::filesystem::status(path, ignored);
  if (std::filesystem::is_other(status)) {  // Renaming would put a file in place of /dev/null.
    const Descriptor stream(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!stream || !write_all(stream, text)) {
      throw_errno(path.string() + ": cannot write");
    }
    return;
  }
  const auto target = std::filesystem::exists(status) ? std::filesystem::canonical(path) : path;
  std::filesystem::create_directories(target.parent_path(), ignored);
  const auto draft =
      target.parent_path() / fmt::format("{}{}{}", kDraftStart, std::random_device()(), kDraftEnd);
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file || !write_all(file, text) || fsync(file.get()) != 0 ||
      rename(draft.c_str(), target.c_str()) != 0) {
    const int cause = errno;
    unlink(draft.c_str());
    errno = cause;
    throw_errno(path.string() + ": cannot write");
  }
}

void remove_drafts_in(const std::filesystem::path& folder) {
  std::error_code ignored;  // A draft that stays is never read.
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(kDraftStart) && name.ends_with(kDraftEnd)) {
      unlink(entry.path().c_str());
    }
  }
}

void require_inside(const std::filesystem::path& folder, const std::filesystem::path& path) {
  const auto resolve = [&](const std::filesystem::path& some) {
    std::error_code error;
    auto real = std::filesystem::weakly_canonical(std::filesystem::absolute(some), error);
    return error ? throw Error(fmt::format("{}: cannot read: {}", path.string(), error.message()))
                 : real;
  };
  if (!resolve(path).string().starts_with((resolve(folder) / "").string())) {
    throw Error(
        fmt::format("{}: a link leads out of the folder {}", path.string(), folder.string()));
  }
  if (std::filesystem::is_other(path)) {
    throw Error(path.string() + ": it is not a regular file");
  }
}

Descriptor lock_path(const std::filesystem::path& path, const std::function<void()>& on_wait) {
  // Linux refuses O_CREAT on another user's file in /tmp, so try without it first.
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) {
    file = Descriptor(open(path.c_str(), O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644));
    if (!file) {
      throw_errno(path.string() + ": cannot open the lock");
    }
    fchmod(file.get(), 0644);  // Whatever the umask, other users' jobs must be able to wait on it.
  }
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    if (on_wait) {
      on_wait();
    }
    while (flock(file.get(), LOCK_EX) != 0) {
      if (errno != EINTR) {
        throw_errno(path.string() + ": cannot lock");
      }
    }
  }
  return file;
}

}  // namespace perfgate
