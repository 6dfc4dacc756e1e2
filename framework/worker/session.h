#pragma once

#include <perfgate/options.h>

#include <memory>
#include <optional>
#include <string>

#include "worker/plain_process.h"
#include "worker/source.h"

namespace perfgate {

/// Throws an Error that names an option which is out of range.
CaseInfo describe_case(const std::string& test, const Options& options);

/// A process's life as a worker: it introduces itself, serves the cases of one test, and reports
/// how that ended.
class Session {
 public:
  /// Null unless an orchestrator has started this process. It sets the allocator's policy, and so
  /// should come early.
  static std::unique_ptr<Session> join();
  explicit Session(Channel channel) : channel_(std::move(channel)) {}

  /// Returns once the selected test may begin. `source` must outlast the session's cases.
  void greet(Source& source);
  /// In place of that: says why the tests cannot be run, and ends the process.
  [[noreturn]] void refuse(const std::string& reason);
  /// Measures a case as the orchestrator asks, until it says to proceed.
  void serve(const CaseInfo& info, const Loop& loop, const Options& options);
  /// The first failure is the one that is reported.
  void fail(const std::string& message);
  void skip(const std::string& reason);
  [[nodiscard]] bool has_ended() const { return outcome_.failure || outcome_.skip_reason; }
  void finish();

 private:
  Channel channel_;
  Source* source_ = nullptr;
  std::unique_ptr<Device> device_;
  std::optional<PlainStart> plain_;
  Finished outcome_;
};

}  // namespace perfgate
