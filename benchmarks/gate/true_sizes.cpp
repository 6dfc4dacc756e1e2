// Measures how large each injected regression really is, without perfgate, by interleaving the
// unchanged and the regressed step in one process. Prints a JSON object for each, one a line.

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <functional>
#include <iostream>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "workloads/injection.h"
#include "workloads/peak_memory.h"
#include "workloads/workload.h"

namespace gate_bench {
namespace {

constexpr int kPairs = 60;
constexpr double kSampleNs = 1e6;

/// The mean time of a step over a sample of about kSampleNs, after a call to warm the caches.
double sample_ns(const Step& step) {
  using Clock = std::chrono::steady_clock;
  step();
  const auto start = Clock::now();
  std::chrono::duration<double, std::nano> elapsed{0};
  int steps = 0;
  while (elapsed.count() < kSampleNs) {
    // Doubling keeps the clock reads from counting in a tiny step.
    for (int batch = std::max(steps, 1); batch > 0; --batch, ++steps) {
      step();
    }
    elapsed = Clock::now() - start;
  }
  return elapsed.count() / steps;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void print_size(const std::string& name, const char* injection, double unchanged, double ratio) {
  std::cout << R"({"name": ")" << name << R"(", "injection": ")" << injection
            << R"(", "unchanged": )" << unchanged << R"(, "ratio": )" << ratio << "}\n";
}

void measure_slowdown(const std::string& name, const char* injection,
                      const std::function<double(bool regressed)>& sample) {
  std::vector<double> unchanged_ns;
  std::vector<double> ratios;
  for (int pair = 0; pair < kPairs; ++pair) {
    const bool regressed_first = pair % 2 == 1;
    double before = sample(regressed_first);
    double after = sample(!regressed_first);
    if (regressed_first) {
      std::swap(before, after);
    }
    unchanged_ns.push_back(before);
    ratios.push_back(after / before);
  }
  print_size(name, injection, median(unchanged_ns), median(ratios));
}

void measure_workload(const Workload& workload) {
  const std::string name = std::string("Main.") + workload.name;
  // Both sides share one set of inputs: where those lie in memory can be worth several percent.
  const Step shared = workload.make();
  const Step unchanged = with_slowdown(std::cref(shared), 0);
  for (const char* injection : {"slow:10", "slow:5"}) {
    const Step slow = with_slowdown(std::cref(shared), parse_injection(injection).slow_percent);
    measure_slowdown(name, injection,
                     [&](bool regressed) { return sample_ns(regressed ? slow : unchanged); });
  }
  if (workload.uses_tensors) {
    const auto before = static_cast<double>(measure_peak_bytes(workload.make));
    const Step higher = make_injected_step(workload, {.peak = true});
    const auto after =
        static_cast<double>(measure_peak_bytes([&] { return Step(std::cref(higher)); }));
    print_size(name, "peak", before, after / before);
  }
}

void measure_kind(const Kind& kind) {
  // Made anew for each sample, since a regressed step may change global state while it lives.
  measure_slowdown(std::string("Kinds.") + kind.name, "kind",
                   [&](bool regressed) { return sample_ns(kind.make(regressed)); });
}

}  // namespace
}  // namespace gate_bench

int main() try {
  // Keep freed memory in the process, or page faults swamp the differences being measured.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
  gate_bench::use_one_thread();
  std::cout.precision(10);
  std::ranges::for_each(gate_bench::main_suite(), gate_bench::measure_workload);
  std::ranges::for_each(gate_bench::kinds_suite(), gate_bench::measure_kind);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "true_sizes: " << error.what() << '\n';
  return 2;
}
