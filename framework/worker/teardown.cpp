#include "worker/teardown.h"

#include <cstdio>
#include <cstdlib>

// Each is null unless its runtime is linked: a sanitizer's, gcov's and LLVM's for coverage.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __sanitizer_set_report_path(const char* path);
[[gnu::weak]] extern char __gcov_master;
[[gnu::weak]] extern int __llvm_profile_runtime;
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace perfgate {
namespace {

constinit bool skips_teardown = false;

/// Exit handlers run in reverse order, so this one comes after those of the program's own objects.
[[gnu::constructor(101)]] void prepare_to_skip_teardown() {
  on_exit(
      [](int status, void* /*unused*/) {
        if (skips_teardown) {
          std::fflush(nullptr);
          std::_Exit(status);
        }
      },
      nullptr);
}

}  // namespace

void skip_teardown_of_libraries() {
  skips_teardown = &__sanitizer_set_report_path == nullptr && &__gcov_master == nullptr &&
                   &__llvm_profile_runtime == nullptr;
}

}  // namespace perfgate
