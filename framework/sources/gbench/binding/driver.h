#pragma once

// Between perfgate and binding.cpp, which is compiled with each project's own Google Benchmark.

#include <cstdint>
#include <string>
#include <vector>

namespace perfgate::gbench {

struct Library {
  std::vector<std::string> (*list)();
  /// Has the library call one benchmark's function, and again with ever more iterations. If
  /// `briefly`, one iteration is enough, unless the benchmark sets its own minimum.
  void (*run)(const std::string& name, bool briefly);
};

/// Gives the number of arguments that are left for the program, once a worker has taken its own.
int take_arguments(int argc, char** argv);
bool is_worker();
/// In a worker, in place of running the benchmarks.
void serve(const Library& library);

/// One thread's run of a benchmark's loop.
struct Run {
  int thread = 0;
  int threads = 1;
  std::int64_t passes = 0;  ///< Those that it has been given.
  std::int64_t room = 0;    ///< How many more the function has been told to expect.
};

struct Grant {
  std::int64_t passes = 0;  ///< With none, the loop is over.
  bool is_last = false;     ///< The library must not call the function again.
};
/// Waits until the gate wants more passes.
Grant wait_for_grant(const Run& run);

/// These three are for the first thread.
void set_paused(bool paused);
void tell_seconds(double seconds);
void tell_throughput(double items, double bytes);

void end_benchmark(const std::string& message, bool is_error);

}  // namespace perfgate::gbench
