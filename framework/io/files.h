#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace perfgate {

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

/// Throws an Error that ends with the description of errno.
[[noreturn]] void throw_errno(const std::string& what);

/// Refuses a file of more than `limit_bytes`, without reading the rest.
std::string read_file(const std::filesystem::path& path, std::size_t limit_bytes);

/// The stable_hash() of its contents.
std::string hash_file(const std::filesystem::path& path);

/// The names in a folder, in order. A missing folder has none, but an unreadable one is an error.
std::vector<std::string> list_folder(const std::filesystem::path& folder);
/// The same in no order.
std::vector<std::string> list_unsorted(const std::filesystem::path& folder);

/// After a crash at any point, the file is whole: either old or new. Makes missing folders, and
/// follows a link. A pipe or a device is written in place.
void write_file_atomically(const std::filesystem::path& path, std::string_view text);

/// Deletes what write_file_atomically() left in a folder when its process was killed. No such write
/// may be under way there.
void remove_drafts_in(const std::filesystem::path& folder);

/// Throws an Error if a link takes `path`, which need not exist, out of `folder`, or if it is a
/// device or a pipe.
void require_inside(const std::filesystem::path& folder, const std::filesystem::path& path);

/// Locks a file (made if missing) or a folder against other processes until the descriptor is
/// closed or its process dies. Calls `on_wait` if it has to wait.
Descriptor lock_path(const std::filesystem::path& path, const std::function<void()>& on_wait = {});

}  // namespace perfgate
