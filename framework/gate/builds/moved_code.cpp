#include "gate/builds/moved_code.h"

#include <fstream>
#include <set>

#include "gate/protocol.h"
#include "io/text.h"
#include "process/variables.h"
#include "store/build_copy.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

/// Functions start on cache lines, of which a page has 64. This step meets them all, and spreads
/// any few in a row evenly.
constexpr std::uint64_t kStepBytes = std::uint64_t{39} * 64;
constexpr std::uint64_t kPlacesBytes = std::uint64_t{64} * 64;

}  // namespace

MovedCode::MovedCode(const fs::path& binary, LoadedCode code) : code_(std::move(code)) {
  if (std::error_code gone; !fs::equivalent(binary, code_.program, gone)) {
    return;  // A script has started it, and would start the original.
  }
  for (const auto& [name, file] : files_of(code_)) {
    if (std::optional<ElfImage> image = ElfImage::read(file)) {
      images_.emplace(fs::canonical(file), *std::move(image));
    }
  }
  if (!empty()) {
    scratch_.emplace();
    mirror_folders();
  }
}

fs::path MovedCode::copy_of(const fs::path& file) const {
  return scratch_->path() / fs::canonical(file).relative_path();
}

void MovedCode::mirror_folders() const {
  std::set<fs::path> folders;
  for (const auto& [file, image] : images_) {
    fs::create_directories(copy_of(file).parent_path());
    for (fs::path folder = file; folder.has_relative_path();) {
      folders.insert(folder = folder.parent_path());
    }
  }
  std::error_code taken;  // By a folder that leads to a copy.
  for (const auto& [name, file] : files_of(code_)) {
    if (images_.contains(fs::canonical(file)) && copy_of(file).filename() != name) {
      fs::create_symlink(copy_of(file), copy_of(file).replace_filename(name), taken);
    }
  }
  for (const fs::path& folder : folders) {
    const fs::path mirror = copy_of(folder);
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, taken)) {
      fs::create_symlink(entry, mirror / entry.path().filename(), taken);
    }
  }
}

void MovedCode::move(std::size_t turn) const {
  for (const auto& [file, image] : images_) {
    const fs::path copy = copy_of(file);
    fs::remove(copy);  // At first it is a link to the original.
    if (!(std::ofstream(copy, std::ios::binary)
          << image.moved_by(turn * kStepBytes % kPlacesBytes) << std::flush)) {
      throw_errno(copy.string() + ": cannot write");
    }
    fs::permissions(copy, fs::perms::owner_all);
    turn_rpath_into_runpath(copy);
  }
}

void MovedCode::redirect(Program& program) const {
  if (empty()) {
    return;
  }
  if (images_.contains(fs::canonical(code_.program))) {
    program.file = copy_of(code_.program);
  }
  const std::string given = value_in(program.variables, kSwapsVariable);
  const std::vector<std::string_view> lines = split(given, '\n');
  std::vector<std::string> swaps(lines.begin(), lines.end());
  std::vector<std::string> folders;
  for (const fs::path& library : code_.own_libraries()) {
    if (images_.contains(fs::canonical(library))) {
      for (std::size_t to = 1; to < swaps.size(); to += 2) {
        swaps[to] = swaps[to] == library ? copy_of(library).string() : swaps[to];
      }
      swaps.insert(swaps.end(), {library, copy_of(library)});
      folders.push_back(copy_of(library).parent_path());
    }
  }
  folders.push_back(value_in(program.variables, "LD_LIBRARY_PATH"));
  std::ranges::copy(code_.runtime_folders(), std::back_inserter(folders));
  std::erase(folders, "");  // An empty one means the working folder.
  set_variable(program.variables, "LD_LIBRARY_PATH", join(folders, ":"));
  set_variable(program.variables, kSwapsVariable, swaps.empty() ? "" : join(swaps, "\n") + "\n");
}

void MovedCode::verify(const LoadedCode& loaded) const {
  std::error_code gone;
  std::map<fs::path, std::set<fs::path>> known;  // By name.
  for (const fs::path library : code_.libraries) {
    known[library.filename()].insert(fs::canonical(library, gone));
    if (images_.contains(fs::canonical(library, gone))) {
      known[library.filename()].insert(fs::canonical(copy_of(library)));
    }
  }
  for (const fs::path library : loaded.libraries) {
    const auto namesakes = known.find(library.filename());
    if (namesakes != known.end() && !namesakes->second.contains(fs::canonical(library, gone))) {
      throw Error("it loaded another " + library.filename().string() + " than the build does");
    }
  }
}

}  // namespace perfgate
