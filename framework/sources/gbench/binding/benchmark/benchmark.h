#pragma once
#pragma GCC system_header

// perfgate_add_benchmarks puts this before Google Benchmark's own header. A benchmark's function
// holds its set-up as well as its loop, and only a pass of the loop is a step. So each kind of loop
// here asks for its passes a few at a time, where it would have taken them all at once. Run
// directly, it is given them all.

#include <cstdint>

namespace benchmark {
class State;
}

namespace perfgate {
namespace gbench {
/// For a range-based loop: how many passes to make before it asks again, where the library would
/// make `left`. With 0 the loop is over.
__attribute__((cold)) std::int64_t more_passes(benchmark::State& state, std::int64_t left);
/// For KeepRunningBatch(), which has fewer than `batch` iterations `left`.
__attribute__((cold)) void refill(benchmark::State& state, std::int64_t batch, std::int64_t& left,
                                  std::int64_t& leftover);
}  // namespace gbench
}  // namespace perfgate

// KeepRunning() and KeepRunningBatch() both call this member. The token that follows its comma
// tells those two calls from its declarations.
#define KeepRunningInternal(count, kind) KeepRunningInternal(PERFGATE_BEFORE_##kind)
#define PERFGATE_BEFORE_bool IterationCount n, bool
#define PERFGATE_BEFORE_false PERFGATE_REFILLED(1), false
#define PERFGATE_BEFORE_true PERFGATE_REFILLED(n), true
#define PERFGATE_REFILLED(n)                      \
  (total_iterations_ >= (n)                       \
       ? (n)                                      \
       : (started_ ? void() : StartKeepRunning(), \
          ::perfgate::gbench::refill(*this, n, total_iterations_, batch_leftover_), (n)))
#include_next <benchmark/benchmark.h>
#undef KeepRunningInternal
#undef PERFGATE_BEFORE_bool
#undef PERFGATE_BEFORE_false
#undef PERFGATE_BEFORE_true
#undef PERFGATE_REFILLED

namespace perfgate {
namespace gbench {
namespace {

using Iterator = benchmark::State::StateIterator;

// An explicit instantiation may name private members.
constexpr benchmark::IterationCount Iterator::* count_member();
constexpr benchmark::State* const Iterator::* state_member();
template <benchmark::IterationCount Iterator::* Count, benchmark::State* const Iterator::* State>
struct Members {
  friend constexpr benchmark::IterationCount Iterator::* count_member() { return Count; }
  friend constexpr benchmark::State* const Iterator::* state_member() { return State; }
};
template struct Members<&Iterator::cached_, &Iterator::parent_>;

}  // namespace
}  // namespace gbench
}  // namespace perfgate

namespace benchmark {

/// A range-based loop prefers this to the library's member, whose operands are const. The passes
/// that are left are counted in `end`, where the library leaves a zero.
static inline __attribute__((always_inline)) bool operator!=(State::StateIterator& at,
                                                             State::StateIterator& end) {
  IterationCount& left = end.*perfgate::gbench::count_member();
  if (__builtin_expect(--left > 0, 1)) {
    return true;
  }
  IterationCount& all = at.*perfgate::gbench::count_member();
  left = all = perfgate::gbench::more_passes(*(at.*perfgate::gbench::state_member()), all);
  return at.operator!=(end);
}

}  // namespace benchmark
