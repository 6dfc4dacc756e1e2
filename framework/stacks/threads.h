#pragma once

// What a signal's handler can find out about the threads of its process.

#include <sys/types.h>
#include <ucontext.h>

#include <array>
#include <cstdint>

#include "io/files.h"

namespace perfgate {

class OtherThreads {
 public:
  OtherThreads();

  /// Leaves out the calling thread, and those that sleep. False if there is none.
  bool signal_those_at_work(int signal);

 private:
  bool is_at_work(pid_t thread, const char* name);

  Descriptor tasks_;
  /// By a hash of a thread's id: its processor time, if it was last seen asleep. Otherwise 0.
  std::array<std::int64_t, 4096> asleep_at_ns_{};
};

bool is_in_system_call(const ucontext_t& context);

}  // namespace perfgate
