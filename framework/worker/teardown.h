#pragma once

namespace perfgate {

/// Has this process end after the program's own destructors, and before any library's: LibTorch
/// takes a fifth of a second to unregister its operators. It does nothing under a sanitizer or
/// coverage, which report later than that.
void skip_teardown_of_libraries();

}  // namespace perfgate
