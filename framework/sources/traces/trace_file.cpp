#include "sources/traces/trace_file.h"

#include <zlib.h>

#include "io/error.h"
#include "io/files.h"
#include "io/json_reader.h"
#include "io/text.h"

namespace perfgate::replay {

TraceFile::TraceFile(const std::filesystem::path& path, std::int64_t limit_bytes)
    : file_(gzopen(path.c_str(), "rbe"), &gzclose), limit_bytes_(limit_bytes), block_(1 << 18) {
  if (!file_) {
    throw_errno("cannot be read");
  }
  // Unpacking is many times quicker than parsing, so damage and excess are looked for first.
  if (std::filesystem::is_regular_file(path)) {
    constexpr std::size_t kTarMagicOffset = 257;
    archive_ = read_block() > 0 && std::string_view(&block_[kTarMagicOffset], 5) == "ustar" &&
               block_[kTarMagicOffset - 1] == '\0';
    while (read_block() > 0) {
    }
    gzrewind(file_.get());
    bytes_read_ = 0;
  }
}

TraceFile::int_type TraceFile::underflow() {
  const bool first = bytes_read_ == 0;
  const int count = read_block();
  const std::string_view text(block_.data(), count);
  if (first && (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))) {
    throw Error("is UTF-16; a trace must be UTF-8, as PyTorch writes it");
  }
  if (first && text.find('\0') != std::string_view::npos) {
    throw Error("is not text; give JSON or a tar file (not a pipe), either plain or gzipped");
  }
  if (const std::string leftover = describe_git_leftover(text); !leftover.empty()) {
    throw Error(first ? "holds " + leftover : "holds an unresolved merge conflict");
  }
  setg(block_.data(), block_.data(), block_.data() + count);
  return count == 0 ? traits_type::eof() : traits_type::to_int_type(block_.front());
}

int TraceFile::read_block() {
  const int count = gzread(file_.get(), block_.data(), static_cast<unsigned>(block_.size()));
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) {
    throw_errno("cannot be read");
  }
  if (status != Z_OK) {
    throw Error(status == Z_BUF_ERROR ? "is truncated: its gzip data ends early"
                                      : "is corrupt: its gzip data is damaged");
  }
  bytes_read_ += count;
  if (bytes_read_ > limit_bytes_) {
    throw Error(fmt::format("holds more than the limit of {} of text",
                            format_bytes(static_cast<double>(limit_bytes_))));
  }
  return count;
}

}  // namespace perfgate::replay
