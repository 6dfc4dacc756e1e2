#pragma once

#include <cstdint>

namespace perfgate {

/// The processor time that the initialisers of LibTorch's own libraries have taken. Zero where it
/// is linked statically, or the program is built for gprof.
std::int64_t libtorch_load_ns();

}  // namespace perfgate
