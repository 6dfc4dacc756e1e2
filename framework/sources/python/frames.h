#pragma once

#include <functional>
#include <string>

namespace perfgate::python {

/// For its lifetime, the calling thread's stacks have the project's Python functions, and those of
/// others that they call. It slows Python's own code. The GIL must be held to make and end it.
class FrameWatch {
 public:
  /// `is_own` is asked about each function's file, once.
  explicit FrameWatch(std::function<bool(const std::string& file)> is_own);
  FrameWatch(const FrameWatch&) = delete;
  FrameWatch& operator=(const FrameWatch&) = delete;
  ~FrameWatch();
};

}  // namespace perfgate::python
