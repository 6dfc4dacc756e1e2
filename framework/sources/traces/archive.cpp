// Archives are left to `tar`, which knows all their dialects. It only ever writes to a pipe, so no
// name in an archive chooses a path.

#include "sources/traces/archive.h"

#include <sys/mman.h>

#include <algorithm>
#include <fstream>

#include "io/text.h"
#include "process/supervisor.h"
#include "sources/traces/trace_file.h"

namespace perfgate::replay {
namespace {

constexpr double kTarSeconds = 600;
/// Each takes a pass over the archive.
constexpr std::size_t kMaxExaminedMembers = 64;
/// PyTorch writes a few short keys before "nodes".
constexpr std::size_t kExaminedBytes = 4096;

/// With `whole` false, it stops `tar` once that has given kExaminedBytes.
std::string run_tar(const std::filesystem::path& archive, std::vector<std::string> words,
                    bool whole = true) {
  // tar would take a relative name with a colon for one on another host.
  words.insert(words.begin(), {"tar", "-f", std::filesystem::canonical(archive)});
  Supervisor tar({.command = words,
                  .output = Program::Output::kAnswer,
                  .own_group = true,
                  .max_output_bytes = whole ? kMaxTraceBytes : kExaminedBytes,
                  .withheld = {"TAR_OPTIONS="}});
  try {
    if (const int status = tar.wait(kTarSeconds); status != 0) {
      throw Error(describe_exit(status));
    }
  } catch (const Error& error) {
    if (whole || tar.output().size() <= kExaminedBytes) {
      const std::string_view cause = error.what();
      throw Error(fmt::format("cannot be unpacked by tar: {}",
                              cause.substr(0, cause.find(". Its output"))));
    }
  }
  return tar.output();
}

std::string choose_member(const std::filesystem::path& archive, const std::string& wanted) {
  const std::string listing = run_tar(archive, {"-t"});
  std::vector<std::string_view> files = split(listing, '\n');
  // macOS adds a "._" member for each file's attributes.
  std::erase_if(files, [](std::string_view name) {
    return name.ends_with('/') || name.substr(name.rfind('/') + 1).starts_with("._");
  });
  const auto may_be_trace = [&](std::string_view name) {
    if (!wanted.empty()) {
      return std::filesystem::path(name).lexically_normal() ==
             std::filesystem::path(wanted).lexically_normal();
    }
    return files.size() == 1 || files.size() > kMaxExaminedMembers || name.ends_with(".gz") ||
           run_tar(archive, {"-xO", "--", std::string(name)}, false).find("\"nodes\"") <
               kExaminedBytes;
  };
  std::vector<std::string_view> traces;
  std::ranges::copy_if(files, std::back_inserter(traces), may_be_trace);
  if (traces.size() == 1) {
    return std::string(traces.front());
  }
  const std::string names = one_line(join(traces.empty() ? files : traces, ", ").substr(0, 4000));
  if (!traces.empty()) {
    throw Error("holds several traces; choose one with --member: " + names);
  }
  throw Error(fmt::format("holds no {}; its files are: {}",
                          wanted.empty() ? "execution trace" : one_line(wanted), names));
}

}  // namespace

ExecutionTrace open_trace(const std::filesystem::path& path, const std::string& member) {
  TraceFile file(path);  // It holds a whole archive to the limit, before tar sees it.
  if (!file.is_archive()) {
    return member.empty() ? read_execution_trace(file)
                          : throw Error("is no tar archive in a file, which --member needs");
  }
  const std::string name = choose_member(path, member);
  const Descriptor memory(memfd_create("trace", MFD_CLOEXEC));
  const std::string unpacked = fmt::format("/proc/self/fd/{}", memory.get());
  if (!(std::ofstream(unpacked) << run_tar(path, {"-xO", "--", name}) << std::flush)) {
    throw_errno("cannot be unpacked");
  }
  try {
    TraceFile text(unpacked);
    return read_execution_trace(text);
  } catch (const Error& error) {
    throw Error(fmt::format("its member {} {}", one_line(name), error.what()));
  }
}

}  // namespace perfgate::replay
