#include "stacks/unwind.h"

#include <elfutils/libdwfl.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "io/error.h"
#include "io/text.h"

namespace perfgate {

Unwinder::Unwinder() : files_(list_process_files()) {
  static constexpr Dwfl_Thread_Callbacks kFromCopies{
      .next_thread =
          [](Dwfl* /*files*/, void* walk, void** thread_walk) {
            return std::exchange(*thread_walk, walk) == nullptr ? getpid() : 0;
          },
      .get_thread = nullptr,
      .memory_read =
          [](Dwfl* /*files*/, Dwarf_Addr address, Dwarf_Word* word, void* data) {
            Walk& walk = *static_cast<Walk*>(data);
            const std::uintptr_t offset = address - walk.copy->address;
            if (offset >= walk.contents.size() || walk.contents.size() - offset < sizeof *word) {
              return false;
            }
            std::memcpy(word, &walk.contents[offset], sizeof *word);
            walk.highest_read = std::max(walk.highest_read, address);
            return true;
          },
      .set_initial_registers =
          [](Dwfl_Thread* thread, void* walk) {
            const StackCopy& copy = *static_cast<Walk*>(walk)->copy;
            dwfl_thread_state_register_pc(thread, copy.instruction);
            return dwfl_thread_state_registers(thread, 0, copy.registers.size(),
                                               copy.registers.data());
          },
      .detach = nullptr,
      .thread_detach = nullptr};
  if (!dwfl_attach_state(files_.get(), nullptr, getpid(), &kFromCopies, &walk_)) {
    throw Error(fmt::format("cannot unwind the stacks of this process: {}", dwfl_errmsg(-1)));
  }
}

// Without one, libdw would guess by the frame pointer, and pass over the functions that have none.
bool Unwinder::has_table(std::uintptr_t address) {
  const auto [known, is_new] = has_table_.try_emplace(address, false);
  if (is_new) {
    Dwarf_Addr bias = 0;
    Dwarf_CFI* const tables = dwfl_module_eh_cfi(dwfl_addrmodule(files_.get(), address), &bias);
    Dwarf_Frame* rules = nullptr;
    known->second = dwarf_cfi_addrframe(tables, address - bias, &rules) == 0;
    std::free(rules);
  }
  return known->second;
}

bool Unwinder::add_frame(std::uintptr_t address) {
  std::vector<std::uintptr_t>& frames = walk_.found.frames;
  if (!frames.empty()) {
    // The latest frame ends with the address that it returns to, so the scopes below are inside it.
    const auto& scopes = walk_.copy->scopes.scopes;
    while (walk_.scopes_left > 0 && scopes[walk_.scopes_left - 1].place < walk_.highest_read) {
      frames.insert(std::prev(frames.end()), scopes[--walk_.scopes_left].number);
    }
    if (address == walk_.outermost) {
      frames.pop_back();
      walk_.found.is_whole = true;
      return false;
    }
  }
  if (address <= kMaxScopes) {
    return false;
  }
  frames.push_back(frames.empty() ? address : address - 1);  // In the call, and not after it.
  const OpenScopes& open = walk_.copy->scopes;
  return frames.size() + open.scopes.size() + open.depth < Stacks::kMaxDepth &&
         has_table(frames.back());
}

Unwound Unwinder::unwind(const StackCopy& copy, std::string_view contents,
                         std::uintptr_t outermost) {
  walk_ = {&copy, contents, outermost, 0, copy.scopes.count};
  const auto on_frame = [](Dwfl_Frame* frame, void* self) -> int {
    Dwarf_Addr address = 0;
    return dwfl_frame_pc(frame, &address, nullptr) &&
                   static_cast<Unwinder*>(self)->add_frame(address)
               ? DWARF_CB_OK
               : DWARF_CB_ABORT;
  };
  dwfl_getthread_frames(files_.get(), getpid(), on_frame, this);
  for (std::size_t depth = copy.scopes.depth; depth > 0; --depth) {
    walk_.found.frames.push_back(copy.scopes.functions[depth - 1]);
  }
  return std::move(walk_.found);
}

}  // namespace perfgate
