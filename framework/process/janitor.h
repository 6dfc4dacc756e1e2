#pragma once

#include <unistd.h>

#include <string>

#include "io/system.h"
#include "process/child.h"

namespace perfgate {

/// Runs shell commands, with `path` as $0, once this object is destroyed or its process is dead.
class Janitor {
 public:
  Janitor(const std::string& commands, const std::string& path)
      : shell_(
            Spawn{{"sh", "-c", "read -r _ && exit; " + commands, path},
                  {"PATH=" + environment_variable("PATH"), "HOME=" + environment_variable("HOME")},
                  {{pipe_.reader.get(), STDIN_FILENO}}}) {}
  Janitor(const Janitor&) = delete;
  Janitor& operator=(const Janitor&) = delete;
  ~Janitor() {
    pipe_.writer = Descriptor();
    shell_.wait();
  }

  /// The commands will not be run.
  void dismiss() { static_cast<void>(write(pipe_.writer.get(), "\n", 1) == 1); }

 private:
  Pipe pipe_ = make_pipe();
  Child shell_;
};

/// A temporary folder, which is removed however this process ends.
class ScratchFolder {
 public:
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  static std::string make() {
    std::string path = std::filesystem::temp_directory_path() / "perfgate-XXXXXX";
    if (mkdtemp(path.data()) == nullptr) {
      throw_errno(path + ": cannot make a folder");
    }
    return path;
  }

  std::filesystem::path path_ = make();
  Janitor janitor_{R"(rm -rf "$0")", path_};
};

}  // namespace perfgate
