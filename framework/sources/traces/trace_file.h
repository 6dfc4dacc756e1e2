#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <streambuf>
#include <vector>

struct gzFile_s;  // NOLINT(readability-identifier-naming): it is zlib's.

namespace perfgate::replay {

inline constexpr std::int64_t kMaxTraceBytes = std::int64_t{1} << 30;

/// The text of a plain or gzipped file, a block at a time. Throws an Error, which does not name the
/// file, if it is unreadable, damaged, or longer than `limit_bytes` when unpacked.
class TraceFile : public std::streambuf {
 public:
  explicit TraceFile(const std::filesystem::path& path, std::int64_t limit_bytes = kMaxTraceBytes);

  /// Whether the text is a tar archive, and in a file that can be read again.
  [[nodiscard]] bool is_archive() const { return archive_; }

 protected:
  int_type underflow() override;

 private:
  int read_block();

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::int64_t limit_bytes_;
  std::int64_t bytes_read_ = 0;
  std::vector<char> block_;
  bool archive_ = false;
};

}  // namespace perfgate::replay
