#pragma once

// Edits the variables of a Program, which are "NAME=value".

#include <string>
#include <vector>

namespace perfgate {

/// The value in `variables`, or else this process's own.
std::string value_in(const std::vector<std::string>& variables, const std::string& name);
void set_variable(std::vector<std::string>& variables, const std::string& name,
                  const std::string& value);
/// Puts `entry` first in a list such as PATH.
void prepend_to(std::vector<std::string>& variables, const std::string& name,
                const std::string& entry);

}  // namespace perfgate
