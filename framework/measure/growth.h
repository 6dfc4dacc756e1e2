#pragma once

#include <cstdint>
#include <optional>

#include "measure/call_log.h"

namespace perfgate {

/// Follows one kind of memory through successive windows of calls.
class Growth {
 public:
  Growth(MemoryUse LoggedCall::* kind, std::int64_t jitter) : kind_(kind), jitter_(jitter) {}

  /// Whether it has risen within every window so far, and never fallen back to an earlier one's
  /// level, as a buffer does that is emptied now and then. The call before `window` comes first.
  bool goes_on(CallLog window);

  /// Lowers the last window's level by bytes that have been let go since. They may have been part
  /// of it, and their loss would otherwise read as a fall and hide a leak.
  void discount(std::int64_t bytes);

  /// For each call of the latest window.
  [[nodiscard]] std::int64_t leak_bytes() const { return leak_bytes_; }
  /// Whether it grew clearly less in that than in the one before.
  [[nodiscard]] bool slackens() const { return slackens_; }

 private:
  [[nodiscard]] std::int64_t least(CallLog calls) const;
  /// By its typical call, and so without a few large blocks that are kept.
  [[nodiscard]] std::int64_t steady_growth(CallLog calls) const;

  MemoryUse LoggedCall::* kind_;
  std::int64_t jitter_;
  bool growing_ = true;
  std::optional<std::int64_t> floor_;
  std::int64_t creep_ = 0;
  std::int64_t leak_bytes_ = 0;
  double rate_ = 0;
  bool slackens_ = false;
};

}  // namespace perfgate
