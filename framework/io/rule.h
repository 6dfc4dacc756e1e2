#pragma once

#include <cstdint>

namespace perfgate {

/// What a stored number must satisfy; see io/codec.h.
enum class Rule : std::uint8_t { kAny, kNonNegative, kPositive };

}  // namespace perfgate
