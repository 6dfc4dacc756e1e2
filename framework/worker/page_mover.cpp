#include "worker/page_mover.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace perfgate {
namespace {

constexpr std::int64_t kPieceBytes = 512 << 10;
constexpr std::int64_t kLeastMovedBytes = 4 << 20;
constexpr std::int64_t kMostMovedBytes = 512 << 20;
/// MADV_POPULATE_WRITE. A kernel before 5.14 refuses it, and the pages stay as they are.
constexpr int kPopulateWrite = 23;

char*& test_heap() {
  static char* start = nullptr;
  return start;
}

bool has_huge_pages() {
  std::ifstream totals("/proc/self/smaps_rollup");
  std::string word;
  while (totals >> word && word != "AnonHugePages:") {
  }
  return totals >> word && word != "0";
}

}  // namespace

void PageMover::mark_start() {
  char* const end = static_cast<char*>(sbrk(0));
  test_heap() = end - reinterpret_cast<std::uintptr_t>(end) % getpagesize();
}

std::int64_t PageMover::movable_bytes() {
  const std::int64_t bytes = static_cast<char*>(sbrk(0)) - test_heap();
  return bytes < kLeastMovedBytes || bytes > kMostMovedBytes || has_huge_pages() ? 0 : bytes;
}

bool PageMover::move_next_piece() {
  if (moved_bytes_ == 0) {
    all_bytes_ = movable_bytes();
    holder_.emplace([] {
      while (true) {
        pause();
      }
    });
  }
  if (moved_bytes_ >= all_bytes_) {
    holder_.reset();
    return false;
  }
  madvise(test_heap() + moved_bytes_, std::min(kPieceBytes, all_bytes_ - moved_bytes_),
          kPopulateWrite);
  moved_bytes_ += kPieceBytes;
  return true;
}

}  // namespace perfgate
