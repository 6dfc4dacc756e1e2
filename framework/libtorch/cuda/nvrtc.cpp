#include "libtorch/cuda/nvrtc.h"

#include <dlfcn.h>

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "io/files.h"

namespace perfgate {
namespace {

/// Where the loader looks for what that library opens by name, in order.
std::vector<std::filesystem::path> search_path_of(const char* library) {
  void* const handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  Dl_serinfo size{};
  if (handle == nullptr || dlinfo(handle, RTLD_DI_SERINFOSIZE, &size) != 0) {
    return {};
  }
  std::vector<Dl_serinfo> room(size.dls_size / sizeof(size) + 1, size);
  dlinfo(handle, RTLD_DI_SERINFO, room.data());
  std::vector<std::filesystem::path> folders;
  for (const Dl_serpath& entry : std::span(&room.front().dls_serpath[0], size.dls_cnt)) {
    folders.emplace_back(entry.dls_name);
  }
  return folders;
}

}  // namespace

void load_nvrtc_builtins() {
  const std::string major = PERFGATE_CUDA_VERSION;
  for (const std::filesystem::path& folder : search_path_of("libtorch_cuda.so")) {
    if (std::error_code missing; exists(folder / ("libnvrtc.so." + major), missing)) {
      for (const std::string& name : list_folder(folder)) {
        if (name.starts_with("libnvrtc-builtins.so." + major + ".")) {
          dlopen((folder / name).c_str(), RTLD_LAZY);
        }
      }
      return;
    }
  }
}

}  // namespace perfgate
