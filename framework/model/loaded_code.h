#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace perfgate {

/// The files whose code a process has in memory. Paths are absolute, and keep the names by which
/// the loader knows them.
struct LoadedCode {
  std::string program{};
  std::vector<std::string> libraries{};  ///< In the order that they were loaded.
  std::string libtorch{};  ///< Names the very files of LibTorch, and of its maths libraries.
  /// For Python: the folders of the interpreter and of its installed packages,
  std::vector<std::string> installed{};
  std::vector<std::string> own_packages{};  ///< the packages in those that count as the project's,
  std::vector<std::string> modules{};  ///< and the project's files that it has imported or loaded.

  /// The folders of LibTorch, CUDA, the compiler's libraries and the system's. All that is in one
  /// came with those, so a folder that also has the program is left out.
  [[nodiscard]] std::vector<std::filesystem::path> runtime_roots() const;
  /// Whether a file, with its links followed, is in one of `roots` and in no package of the
  /// project's.
  [[nodiscard]] bool is_shared(const std::filesystem::path& real,
                               const std::vector<std::filesystem::path>& roots) const;
  /// All but those that came with LibTorch, CUDA, the compiler or the system.
  [[nodiscard]] std::vector<std::filesystem::path> own_libraries() const;
  /// Where the others are, apart from the system's folder.
  [[nodiscard]] std::vector<std::string> runtime_folders() const;

  static void fields(auto& self, auto& field) {
    field("program", self.program);
    field("libraries", self.libraries);
    field("libtorch", self.libtorch);
    field.sparse("installed", self.installed);
    field.sparse("own_packages", self.own_packages);
    field.sparse("modules", self.modules);
  }
};

/// Whether a file of tests, which stands where a binary does, is for pytest.
inline bool is_python(const std::filesystem::path& binary) { return binary.extension() == ".py"; }
/// Whether a library, by its name, is LibTorch or does its arithmetic.
bool is_part_of_libtorch(const std::filesystem::path& library);
/// Whether the one is in the other, or below it, once links are followed.
bool lies_under(const std::filesystem::path& path, const std::filesystem::path& folder);

}  // namespace perfgate
