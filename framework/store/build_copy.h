#pragma once

// A build as its program and own libraries, copied into one folder.

#include <filesystem>
#include <map>
#include <string>

#include "model/loaded_code.h"
#include "store/build_cache.h"

namespace perfgate {

/// A file is read once in a process, and again if it has been written since.
std::string hash_once(const std::filesystem::path& path);

/// The program and its own libraries, by the names under which the loader asks for them. Of two
/// namesakes, the first.
std::map<std::string, std::filesystem::path> files_of(const LoadedCode& code);

/// The same for the same files, wherever they are.
std::string name_build(const LoadedCode& code);

/// For a copy. An RPATH outranks LD_LIBRARY_PATH, and so would load the original libraries. A
/// RUNPATH does not.
void turn_rpath_into_runpath(const std::filesystem::path& path);

/// Fills a folder of a BuildCache. The copies look for libraries on LD_LIBRARY_PATH first, whatever
/// they were linked with.
BuildManifest copy_build(const LoadedCode& code, const std::filesystem::path& folder);

/// The value of LD_LIBRARY_PATH under which a copied build loads what it did before. Where its
/// other libraries have moved, it gets those of `today`.
std::string library_path_of(const KeptBuild& build, const LoadedCode& today);

}  // namespace perfgate
