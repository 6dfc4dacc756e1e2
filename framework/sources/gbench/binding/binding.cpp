// Connects a project's own Google Benchmark to the driver. The linker sends the program's calls of
// a few of the library's functions here, as cmake/PerfgateAddBenchmarks.cmake asks it to.

#include <benchmark/benchmark.h>

#include <sstream>
#include <string_view>
#include <utility>

#include "driver.h"

using benchmark::State;

/// Declares the library's function `symbol` as real_`name`, and begins the one that stands in for
/// it. It is weak, since no version of the library has them all.
#define PERFGATE_WRAP(Result, name, symbol, ...)                                   \
  extern "C" [[gnu::weak]] Result real_##name(__VA_ARGS__) asm("__real_" #symbol); \
  extern "C" Result wrap_##name(__VA_ARGS__) asm("__wrap_" #symbol);               \
  Result wrap_##name(__VA_ARGS__)

namespace perfgate::gbench {
namespace {

constexpr const char* kPassCounter = "perfgate_passes";

/// The loop that this thread is in.
struct OpenLoop {
  const State* state = nullptr;
  Run run{};
  bool is_repetition = false;
};
thread_local OpenLoop open_loop;
/// Calls to the library from this file go through.
thread_local bool is_own_call = false;
bool has_served = false;
/// Of the first thread's latest run. Only a repetition has as many as the run before it.
benchmark::IterationCount latest_iterations = 0;

bool is_gated(const State* state) { return open_loop.state == state && !is_own_call; }

void call_library(void (*action)(State&), State& state) {
  is_own_call = true;
  action(state);
  is_own_call = false;
}

/// The library's clock stands for all of the loop. So it finds each run too short, and makes the
/// next ten times as long, whatever the machine does.
std::int64_t take_grant(State& state, std::int64_t batch, bool has_stopped) {
  Run& run = open_loop.run;
  if (open_loop.state != &state) {
    if (has_stopped) {
      return 0;
    }
    call_library([](State& same) { same.PauseTiming(); }, state);
    open_loop = {
        &state,
        {state.thread_index(), state.threads()},
        state.thread_index() == 0 &&
            std::exchange(latest_iterations, state.max_iterations) == state.max_iterations};
  }
  run.room = (state.max_iterations - run.passes * batch + batch - 1) / batch;
  const Grant grant = wait_for_grant(run);
  run.passes += grant.passes;
  if (grant.passes > 0) {
    return grant.passes;
  }
  // What follows the loop may count on iterations(), which is this less what was not run.
  const_cast<benchmark::IterationCount&>(state.max_iterations) = run.passes * batch;
  state.counters[kPassCounter] = {static_cast<double>(run.passes), benchmark::Counter::kIsRate};
  if (!has_stopped) {
    call_library(
        [](State& same) {
          same.SetIterationTime(1e-7);
          same.ResumeTiming();
        },
        state);
  }
  // The library aborts if it is to average two repetitions, and a third was cut short.
  if (grant.is_last || open_loop.is_repetition) {
    call_library([](State& same) { same.SkipWithError("perfgate needs no more"); }, state);
  }
  open_loop = {};
  return 0;
}

/// Version 1.8 has SkipWithMessage(), and wants a unit for a time.
template <class Same = State>
constexpr auto has_stopped(const Same& state, int /*preferred*/) -> decltype(state.skipped()) {
  return state.skipped();
}
bool has_stopped(const State& state, long /*otherwise*/) { return state.error_occurred(); }
template <class Same = State>
constexpr const char* unit_of_time(int /*preferred*/, decltype(&Same::SkipWithMessage) = nullptr) {
  return "s";
}
template <class Same = State>
constexpr const char* unit_of_time(long /*otherwise*/) {
  return "";
}

class Reporter : public benchmark::BenchmarkReporter {
 public:
  Reporter() { SetOutputStream(&text); }

  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      const auto rate = [&](const char* name) {
        const auto counter = run.counters.find(name);
        return counter == run.counters.end() ? 0 : counter->second.value;
      };
      if (run.run_type == Run::RT_Iteration && rate(kPassCounter) > 0) {
        const double steps = rate(kPassCounter) / static_cast<double>(run.threads);
        tell_throughput(rate("items_per_second") / steps, rate("bytes_per_second") / steps);
      }
    }
  }

  std::stringstream text;
};

/// These outrank the library's variables in the environment.
void set_flags(bool lists, const std::string& least_seconds) {
  std::vector<std::string> flags{
      "perfgate",
      "--benchmark_out=",
      "--benchmark_repetitions=1",
      "--benchmark_report_aggregates_only=false",
      "--benchmark_display_aggregates_only=false",
      "--benchmark_min_time=" + least_seconds + unit_of_time(0),
      lists ? "--benchmark_list_tests=true" : "--benchmark_list_tests=false"};
  std::vector<char*> words;
  words.reserve(flags.size());
  for (std::string& flag : flags) {
    words.push_back(flag.data());
  }
  static char program[] = "perfgate";  // The library keeps this pointer.
  words.front() = program;
  int count = static_cast<int>(words.size());
  benchmark::Initialize(&count, words.data());
}

std::string run_matching(const std::string& pattern) {
  Reporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter, pattern);
  return reporter.text.str();
}

