// Steps that each have one fault, in a build that has kHasFaults.

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <ctime>
#include <memory>

#include "edits.h"
#include "steps.h"
#include "threads.h"

namespace own_code {
namespace {

constexpr std::size_t kPage = 4096;

[[maybe_unused]] const bool kLoaded = [] {
  const std::clock_t end = std::clock() * (100 + kLoadPercent) / 100;
  while (std::clock() < end) {
  }
  return true;
}();

/// Its parallel part is half of its time, and loses its second thread.
Step serial() {
  return [helper = std::make_shared<Helper>()] {
    compute(1000);
    kHasFaults ? compute(2000) : helper->run_both([](int /*part*/) { compute(1000); });
  };
}

/// Half of each thread's work comes under one lock.
Step lock() {
  return [helper = std::make_shared<Helper>(), mutex = std::make_shared<std::mutex>()] {
    helper->run_both([&](int /*part*/) {
      std::unique_lock held(*mutex, std::defer_lock);
      if (kHasFaults) {
        held.lock();
      }
      compute(1000);
      held = {};
      compute(1000);
    });
  };
}

/// The two threads' counters lose their padding.
Step sharing() {
  struct alignas(128) Counters : std::array<std::atomic<std::int64_t>, 32> {};
  return [helper = std::make_shared<Helper>(), counters = std::make_shared<Counters>()] {
    helper->run_both([&](int part) {
      std::atomic<std::int64_t>& own = counters->at(kHasFaults ? part : 16 * part);
      for (int count = 0; count < 100'000; ++count) {
        own.fetch_add(1, std::memory_order_relaxed);
      }
      compute(1500);
    });
  };
}

/// An idle thread polls for half of the time.
Step spinning() {
  const auto poller = std::make_shared<std::jthread>([](const std::stop_token& stop) {
    while (kHasFaults && !stop.stop_requested()) {
      compute(250);
      usleep(200);
    }
  });
  return [poller] { compute(1000); };
}

/// It leaves new work to a helper, and does not wait for that.
template <std::int64_t Percent>
Step outliving() {
  return [helper = std::make_shared<Helper>()] {
    compute(2000);
    if (kHasFaults) {
      helper->begin([] { compute(20 * Percent); });
    }
  };
}

/// A temporary of 300 pages, in a step of a millisecond, is no longer kept by malloc.
Step faulting() {
  constexpr std::size_t kBytes = 300 * kPage;
  mallopt(M_TRIM_THRESHOLD, -1);
  mallopt(M_MMAP_THRESHOLD, kHasFaults ? kBytes / 2 : 2 * kBytes);
  return [] {
    const auto block = std::make_unique_for_overwrite<std::array<volatile char, kBytes>>();
    for (std::size_t at = 0; at < kBytes; at += kPage) {
      block->at(at) = 1;
    }
    compute(1000);
  };
}

/// It maps 30% more.
Step resident() {
  void* const block = mmap(nullptr, (kHasFaults ? 130 : 100) << 20, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (block == MAP_FAILED) {
    throw std::bad_alloc();
  }
  return [] { compute(1000); };
}

Step descriptor() {
  return [] {
    const int file = open("/dev/null", O_RDONLY | O_CLOEXEC);
    compute(1000);
    close(kHasFaults ? -1 : file);
  };
}

}  // namespace

std::vector<Workload> faulty_workloads() {
  return {{"serial", serial},           {"lock", lock},
          {"sharing", sharing},         {"spinning", spinning},
          {"outliving", outliving<50>}, {"cpu_time", outliving<30>},
          {"page_faults", faulting},    {"resident_memory", resident},
          {"resource_leak", descriptor}};
}

}  // namespace own_code
