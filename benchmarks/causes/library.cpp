#include "stages.h"

std::uint64_t causes::run_in_library(const std::string& text) { return run_stages<kLibrary>(text); }
