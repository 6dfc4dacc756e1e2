#pragma once

namespace perfgate {

/// Whether both `new` and `malloc` pass through this program's hooks. They do not where another
/// allocator or a sanitizer has its own `new`, or is linked statically.
bool heap_can_be_counted();

}  // namespace perfgate
