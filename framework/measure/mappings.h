#pragma once

// What this process has mapped, and how much of that is resident.

#include <cstdint>
#include <string>
#include <vector>

#include "model/loaded_code.h"

namespace perfgate {

/// Without malloc's own heaps, a GPU driver's devices, and addresses that are only reserved.
std::int64_t mapped_bytes();

/// The kernel maps more or fewer pages of code, as its page cache has them. So it counts the
/// project's own at their full size, and leaves out the libraries that came with LibTorch or the
/// system.
class ResidentMeter {
 public:
  /// It forgets any earlier peak of the process.
  explicit ResidentMeter(const LoadedCode& code);

  [[nodiscard]] std::int64_t start_bytes() const { return start_bytes_; }
  /// Over those.
  [[nodiscard]] std::int64_t peak_bytes() const;

 private:
  [[nodiscard]] std::int64_t left_out_bytes() const;

  std::vector<std::string> runtime_roots_;
  std::int64_t start_bytes_ = 0;
};

}  // namespace perfgate
