#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "model/loaded_code.h"
#include "model/stacks.h"

struct Dwfl;
struct Dwfl_Module;

namespace perfgate {

/// libdw's view of the files that this process has loaded.
using ProcessFiles = std::unique_ptr<Dwfl, void (*)(Dwfl*)>;
ProcessFiles list_process_files();

/// Names addresses in this process's code, from its files' symbol tables, and numbered frames.
class Symbols {
 public:
  explicit Symbols(const LoadedCode& code);

  const Frame& frame_at(std::uintptr_t address);
  /// As "file:line". Where a library's header was inlined, it is the function's first line. Empty
  /// without debug information.
  std::string line_at(std::uintptr_t address);

 private:
  struct Function {
    std::uintptr_t end;
    const char* symbol;
  };
  using Functions = std::map<std::uintptr_t, Function>;
  /// With the address at which it starts. Null if it has no symbol.
  const Functions::value_type* function_at(Dwfl_Module* file, std::uintptr_t address);

  ProcessFiles files_;
  std::set<std::string> own_files_;
  std::map<Dwfl_Module*, Functions> functions_;
  std::map<std::uintptr_t, Frame> frames_;
};

/// Whether it is the native code that runs Python, which says less than the function that it runs.
bool is_in_interpreter(const Frame& frame);

/// Names the innermost function of the project's, and the innermost of a library that it called,
/// apart from the C and C++ runtimes. The return addresses have the innermost first.
std::string describe_stack(Symbols& symbols, const std::vector<void*>& stack);

}  // namespace perfgate
