#include "model/timings.h"

#include <algorithm>

namespace perfgate {

Profile as_shares(Profile nanoseconds) {
  double total = 0;
  for (const auto& [name, time] : nanoseconds) {
    total += time;
  }
  for (auto& [name, time] : nanoseconds) {
    time /= std::max(total, 1.0);
  }
  return nanoseconds;
}

void Timings::append(const Timings& more) {
  for (const auto clock : {&Timings::rounds, &Timings::host_rounds, &Timings::kernel_rounds}) {
    for (const auto& [name, times] : more.*clock) {
      std::vector<double>& all = (this->*clock)[name];
      all.insert(all.end(), times.begin(), times.end());
    }
  }
  kernels = more.kernels ? more.kernels : kernels;
  launch_bound = launch_bound || more.launch_bound;
  clocks_mhz.insert(clocks_mhz.end(), more.clocks_mhz.begin(), more.clocks_mhz.end());
  std::ranges::copy(more.own_wait_shares, std::back_inserter(own_wait_shares));
  throttled_rounds += more.throttled_rounds;
  starved_rounds += more.starved_rounds;
  slice_calls = std::max(slice_calls, more.slice_calls);
}

}  // namespace perfgate
