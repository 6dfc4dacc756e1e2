#include "sources/gtest/plain_process.h"

#include <poll.h>
#include <sys/prctl.h>

#include <cerrno>
#include <cstdlib>

#include "gate/protocol.h"
#include "io/system.h"
#include "io/text.h"
#include "measure/host_memory.h"
#include "measure/process_tree.h"
#include "sources/gtest/load_hook.h"

namespace perfgate {
namespace {

constinit bool is_plain = false;

[[gnu::constructor(101)]] void wait_if_plain() {
  const auto socket = parse_number<int>(environment_variable(kWorkerVariable));
  is_plain = socket && !environment_variable(kPlainVariable).empty();
  unsetenv(kPlainVariable);
  if (is_plain) {
    // Whether the kernel has a huge page to spare is chance, and changes 512 faults into one.
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    pollfd message{*socket, POLLIN, 0};
    while (poll(&message, 1, -1) < 0 && errno == EINTR) {
    }
  }
}

}  // namespace

bool is_plain_process() { return is_plain; }

PlainStart::PlainStart() {
  const auto load_ns = static_cast<double>(process_ns());
  const auto control_ns = static_cast<double>(libtorch_load_ns());
  loaded[Cost::kLoadNs] = load_ns;
  loaded[Cost::kOwnLoadNs] = load_ns - control_ns;
  loaded[Cost::kOwnLoadShare] = control_ns > 0 ? load_ns / control_ns - 1 : 0;
  loaded[Cost::kLoadedBytes] = static_cast<double>(own_status_bytes("RssAnon:"));
}

}  // namespace perfgate
