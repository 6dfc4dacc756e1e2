#pragma once

// Everything that a perf case needs: GoogleTest, LibTorch's C++ front end and perfgate.
// <perfgate/core.h> leaves out the front end, and compiles several times faster.

#include <perfgate/core.h>
#ifndef PERFGATE_WITHOUT_TORCH
#include <torch/torch.h>
#endif
