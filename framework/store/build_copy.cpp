#include "store/build_copy.h"

#include <link.h>

#include <cstring>
#include <fstream>

#include "io/error.h"
#include "io/system.h"
#include "io/text.h"

namespace perfgate {

namespace fs = std::filesystem;

void turn_rpath_into_runpath(const fs::path& path) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  const auto read_at = [&](std::size_t offset, auto& value) {
    file.seekg(static_cast<std::streamoff>(offset));
    return static_cast<bool>(file.read(reinterpret_cast<char*>(&value), sizeof value));
  };
  ElfW(Ehdr) header{};
  if (!read_at(0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    return;  // It is a file of Python.
  }
  for (std::size_t index = 0; index < header.e_phnum; ++index) {
    ElfW(Phdr) segment{};
    if (!read_at(header.e_phoff + index * sizeof segment, segment) ||
        segment.p_type != PT_DYNAMIC) {
      continue;
    }
    ElfW(Dyn) entry{};
    for (std::size_t at = segment.p_offset; read_at(at, entry) && entry.d_tag != DT_NULL;
         at += sizeof entry) {
      if (entry.d_tag == DT_RPATH) {
        entry.d_tag = DT_RUNPATH;
        file.seekp(static_cast<std::streamoff>(at));
        file.write(reinterpret_cast<const char*>(&entry), sizeof entry);
      }
    }
  }
  if (!file.flush()) {
    throw Error(path.string() + ": cannot be changed as a program or a library");
  }
}

std::map<std::string, fs::path> files_of(const LoadedCode& code) {
  std::map<std::string, fs::path> files{{fs::path(code.program).filename(), code.program}};
  for (const fs::path& library : code.own_libraries()) {
    files.emplace(library.filename(), library);
  }
  return files;
}

std::string hash_once(const fs::path& path) {
  static std::map<fs::path, std::pair<fs::file_time_type, std::string>> known;
  std::error_code unreadable;  // hash_file() says why.
  const fs::file_time_type written = fs::last_write_time(path, unreadable);
  auto& [time, hash] = known[path];
  if (hash.empty() || time != written) {
    hash = hash_file(path);
    time = written;
  }
  return hash;
}

std::string name_build(const LoadedCode& code) {
  std::string contents;
  for (const auto& [name, path] : files_of(code)) {
    contents += fmt::format("{} {}\n", hash_once(path), name);
  }
  return stable_hash(contents);
}

BuildManifest copy_build(const LoadedCode& code, const fs::path& folder) {
  BuildManifest manifest{.program = fs::path(code.program).filename(),
                         .library_folders = code.runtime_folders()};
  fs::create_directories(folder);
  for (const auto& [name, path] : files_of(code)) {
    const fs::path copy = folder / name;
    manifest.originals[name] = hash_once(path);
    fs::copy_file(path, copy);
    if (hash_file(copy) != manifest.originals[name]) {
      throw Error(path.string() + ": changed while it was being copied");
    }
    fs::permissions(copy, fs::perms::owner_write, fs::perm_options::add);
    turn_rpath_into_runpath(copy);
    manifest.hashes[name] = hash_file(copy);
  }
  return manifest;
}

std::string library_path_of(const KeptBuild& build, const LoadedCode& today) {
  std::vector<std::string> folders{build.files};
  std::ranges::copy(build.manifest.library_folders, std::back_inserter(folders));
  std::ranges::copy(today.runtime_folders(), std::back_inserter(folders));
  folders.push_back(environment_variable("LD_LIBRARY_PATH"));
  std::erase(folders, "");  // An empty one means the working folder.
  return join(folders, ":");
}

}  // namespace perfgate
