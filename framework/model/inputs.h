#pragma once

#include <map>
#include <string>
#include <vector>

namespace perfgate {

/// The files that a test reads, such as a model or a config, by the hashes of their contents. It is
/// committed, so it has no path from outside the project.
struct Inputs {
  std::map<std::string, std::string> files{};  ///< By their paths from the project's top folder.
  std::vector<std::string> others{};           ///< Those outside it, in the order of their hashes.
  std::string rest{};  ///< One hash for all that did not fit, where there are very many.

  bool operator==(const Inputs&) const = default;
  static void fields(auto& self, auto& field) {
    field.sparse("files", self.files);
    field.sparse("others", self.others);
    field.sparse("rest", self.rest);
  }
};

/// One of them, on this machine.
struct ReadFile {
  /// Absolute, and otherwise as the test spelled it: a relative one is its working folder, then
  /// kRelativeMark, then that.
  std::string path{};
  std::string hash{};

  bool operator==(const ReadFile&) const = default;
  static void fields(auto& self, auto& field) {
    field("path", self.path);
    field("hash", self.hash);
  }
};
inline constexpr const char* kRelativeMark = "/./";

}  // namespace perfgate
