#pragma once

#include <string>

#include "measure/heap.h"

namespace perfgate {

/// Names the innermost frame outside the C and C++ runtimes, and the innermost in the program if
/// that is another. A function that its file does not export is "file+0x1a2b", for addr2line.
std::string describe_stack(const heap::Stack& stack);

}  // namespace perfgate
