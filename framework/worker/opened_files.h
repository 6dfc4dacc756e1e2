#pragma once

#include <string>
#include <vector>

#include "model/loaded_code.h"

namespace perfgate {

/// The files that this worker has read, or has named to a child, apart from the system's and those
/// that it has written. They are spelled as in a ReadFile, and sorted. It ends the file log.
std::vector<std::string> list_opened_files(const LoadedCode& code);

}  // namespace perfgate
