#pragma once

#include "model/loaded_code.h"

namespace perfgate {

/// What this process has loaded so far.
LoadedCode list_loaded_code();

}  // namespace perfgate
