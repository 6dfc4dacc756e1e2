#pragma once

namespace perfgate {

/// LibTorch compiles some kernels at their first call, with NVRTC. That opens a second library by
/// its name alone, which finds it only if a toolkit is on the library path. This loads the one that
/// lies beside NVRTC, as `import torch` does.
void load_nvrtc_builtins();

}  // namespace perfgate
