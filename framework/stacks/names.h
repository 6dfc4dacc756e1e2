#pragma once

#include <string>
#include <string_view>

namespace perfgate {

/// What a person calls a symbol's function: without types, and the same for all its clones. A
/// lambda is named for the function that it is written in, also where a library's template has
/// taken it in. An ATen operator has its schema's name.
std::string short_function_name(const std::string& symbol);

/// Whether a short name is of the C++ library, LibTorch, perfgate or a framework for tests or
/// bindings, which headers put in any file.
bool is_library_function(std::string_view name);

}  // namespace perfgate
