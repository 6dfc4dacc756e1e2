#pragma once

#include <cstddef>
#include <initializer_list>

namespace mock_gpu {

inline constexpr std::size_t kTotalBytes = std::size_t{80} << 30;

/// Ends the process, as a real library's kernel would fault, if any is the host's pageable memory.
void require_on_card(const char* function, std::initializer_list<const void*> pointers);

}  // namespace mock_gpu
