#pragma once

#ifndef PERFGATE_WITHOUT_TORCH
#include <c10/core/Device.h>
#endif
#include <gtest/gtest.h>
#include <perfgate/options.h>

#include <cstdint>
#include <functional>
#include <type_traits>

/// EXPECT_NO_REGRESSION(step) or EXPECT_NO_REGRESSION(step, perfgate::Options{...})
///
/// Measures `step`, a callable with no arguments, and fails the test if its time or memory has
/// regressed against the stored baseline. What `step` returns is kept from the optimiser and then
/// dropped. The whole test runs again in each of several fresh processes, with LibTorch's
/// generators seeded alike, and `step` runs at least once and usually thousands of times.
#define EXPECT_NO_REGRESSION(...) \
  ::perfgate::detail::expect_no_regression(__FILE__, __LINE__, __VA_ARGS__)

namespace perfgate {

#ifndef PERFGATE_WITHOUT_TORCH
/// The device under test: the one that --device or PERFGATE_DEVICE names, else the GPU if there is
/// one, else the CPU. Throws std::runtime_error if the named device is absent.
c10::Device device();
#endif

/// Not part of the interface.
namespace detail {

/// Runs a step the given number of times. The loop is compiled with the step, so that a timed
/// iteration pays for no indirect call.
using StepLoop = std::function<void(std::int64_t)>;

void run_case(const char* file, int line, const StepLoop& loop, const Options& options);

template <class Step>
void call_and_sink(Step& step) {
  if constexpr (std::is_void_v<std::invoke_result_t<Step&>>) {
    step();
    asm volatile("" : : : "memory");
  } else {
    auto&& result = step();
    if constexpr (std::is_scalar_v<std::remove_reference_t<decltype(result)>>) {
      asm volatile("" : : "r,m"(result) : "memory");
    } else {
      asm volatile("" : : "r"(&result) : "memory");
    }
  }
}

template <class Step>
void expect_no_regression(const char* file, int line, Step&& step, const Options& options = {}) {
  const StepLoop loop = [&step](std::int64_t iterations) {
    for (; iterations > 0; --iterations) {
      call_and_sink(step);
    }
  };
  run_case(file, line, loop, options);
}

}  // namespace detail
}  // namespace perfgate