std::vector<std::string> list_benchmarks() {
  set_flags(/*lists=*/true, "1");
  std::istringstream lines(run_matching("."));
  std::vector<std::string> names;
  for (std::string name; std::getline(lines, name);) {
    names.push_back(name);
  }
  return names;
}

void run_benchmark(const std::string& name, bool briefly) {
  std::string pattern = "^";
  for (const char letter : name) {
    pattern +=
        std::string_view(R"(.[\()*+?{|^$)").find(letter) == std::string_view::npos ? "" : "\\";
    pattern += letter;
  }
  set_flags(/*lists=*/false, briefly ? "1e-9" : "1000");
  open_loop = {};  // A benchmark that has broken out of its loop has left it open.
  latest_iterations = 0;
  run_matching(pattern + "$");
}

/// Whether a call of RunSpecifiedBenchmarks() is the program's own in a worker, and has been seen
/// to.
bool serves() {
  static bool is_serving = false;
  if (!is_worker() || is_serving) {
    return false;
  }
  if (!has_served) {
    has_served = is_serving = true;
    benchmark::RegisterMemoryManager(nullptr);  // It would have a run of its own, on one thread.
    serve({list_benchmarks, run_benchmark});
    is_serving = false;
  }
  return true;
}

}  // namespace

std::int64_t more_passes(State& state, std::int64_t left) {
  return is_worker() ? take_grant(state, 1, has_stopped(state, 0)) : left;
}

void refill(State& state, std::int64_t batch, std::int64_t& left, std::int64_t& leftover) {
  if (is_worker()) {
    left = batch * take_grant(state, batch, has_stopped(state, 0));
    leftover = left == 0 ? 0 : open_loop.run.passes * batch - state.max_iterations;
  }
}

}  // namespace perfgate::gbench

using namespace perfgate::gbench;

extern "C" int real_main(int argc, char** argv, char** variables) asm("__real_main");
extern "C" int wrap_main(int argc, char** argv, char** variables) asm("__wrap_main");
int wrap_main(int argc, char** argv, char** variables) {
  return real_main(take_arguments(argc, argv), argv, variables);
}

// Every argument of these is a pointer, a std::string too.
#define PERFGATE_WRAP_RUN(name, symbol)                                         \
  PERFGATE_WRAP(std::size_t, name, symbol, void* one, void* two, void* three) { \
    return serves() ? 1 : real_##name(one, two, three);                         \
  }
// clang-format off
PERFGATE_WRAP_RUN(run, _ZN9benchmark22RunSpecifiedBenchmarksEv)
PERFGATE_WRAP_RUN(run_to_one, _ZN9benchmark22RunSpecifiedBenchmarksEPNS_17BenchmarkReporterE)
PERFGATE_WRAP_RUN(run_to_two, _ZN9benchmark22RunSpecifiedBenchmarksEPNS_17BenchmarkReporterES1_)
PERFGATE_WRAP_RUN(run_some, _ZN9benchmark22RunSpecifiedBenchmarksENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE)
PERFGATE_WRAP_RUN(run_some_to_one, _ZN9benchmark22RunSpecifiedBenchmarksEPNS_17BenchmarkReporterENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE)
PERFGATE_WRAP_RUN(run_some_to_two, _ZN9benchmark22RunSpecifiedBenchmarksEPNS_17BenchmarkReporterES1_NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE)

#define PERFGATE_WRAP_SKIP(name, symbol, Text, is_error)               \
  PERFGATE_WRAP(void, name, symbol, State* state, Text message) {      \
    if (is_worker() && !is_own_call) {                                 \
      end_benchmark(message, is_error);                                \
    }                                                                  \
    real_##name(state, message);                                       \
  }
PERFGATE_WRAP_SKIP(fail_with_letters, _ZN9benchmark5State13SkipWithErrorEPKc, const char*, true)
PERFGATE_WRAP_SKIP(fail, _ZN9benchmark5State13SkipWithErrorERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE, const std::string&, true)
PERFGATE_WRAP_SKIP(skip, _ZN9benchmark5State15SkipWithMessageERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE, const std::string&, false)
// clang-format on

// A worker would lose its channel, and its processes are meant to differ in their addresses.
PERFGATE_WRAP(void, restart, _ZN9benchmark23MaybeReenterWithoutASLREiPPc, int argc, char** argv) {
  if (!is_worker()) {
    real_restart(argc, argv);
  }
}

PERFGATE_WRAP(void, pause, _ZN9benchmark5State11PauseTimingEv, State* state) {
  if (!is_gated(state)) {
    real_pause(state);
  } else if (state->thread_index() == 0) {
    set_paused(true);
  }
}

PERFGATE_WRAP(void, resume, _ZN9benchmark5State12ResumeTimingEv, State* state) {
  if (!is_gated(state)) {
    real_resume(state);
  } else if (state->thread_index() == 0) {
    set_paused(false);
  }
}

PERFGATE_WRAP(void, set_time, _ZN9benchmark5State16SetIterationTimeEd, State* state,
              double seconds) {
  if (!is_gated(state)) {
    real_set_time(state, seconds);
  } else if (state->thread_index() == 0) {
    tell_seconds(seconds);
  }
}
