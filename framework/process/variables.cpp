#include "process/variables.h"

#include <ranges>

#include "io/system.h"

namespace perfgate {

std::string value_in(const std::vector<std::string>& variables, const std::string& name) {
  for (const std::string& variable : std::views::reverse(variables)) {
    if (variable.starts_with(name + "=")) {
      return variable.substr(name.size() + 1);
    }
  }
  return environment_variable(name.c_str());
}

void set_variable(std::vector<std::string>& variables, const std::string& name,
                  const std::string& value) {
  std::erase_if(variables, [&](const std::string& one) { return one.starts_with(name + "="); });
  variables.push_back(name + "=" + value);
}

void prepend_to(std::vector<std::string>& variables, const std::string& name,
                const std::string& entry) {
  const std::string rest = value_in(variables, name);
  set_variable(variables, name, rest.empty() ? entry : entry + ":" + rest);
}

}  // namespace perfgate
