#pragma once

#include <functional>
#include <vector>

namespace own_code {

using Step = std::function<void()>;

struct Workload {
  const char* name;
  Step (*make)();
};

std::vector<Workload> workloads();
void use_one_thread();

}  // namespace own_code
