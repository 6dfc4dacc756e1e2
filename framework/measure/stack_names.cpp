#include "measure/stack_names.h"

#include <dlfcn.h>
#include <link.h>

#include <boost/core/demangle.hpp>
#include <filesystem>

#include "io/text.h"

namespace perfgate {

std::string describe_stack(const heap::Stack& stack) {
  std::vector<std::string> names;
  for (void* const frame : stack) {
    const char* const call = static_cast<const char*>(frame) - 1;
    Dl_info symbol{};
    void* loaded = nullptr;
    if (dladdr1(call, &symbol, &loaded, RTLD_DL_LINKMAP) == 0) {
      continue;
    }
    const link_map& object = *static_cast<const link_map*>(loaded);
    const std::string file = std::filesystem::path(symbol.dli_fname).filename();
    const bool in_program = *object.l_name == '\0';
    if (!in_program &&
        (!names.empty() || file.starts_with("libc.so") || file.starts_with("libstdc++.so"))) {
      continue;
    }
    if (symbol.dli_sname == nullptr) {
      names.push_back(
          fmt::format("{}+{:#x}", file, reinterpret_cast<std::uintptr_t>(call) - object.l_addr));
    } else {
      const std::string name = boost::core::demangle(symbol.dli_sname);
      names.push_back(fmt::format("{} in {}", name.substr(0, name.find_first_of("(<")), file));
    }
    if (in_program) {
      break;
    }
  }
  return join(names, ", called from ");
}

}  // namespace perfgate
