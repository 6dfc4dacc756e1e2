#pragma once

#include <functional>
#include <vector>

namespace own_code {

using Step = std::function<void()>;

struct Workload {
  const char* name;
  Step (*make)();
  int threads = 1;  ///< LibTorch's.
};

std::vector<Workload> workloads();
std::vector<Workload> long_workloads();
std::vector<Workload> faulty_workloads();
void use_threads(int threads);

}  // namespace own_code
