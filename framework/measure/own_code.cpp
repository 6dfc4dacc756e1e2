#include "measure/own_code.h"

#include <link.h>

#include <algorithm>
#include <set>
#include <span>

#include "io/text.h"

namespace perfgate {
namespace {

/// Its notes, which hold its build id if it has one, and the size of its code.
std::string identify(const dl_phdr_info& object) {
  std::string identity;
  for (const auto& segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (segment.p_type == PT_NOTE) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
      identity.append(reinterpret_cast<const char*>(object.dlpi_addr + segment.p_vaddr),
                      segment.p_memsz);
    } else if (segment.p_type == PT_GNU_EH_FRAME ||
               (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0)) {
      identity += fmt::format(" {}", segment.p_memsz);
    }
  }
  return identity;
}

/// With dlopen and dlsym, the loader would allocate what a sanitizer takes for a leak.
std::string_view symbol_names(const link_map& library) {
  std::uintptr_t start = 0;
  std::size_t size = 0;
  for (const ElfW(Dyn)* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry) {
    start = entry->d_tag == DT_STRTAB ? entry->d_un.d_ptr : start;
    size = entry->d_tag == DT_STRSZ ? entry->d_un.d_val : size;
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return {reinterpret_cast<const char*>(start < library.l_addr ? start + library.l_addr : start),
          size};
}

}  // namespace

bool has_compiled_model(const LoadedCode& code) {
  const std::vector<std::filesystem::path> own = code.own_libraries();
  for (const link_map* library = _r_debug.r_map; library != nullptr; library = library->l_next) {
    if (*library->l_name != '\0' &&
        std::ranges::count(own, std::filesystem::absolute(library->l_name)) > 0 &&
        symbol_names(*library).find("AOTInductorModelContainerRun") != std::string_view::npos) {
      return true;
    }
  }
  return false;
}

LoadedCode list_loaded_code() {
  struct Found {
    std::vector<std::string> libraries;
    std::set<std::string> of_libtorch;
  } found;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* data) {
        Found& so_far = *static_cast<Found*>(data);
        if (const std::filesystem::path path = object->dlpi_name; path.has_parent_path()) {
          so_far.libraries.push_back(std::filesystem::absolute(path));
          if (is_part_of_libtorch(path)) {
            so_far.of_libtorch.insert(identify(*object));
          }
        }
        return 0;
      },
      &found);
  return {std::filesystem::read_symlink("/proc/self/exe"), std::move(found.libraries),
          stable_hash(join(found.of_libtorch, "\n"))};
}

}  // namespace perfgate
