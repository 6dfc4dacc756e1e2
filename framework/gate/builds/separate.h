#pragma once

#include "model/loaded_code.h"

namespace perfgate {

/// Throws an Error if two programs that are meant to be different builds have loaded one copy of a
/// library or a module of the project's, so that no change in it could show.
void require_separate_libraries(const LoadedCode& base, const LoadedCode& candidate);

}  // namespace perfgate
