#pragma once

// What a command does before it writes a file, so that no output destroys one. `place` stands for
// the file in errors.

#include <cstdint>
#include <filesystem>
#include <string>

namespace perfgate {

/// Throws an Error unless a file can be written there. Makes missing folders, and leaves what is
/// there untouched.
void require_writable(const std::string& place, const std::filesystem::path& path);

/// The same, and a file there must be empty or `own`: an earlier output of that `kind`.
void require_output(const std::string& place, const std::filesystem::path& path,
                    const std::string& kind, bool own);

/// require_writable(), and a file there must not be one that perfgate reads.
void require_room_for_export(const std::string& place, const std::filesystem::path& path);

/// Whether it is a file that starts with a JSON object which has this key, and no format version
/// above `newest`. It may be cut short, and of any size.
bool starts_with_key(const std::filesystem::path& path, const std::string& key,
                     std::int64_t newest = 1);

/// Renames a file NAME.json that holds anything to NAME.1.json, or the first such name that is
/// free, and says so on standard error.
void set_aside(const std::filesystem::path& path);

}  // namespace perfgate
