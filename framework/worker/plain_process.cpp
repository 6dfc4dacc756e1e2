#include "worker/plain_process.h"

#include <poll.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "gate/protocol.h"
#include "io/system.h"
#include "io/text.h"
#include "measure/host_memory.h"
#include "measure/process_tree.h"
#include "worker/load_hook.h"

namespace perfgate {
namespace {

constinit bool is_plain = false;
constinit int socket_to_wait_on = -1;

[[gnu::constructor(101)]] void begin_if_plain() {
  const auto socket = parse_number<int>(environment_variable(kWorkerVariable));
  is_plain = socket && !environment_variable(kPlainVariable).empty();
  unsetenv(kPlainVariable);
  if (is_plain) {
    // Whether the kernel has a huge page to spare is chance, and changes 512 faults into one.
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    socket_to_wait_on = *socket;
  }
  if (&kWaitsItself == nullptr) {
    wait_if_plain();
  }
}

}  // namespace

bool is_plain_process() { return is_plain; }

void wait_if_plain() {
  pollfd message{socket_to_wait_on, POLLIN, 0};
  while (is_plain && poll(&message, 1, -1) < 0 && errno == EINTR) {
  }
}

PlainStart::PlainStart(std::int64_t fixed_load_ns) {
  const auto load_ns = static_cast<double>(process_ns());
  const auto control_ns = static_cast<double>(std::max(fixed_load_ns, libtorch_load_ns()));
  loaded[Cost::kLoadNs] = load_ns;
  loaded[Cost::kOwnLoadNs] = load_ns - control_ns;
  loaded[Cost::kOwnLoadShare] = control_ns > 0 ? load_ns / control_ns - 1 : 0;
  loaded[Cost::kLoadedBytes] = static_cast<double>(own_status_bytes("RssAnon:"));
}

}  // namespace perfgate
