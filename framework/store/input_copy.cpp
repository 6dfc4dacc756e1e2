#include "store/input_copy.h"

#include <algorithm>

#include "io/error.h"
#include "store/input_files.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

/// Every one is hashed again before each use.
constexpr std::size_t kMostCopiedInputs = 1000;

fs::path kept_place(const fs::path& path) { return path.lexically_normal().relative_path(); }

}  // namespace

BuildManifest copy_inputs(const KeptBuild& code, const fs::path& program,
                          const std::vector<ReadFile>& files, const fs::path& project,
                          std::int64_t limit_bytes, const fs::path& folder) {
  BuildManifest manifest{.program = kept_place(program),
                         .code = code.files.parent_path().filename(),
                         .inputs = files,
                         .project = project,
                         .working_folder = fs::current_path()};
  fs::create_directories(folder);
  fs::permissions(folder, fs::perms::owner_all);
  fs::create_directories((folder / manifest.program).parent_path());
  std::error_code has_no_links;
  fs::create_hard_link(code.files / code.manifest.program, folder / manifest.program, has_no_links);
  if (has_no_links) {
    fs::copy_file(code.files / code.manifest.program, folder / manifest.program);
  }

  std::multimap<std::int64_t, const ReadFile*> by_size;
  for (const ReadFile& file : files) {
    by_size.emplace(fs::file_size(file.path), &file);
  }
  for (const auto& [bytes, file] : by_size) {
    const fs::path copy = folder / kept_place(file->path);
    if (fs::exists(copy)) {
      continue;  // The test spelled its path in two ways.
    }
    fs::create_directories(copy.parent_path());
    limit_bytes -= bytes;
    if (limit_bytes < 0 || manifest.hashes.size() == kMostCopiedInputs) {
      fs::create_symlink(file->path, copy);
      continue;
    }
    fs::copy_file(file->path, copy);
    const std::string& hash = manifest.hashes[kept_place(file->path)] = hash_file(copy);
    if (!hash.ends_with(file->hash)) {
      throw Error(file->path + ": changed while it was being copied");
    }
  }
  return manifest;
}

std::map<std::string, std::string> list_swaps(const KeptBuild& kept, const fs::path& project) {
  const BuildManifest& manifest = kept.manifest;
  const std::map<std::string, std::string> moves{
      {"/", "/"},
      {manifest.project + "/", project.string() + "/"},
      {manifest.working_folder + kRelativeMark, fs::current_path().string() + kRelativeMark}};
  std::map<std::string, std::string> swaps;
  for (const ReadFile& file : manifest.inputs) {
    for (const auto& [from, to] : moves) {
      if (file.path.starts_with(from) && manifest.hashes.contains(kept_place(file.path))) {
        const std::string path = to + file.path.substr(from.size());
        if (hash_inputs({path}) != std::vector<ReadFile>{{path, file.hash}}) {
          swaps[path] = kept.files / kept_place(file.path);
        }
      }
    }
  }
  return swaps;
}

}  // namespace perfgate
