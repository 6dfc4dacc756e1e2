#include "stacks/symbols.h"

#include <elfutils/libdwfl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "io/error.h"
#include "io/text.h"
#include "stacks/names.h"
#include "stacks/scopes.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

constexpr Dwfl_Callbacks kCallbacks{dwfl_linux_proc_find_elf, dwfl_standard_find_debuginfo, nullptr,
                                    nullptr};

/// Empty if the line is unknown, or is a library's.
std::string own_line(Dwfl_Module* file, std::uintptr_t address) {
  constexpr std::array kHeaders{"/usr/include/",   "/include/c++/",     "/lib/gcc/",
                                "/lib/clang/",     "/include/ATen/",    "/include/c10/",
                                "/include/torch/", "/include/perfgate/"};
  int number = 0;
  const char* const path =
      dwfl_lineinfo(dwfl_module_getsrc(file, address), nullptr, &number, nullptr, nullptr, nullptr);
  if (path == nullptr || number == 0 || std::ranges::any_of(kHeaders, [&](const char* part) {
        return std::string_view(path).find(part) != std::string_view::npos;
      })) {
    return "";
  }
  return fmt::format("{}:{}", fs::path(path).filename().string(), number);
}

}  // namespace

ProcessFiles list_process_files() {
  unsetenv("DEBUGINFOD_URLS");  // Or libdw would ask a server about every file.
  ProcessFiles files(dwfl_begin(&kCallbacks), dwfl_end);
  if (!files || dwfl_linux_proc_report(files.get(), getpid()) != 0 ||
      dwfl_report_end(files.get(), nullptr, nullptr) != 0) {
    throw Error(fmt::format("cannot list the files of this process: {}", dwfl_errmsg(-1)));
  }
  return files;
}

Symbols::Symbols(const LoadedCode& code) : files_(list_process_files()) {
  own_files_.insert(code.program);
  for (const fs::path& library : code.own_libraries()) {
    own_files_.insert(fs::weakly_canonical(library));
  }
}

// libdw's own lookup reads the whole table for each address, and LibTorch's is long.
const Symbols::Functions::value_type* Symbols::function_at(Dwfl_Module* file,
                                                           std::uintptr_t address) {
  const auto [entry, is_new] = functions_.try_emplace(file);
  Functions& functions = entry->second;
  for (int index = is_new ? dwfl_module_getsymtab(file) - 1 : 0; index > 0; --index) {
    GElf_Sym symbol{};
    GElf_Addr start = 0;
    const char* const name =
        dwfl_module_getsym_info(file, index, &symbol, &start, nullptr, nullptr, nullptr);
    if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size > 0) {
      functions.try_emplace(start, Function{start + symbol.st_size, name});
    }
  }
  const auto next = functions.upper_bound(address);
  return next != functions.begin() && address < std::prev(next)->second.end ? &*std::prev(next)
                                                                            : nullptr;
}

const Frame& Symbols::frame_at(std::uintptr_t address) {
  const auto [entry, is_new] = frames_.try_emplace(address, Frame{.kind = FrameKind::kLibrary});
  Frame& frame = entry->second;
  if (address < kMaxScopes) {
    return frame = is_new ? numbered_frame(address).frame : frame;
  }
  if (Dwfl_Module* const file = is_new ? dwfl_addrmodule(files_.get(), address) : nullptr) {
    Dwarf_Addr end = 0;
    const std::string path =
        dwfl_module_info(file, nullptr, nullptr, &end, nullptr, nullptr, nullptr, nullptr);
    if (address >= end) {
      return frame;
    }
    // A library's version is left out, so that its functions keep their names through a release.
    frame.file = path.starts_with("[vdso") ? "the kernel" : fs::path(path).filename().string();
    if (const std::size_t version = frame.file.find(".so."); version != std::string::npos) {
      frame.file.resize(version + 3);
    }
    if (const auto* const function = function_at(file, address)) {
      frame.name = short_function_name(function->second.symbol);
      if (own_files_.contains(path) && !is_library_function(frame.name)) {
        frame.kind = FrameKind::kOwn;
      }
    }
  }
  return frame;
}

std::string Symbols::line_at(std::uintptr_t address) {
  if (address < kMaxScopes) {
    return numbered_frame(address).line;
  }
  Dwfl_Module* const file = dwfl_addrmodule(files_.get(), address);
  const auto* const function = file == nullptr ? nullptr : function_at(file, address);
  if (function == nullptr) {
    return "";
  }
  const std::string line = own_line(file, address);
  return line.empty() ? own_line(file, function->first) : line;
}

bool is_in_interpreter(const Frame& frame) {
  return frame.kind == FrameKind::kLibrary &&
         (frame.file.starts_with("python") || frame.file.starts_with("libpython") ||
          frame.file.starts_with("_perfgate_worker")) &&
         !frame.file.ends_with(".py");
}

std::string describe_stack(Symbols& symbols, const std::vector<void*>& stack) {
  std::vector<std::string> names;
  for (void* const frame : stack) {
    const auto returns_to = reinterpret_cast<std::uintptr_t>(frame);
    const std::uintptr_t call = returns_to < kMaxScopes ? returns_to : returns_to - 1;
    const Frame& found = symbols.frame_at(call);
    if (found.kind == FrameKind::kOwn) {
      const std::string line = symbols.line_at(call);
      names.push_back(describe_frame(found) + (line.empty() ? "" : ", at " + line));
      break;
    }
    if (names.empty() && found.file.starts_with("lib") && found.file != "libc.so" &&
        found.file != "libstdc++.so" && !is_in_interpreter(found)) {
      names.push_back(describe_frame(found));
    }
  }
  return join(names, ", called from ");
}

}  // namespace perfgate
