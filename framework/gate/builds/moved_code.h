#pragma once

// Where a loop lies in its page can change its speed by over 10%. The kernel places whole pages at
// random, so that is the same in every process of one build, and no number of them averages it out.
// Copies whose code lies elsewhere do.

#include <filesystem>
#include <map>
#include <optional>

#include "model/loaded_code.h"
#include "process/janitor.h"
#include "process/supervisor.h"
#include "store/elf_image.h"

namespace perfgate {

/// Temporary copies of a build's program and own libraries. Each lies among links to all that is
/// round the original, so it finds the same files from its own place.
class MovedCode {
 public:
  /// `code` is what a process of `binary` has loaded.
  MovedCode(const std::filesystem::path& binary, LoadedCode code);

  /// Whether it has no file that can be moved.
  [[nodiscard]] bool empty() const { return images_.empty(); }
  /// Writes the copies anew. No two of 64 turns in a row have the same place.
  void move(std::size_t turn) const;
  /// Has a program that would run the build run the copies.
  void redirect(Program& program) const;
  /// Throws an Error if such a process has loaded a library that the build does not.
  void verify(const LoadedCode& loaded) const;

 private:
  [[nodiscard]] std::filesystem::path copy_of(const std::filesystem::path& file) const;
  void mirror_folders() const;

  LoadedCode code_;
  std::map<std::filesystem::path, ElfImage> images_;  ///< By their real paths.
  std::optional<ScratchFolder> scratch_;
};

}  // namespace perfgate
