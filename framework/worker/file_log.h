#pragma once

// What a worker's hooks do with the paths that pass through them. It neither allocates nor locks,
// since a file may be opened in a signal's handler or after a fork. Outside a worker it does
// nothing.

#include <cstdint>
#include <string_view>
#include <vector>

namespace perfgate::file_log {

enum class Use : std::uint8_t {
  kLookUp,  ///< It is swapped, so that a file's size is that of what is read.
  kRead,    ///< It is swapped and noted.
  kUpdate,  ///< It is only noted, since a kept copy must not be written.
};

/// Gives the path to use in its place, which in a reference build may be that of a kept copy.
/// `folder` is as for openat().
const char* pass_path(int folder, const char* path, Use use);
/// A word of a child's command line, or all of a shell's.
void note_command(const char* words);

struct Entry {
  std::string_view text;  ///< As in a ReadFile. A command is like a relative path.
  bool is_command;
};
/// Does nothing but have the linker take in the hooks, whose names a sanitizer may already define.
void link_hooks();
/// Nothing more is noted.
void stop();
/// Throws an Error if there were too many.
std::vector<Entry> entries();
/// By the clock that stamps files.
std::int64_t started_ns();

}  // namespace perfgate::file_log
