#include "model/loaded_code.h"

#include <algorithm>

namespace perfgate {
namespace {

namespace fs = std::filesystem;

bool is_named(const fs::path& library, std::initializer_list<const char*> starts) {
  return std::ranges::any_of(
      starts, [name = library.filename().string()](auto start) { return name.starts_with(start); });
}

bool is_runtime(const fs::path& library) {
  return is_part_of_libtorch(library) ||
         is_named(library,
                  {"libtorch.so", "ld-linux", "libc.so", "libstdc++.so", "libgcc_s.so",
                   "libcuda.so", "libcudart.so", "libcupti.so", "libnccl.so", "libpython3"});
}

/// A CUDA toolkit has namesakes of a wheel's libraries, and the wheel of the toolkit's, so no order
/// of the two gives what was loaded. If neither is named, the loader finds each as it did before.
std::vector<std::string> without_hiding(const std::vector<std::string>& folders,
                                        const std::vector<std::string>& libraries) {
  std::vector<std::string> kept;
  for (const fs::path folder : folders) {
    std::error_code gone;
    const auto is_hidden = [&](const fs::path& library) {
      const std::string its = library.parent_path().lexically_normal();
      const fs::path namesake = folder / library.filename();
      return std::ranges::count(folders, its) > std::ranges::count(kept, its) &&
             fs::exists(namesake, gone) && !fs::equivalent(namesake, library, gone);
    };
    // A copy may have no other way to LibTorch itself.
    if (fs::exists(folder / "libc10.so", gone) || std::ranges::none_of(libraries, is_hidden)) {
      kept.push_back(folder);
    }
  }
  return kept;
}

}  // namespace

bool is_part_of_libtorch(const fs::path& library) {
  return is_named(library,
                  {"libtorch_cpu.", "libtorch_cuda.", "libc10.", "libc10_cuda.", "libmkl_",
                   "libopenblas", "libdnnl.", "libcudnn", "libcublas", "libgomp", "libomp."});
}

bool lies_under(const fs::path& path, const fs::path& folder) {
  std::error_code gone;
  const fs::path real = fs::canonical(folder, gone);
  return !gone && fs::canonical(path, gone).string().starts_with((real / "").string());
}

std::vector<fs::path> LoadedCode::runtime_roots() const {
  std::vector<fs::path> roots(installed.begin(), installed.end());
  for (const fs::path library : libraries) {
    if (!is_runtime(library)) {
      continue;
    }
    std::error_code gone;
    fs::path root = fs::canonical(library.parent_path(), gone);
    if (root.string().ends_with("/torch/lib") && fs::exists(root / "../__init__.py", gone)) {
      root = root.parent_path().parent_path();  // A wheel has CUDA's libraries in other packages.
    }
    if (!root.empty() && std::ranges::count(roots, root) == 0 && !lies_under(program, root)) {
      roots.push_back(root);
    }
  }
  return roots;
}

bool LoadedCode::is_shared(const fs::path& real, const std::vector<fs::path>& roots) const {
  const auto holds_it = [&](const std::string& place) {
    return real == place || real.native().starts_with(place + (place.ends_with('/') ? "" : "/"));
  };
  return std::ranges::any_of(roots, holds_it) && std::ranges::none_of(own_packages, holds_it);
}

std::vector<fs::path> LoadedCode::own_libraries() const {
  const std::vector<fs::path> roots = runtime_roots();
  std::vector<fs::path> own;
  for (const fs::path library : libraries) {
    std::error_code gone;  // A step may unpack a library, load it and delete it.
    if (fs::is_regular_file(library, gone) && !is_runtime(library) &&
        !is_shared(fs::canonical(library, gone), roots)) {
      own.push_back(library);
    }
  }
  return own;
}

std::vector<std::string> LoadedCode::runtime_folders() const {
  const std::vector<fs::path> own = own_libraries();
  std::vector<std::string> folders;
  std::vector<std::string> of_system;
  for (const fs::path library : libraries) {
    const std::string folder = library.parent_path().lexically_normal();
    if (is_named(library, {"libc.so", "ld-linux"})) {
      of_system.push_back(folder);
    } else if (std::ranges::count(own, library) + std::ranges::count(folders, folder) == 0) {
      folders.push_back(folder);
    }
  }
  std::erase_if(folders, [&](const auto& one) { return std::ranges::count(of_system, one) > 0; });
  return without_hiding(folders, libraries);
}

}  // namespace perfgate
