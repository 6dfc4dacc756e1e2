#pragma once

// A build as its program and own libraries, copied into one folder.

#include <filesystem>
#include <map>
#include <string>

#include "model/loaded_code.h"
#include "store/build_cache.h"

namespace perfgate {

/// Hashes each file once, and again if it changes.
class FileHashes {
 public:
  const std::string& of(const std::filesystem::path& path);

 private:
  std::map<std::filesystem::path, std::pair<std::filesystem::file_time_type, std::string>> known_;
};

/// The same for the same files, wherever they are.
std::string name_build(const LoadedCode& code, FileHashes& hashes);

/// Fills a folder of a BuildCache. The copies look for libraries on LD_LIBRARY_PATH first, whatever
/// they were linked with.
BuildManifest copy_build(const LoadedCode& code, FileHashes& hashes,
                         const std::filesystem::path& folder);

/// The value of LD_LIBRARY_PATH under which a copied build loads what it did before. Where its
/// other libraries have moved, it gets those of `today`.
std::string library_path_of(const KeptBuild& build, const LoadedCode& today);

}  // namespace perfgate
