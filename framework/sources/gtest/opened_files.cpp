#include "sources/gtest/opened_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <set>

#include "io/system.h"
#include "io/text.h"
#include "model/inputs.h"
#include "process/child.h"
#include "sources/gtest/file_log.h"

namespace perfgate {
namespace {

constexpr std::array kSystemFolders{"/proc/",     "/sys/",     "/etc/",       "/bin/",
                                    "/sbin/",     "/lib/",     "/lib64/",     "/usr/bin/",
                                    "/usr/sbin/", "/usr/lib/", "/usr/lib64/", "/usr/libexec/"};
/// The driver and LibTorch keep the kernels that they have compiled here, for every program.
constexpr std::array kKernelCaches{"/.nv/", "/torch/kernels/"};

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

bool is_an_unwritten_file(const std::string& path) {
  constexpr std::int64_t kSecondNs = 1'000'000'000;
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return false;
  }
  // A file server's clock may be ahead, so one from the future is not this process's work.
  const std::int64_t changed_ns = status.st_ctim.tv_sec * kSecondNs + status.st_ctim.tv_nsec;
  return changed_ns < file_log::started_ns() ||
         changed_ns > read_clock_ns(CLOCK_REALTIME) + kSecondNs;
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
      paths.emplace(text);
    }
  }
  std::vector<std::string> left_out(kSystemFolders.begin(), kSystemFolders.end());
  for (const std::filesystem::path& root : code.runtime_roots()) {
    left_out.push_back(root / "");
  }
  if (const std::string cache = environment_variable("CUDA_CACHE_PATH"); !cache.empty()) {
    left_out.push_back(std::filesystem::weakly_canonical(cache) / "");
  }
  std::erase_if(paths, [&](const std::string& path) {
    std::error_code gone;
    const std::string real = std::filesystem::canonical(path, gone);
    return !is_an_unwritten_file(path) || real == code.program ||
           std::ranges::any_of(left_out, [&](const auto& one) { return real.starts_with(one); }) ||
           std::ranges::any_of(kKernelCaches,
                               [&](auto part) { return real.find(part) != std::string::npos; });
  });
  return {paths.begin(), paths.end()};
}

}  // namespace perfgate
