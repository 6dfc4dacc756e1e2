#pragma once

// Not for tests that link LibTorch: the 2.11 wheel exports a std::filesystem::remove_all that
// crashes.

#include <cstdlib>
#include <filesystem>
#include <string>

#include "io/files.h"

namespace perfgate {

/// An empty folder, removed with its contents at the end of the scope.
class TempFolder {
 public:
  TempFolder() {
    std::string pattern = std::filesystem::temp_directory_path() / "perfgate-test-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) {
      throw_errno(pattern);
    }
    path_ = pattern;
  }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder() { std::filesystem::remove_all(path_); }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Returns the file's path.
  std::filesystem::path write(const std::string& name, const std::string& text) {
    write_file_atomically(path_ / name, text);
    return path_ / name;
  }

 private:
  std::filesystem::path path_;
};

inline std::string text_of(const std::filesystem::path& path) { return read_file(path, 1 << 20); }

}  // namespace perfgate
