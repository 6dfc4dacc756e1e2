#pragma once

#include "model/loaded_code.h"

namespace perfgate {

/// What this process has loaded so far.
LoadedCode list_loaded_code();

/// Whether one of its own libraries is an AOTInductor model.
bool has_compiled_model(const LoadedCode& code);

}  // namespace perfgate
