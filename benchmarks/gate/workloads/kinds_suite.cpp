// One workload for each real kind of regression. true_sizes measures how large each one is.

#include <ATen/Context.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/tanh_cpu_dispatch.h>
#include <torch/library.h>

#include <array>
#include <chrono>
#include <limits>
#include <memory>
#include <thread>
#include <vector>

#include "workloads/host_work.h"
#include "workloads/workload.h"

TORCH_LIBRARY(gate_bench, library) { library.def("exp_series(Tensor input) -> Tensor"); }

namespace gate_bench {
namespace {

Step extra_copy(bool regressed) {
  return [regressed, x = at::randn({512, 512}), y = at::randn({512, 512})] {
    (regressed ? x.clone() : x).mul(y).add(y).relu();
  };
}

Step non_contiguous(bool regressed) {
  const at::Tensor square = at::randn({200, 200});
  return [x = at::randn({200, 200}), operand = regressed ? square.t() : square] {
    x.add(operand).softmax(1);
  };
}

Step added_sleep(bool regressed) {
  return [regressed, x = at::randn({128, 512}), weight = at::randn({512, 512})] {
    const at::Tensor hidden = x.mm(weight);
    if (regressed) {
      std::this_thread::sleep_for(std::chrono::microseconds(300));
    }
    hidden.relu();
  };
}

Step slower_cpp(bool regressed) {
  return [x = at::randn({64, 256}), weight = at::randn({256, 256}),
          words = std::vector<std::uint32_t>(regressed ? 55'000 : 20'000, 1)] {
    const at::Tensor hidden = x.mm(weight);
    hash_words(words);
    hidden.relu();
  };
}

/// Overrides a CPU kernel for as long as the result lives.
template <class Kernel>
std::shared_ptr<torch::Library> register_cpu_kernel(const char* space, const char* name,
                                                    Kernel* kernel) {
  auto library = std::make_shared<torch::Library>(torch::Library::IMPL, space,
                                                  c10::DispatchKey::CPU, __FILE__, __LINE__);
  library->impl(name, kernel);
  return library;
}

template <int Terms>
at::Tensor exp_series(const at::Tensor& input) {
  at::Tensor output = at::empty_like(input);
  const auto* from = input.const_data_ptr<float>();
  auto* to = output.mutable_data_ptr<float>();
  const std::int64_t count = input.numel();
  for (std::int64_t i = 0; i < count; ++i) {
    float sum = 1;
    for (int term = Terms; term > 0; --term) {
      sum = 1 + (sum * from[i] / static_cast<float>(term));
    }
    to[i] = sum;
  }
  return output;
}

Step custom_kernel(bool regressed) {
  const auto kernel =
      register_cpu_kernel("gate_bench", "exp_series", regressed ? exp_series<11> : exp_series<9>);
  const auto op = c10::Dispatcher::singleton()
                      .findSchemaOrThrow("gate_bench::exp_series", "")
                      .typed<at::Tensor(const at::Tensor&)>();
  return [kernel, op, x = at::randn({256, 256})] { op.call(x).sum(); };
}

/// Deterministic mode, which fills every uninitialised tensor, for as long as this lives.
class DeterministicMode {
 public:
  DeterministicMode() { at::globalContext().setDeterministicAlgorithms(true, false); }
  ~DeterministicMode() { at::globalContext().setDeterministicAlgorithms(false, false); }
  DeterministicMode(const DeterministicMode&) = delete;
  DeterministicMode(DeterministicMode&&) = delete;
  DeterministicMode& operator=(const DeterministicMode&) = delete;
  DeterministicMode& operator=(DeterministicMode&&) = delete;
};

Step global_setting(bool regressed) {
  return [mode = regressed ? std::make_shared<DeterministicMode>() : nullptr,
          x = at::randn({256, 1024})] { at::layer_norm(x.clone(), {1024}); };
}

// AMD's Zen adds and multiplies denormals at nearly full speed, but log is slow on them there too.
Step denormal_input(bool regressed) {
  const at::Tensor x = at::rand({1 << 17}).add_(1);
  if (regressed) {
    x.narrow(0, 0, x.numel() / 32).mul_(std::numeric_limits<float>::min() / 16);
  }
  return [x] { x.log().sum(); };
}

at::Tensor tanh_twice(const at::Tensor& input) {
  at::Tensor output = at::cpu::tanh(input);
  return at::cpu::tanh_out(output, input);
}

// A replay of the stored trace calls the slower kernel too, so only the backstop can see this one.
Step stock_override(bool regressed) {
  return [kernel = regressed ? register_cpu_kernel("aten", "tanh", tanh_twice) : nullptr,
          x = at::randn({256, 256})] { x.tanh(); };
}

constexpr std::array kKinds{
    Kind{.name = "extra_copy", .make = extra_copy},
    Kind{.name = "non_contiguous", .make = non_contiguous},
    Kind{.name = "sleep", .make = added_sleep},
    Kind{.name = "slower_cpp", .make = slower_cpp},
    Kind{.name = "custom_kernel", .make = custom_kernel},
    Kind{.name = "global_setting", .make = global_setting},
    Kind{.name = "denormal_input", .make = denormal_input},
    Kind{.name = "stock_override", .make = stock_override},
};

}  // namespace

std::span<const Kind> kinds_suite() { return kKinds; }

}  // namespace gate_bench
