#pragma once

#include <elf.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace perfgate {

/// What the loader maps of a program or a library. Its code finds everything by distances, so it
/// runs as before if the whole lies some bytes further on, and the loader's tables say so.
class ElfImage {
 public:
  /// Empty unless the file is position-independent code for x86-64, within the limit of size.
  static std::optional<ElfImage> read(const std::filesystem::path& path);

  /// A file in which all lies `bytes` further on in its page, or as many more as its alignment
  /// needs. It has no sections, and so no names for a debugger.
  [[nodiscard]] std::string moved_by(std::uint64_t bytes) const;

 private:
  /// Whether code would share a page with data that is written.
  [[nodiscard]] bool mixes_pages(std::uint64_t distance) const;

  Elf64_Ehdr header_{};
  std::vector<Elf64_Phdr> segments_;
  std::vector<Elf64_Shdr> sections_;
  std::string bytes_;  ///< By their addresses.
  std::uint64_t alignment_ = 1;
};

}  // namespace perfgate
