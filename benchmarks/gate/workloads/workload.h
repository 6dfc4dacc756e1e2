#pragma once

#include <functional>
#include <span>

namespace gate_bench {

/// One iteration of a workload. It owns its inputs, and any global state that it has changed.
using Step = std::function<void()>;

/// A case of the Main suite. Regressions are added to it from outside: see injection.h.
struct Workload {
  const char* name;
  Step (*make)();
  bool uses_tensors = true;
};

/// A case of the Kinds suite: one workload, with and without one real kind of regression.
struct Kind {
  const char* name;
  Step (*make)(bool regressed);
};

std::span<const Workload> main_suite();
std::span<const Kind> kinds_suite();

/// Puts LibTorch on one intra-op thread, as perfgate does for its own cases.
void use_one_thread();

}  // namespace gate_bench
