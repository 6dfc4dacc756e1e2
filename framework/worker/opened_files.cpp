#include "worker/opened_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <set>

#include "io/system.h"
#include "io/text.h"
#include "model/inputs.h"
#include "process/child.h"
#include "worker/file_log.h"

namespace perfgate {
namespace {

constexpr std::array kSystemFolders{"/proc/",     "/sys/",     "/etc/",       "/bin/",
                                    "/sbin/",     "/lib/",     "/lib64/",     "/usr/bin/",
                                    "/usr/sbin/", "/usr/lib/", "/usr/lib64/", "/usr/libexec/"};

/// The driver and LibTorch keep the kernels that they have compiled here, for every program.
std::vector<std::string> kernel_caches() {
  const auto below = [](const char* variable, const char* place) {
    const std::string folder = environment_variable(variable);
    return folder.empty() ? folder : folder + place;
  };
  return {below("CUDA_CACHE_PATH", ""), below("HOME", "/.nv"),
          below("PYTORCH_KERNEL_CACHE_PATH", ""), below("XDG_CACHE_HOME", "/torch/kernels"),
          below("HOME", "/.cache/torch/kernels")};
}

/// Each path that a word of a command could mean. No shell is asked, so a variable is not followed.
void add_named_paths(std::string_view entry, std::set<std::string>& paths) {
  const std::size_t start = entry.find(kRelativeMark) + std::string_view(kRelativeMark).size();
  const std::string folder(entry.substr(0, start));
  for (const std::string_view separators : {"", "'\"", "'\" \t\n;&|<>()`="}) {
    std::string words(entry.substr(start));
    std::ranges::replace_if(
        words, [&](char letter) { return separators.find(letter) != std::string_view::npos; },
        '\0');
    for (const std::string_view piece : split(words, '\0')) {
      const std::string word(piece);
      paths.insert(word.starts_with('/') ? word : folder + word);
      try {
        if (word.find('/') == std::string::npos) {
          paths.insert(std::filesystem::absolute(find_program(word)));
        }
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): most words are no program.
      }
    }
  }
}

/// Python reads a module's compiled form in place of its source, which is what a commit changes.
std::string source_of(std::string_view path) {
  constexpr std::string_view kCache = "/__pycache__/";
  const std::size_t folder = path.rfind(kCache);
  if (folder == std::string_view::npos || !path.ends_with(".pyc")) {
    return std::string(path);
  }
  const std::string_view name = path.substr(folder + kCache.size());
  return fmt::format("{}/{}.py", path.substr(0, folder), name.substr(0, name.find('.')));
}

bool is_an_unwritten_file(const std::string& path) {
  constexpr std::int64_t kSecondNs = 1'000'000'000;
  struct statx status{};
  if (statx(AT_FDCWD, path.c_str(), 0, STATX_TYPE | STATX_MTIME | STATX_BTIME, &status) != 0 ||
      !S_ISREG(status.stx_mode)) {
    return false;
  }
  // A file server's clock may be ahead, so one from the future is not this process's work.
  const auto is_of_this_run = [](const statx_timestamp& time) {
    const std::int64_t ns = time.tv_sec * kSecondNs + time.tv_nsec;
    return ns >= file_log::started_ns() && ns < read_clock_ns(CLOCK_REALTIME) + kSecondNs;
  };
  return !is_of_this_run(status.stx_mtime) && !is_of_this_run(status.stx_btime);
}

}  // namespace

std::vector<std::string> list_opened_files(const LoadedCode& code) {
  file_log::link_hooks();
  file_log::stop();
  std::set<std::string> paths;
  for (const auto& [text, is_command] : file_log::entries()) {
    if (is_command) {
      add_named_paths(text, paths);
    } else {
      paths.insert(source_of(text));
    }
  }
  std::vector<std::filesystem::path> left_out = code.runtime_roots();
  left_out.insert(left_out.end(), kSystemFolders.begin(), kSystemFolders.end());
  for (const std::string& cache : kernel_caches()) {
    if (std::error_code absent; std::filesystem::exists(cache, absent)) {
      left_out.push_back(std::filesystem::canonical(cache));
    }
  }
  std::erase_if(paths, [&](const std::string& path) {
    std::error_code gone;
    const std::string real = std::filesystem::canonical(path, gone);
    return !is_an_unwritten_file(path) || real == code.program || code.is_shared(real, left_out);
  });
  return {paths.begin(), paths.end()};
}

}  // namespace perfgate
