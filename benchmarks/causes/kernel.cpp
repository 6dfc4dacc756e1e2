#include "stages.h"

std::uint64_t causes::run_in_kernel(const std::string& text) { return run_stages<kKernel>(text); }
