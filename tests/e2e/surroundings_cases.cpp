// Perf cases whose time is decided by a file, or by a thread beside the step.

#include <dlfcn.h>
#include <perfgate/core.h>
#include <sched.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <thread>

#include "fixture.h"
#include "library.h"

namespace perfgate::e2e {
namespace {

namespace fs = std::filesystem;

/// Too small for the probes to decide, so that the cases are paired.
const Options kPaired{.threshold_percent = 30, .budget_seconds = 0.001};

/// As a loader does, it sizes its buffer before it reads. Each byte is a unit of work.
void gate_model(const fs::path& model) {
  std::string contents(fs::file_size(model), ' ');
  std::ifstream file(model);
  ASSERT_TRUE(file.read(contents.data(), std::ssize(contents)) && file.peek() == EOF);
  EXPECT_NO_REGRESSION([&] { return e2e_divide(static_cast<int>(contents.size())); }, kPaired);
}

TEST(Reads, Relative) { gate_model("project/model"); }

TEST(Reads, Named) { gate_model(std::getenv("E2E_MODEL")); }

TEST(Reads, Beside) { gate_model(fs::canonical("/proc/self/exe").parent_path() / "../model"); }

TEST(Reads, IfItIsThere) {
  const bool is_tuned = fs::exists("project/model") && std::ifstream("project/model");
  EXPECT_NO_REGRESSION([&] { return e2e_divide(is_tuned ? 1 : 10); }, kPaired);
}

TEST(Reads, WhatItWrote) {
  std::ifstream("/proc/self/status").peek();
  std::ofstream("project/written") << "1";
  gate_model("project/written");
}

TEST(Reads, ThroughAHelper) {
  fs::permissions("project/model", fs::perms::owner_all);     // That is no writing.
  FILE* const helper = popen("wc -c <'project/model'", "r");  // NOLINT(bugprone-command-processor)
  std::array<char, 16> answer{};
  ASSERT_NE(std::fgets(answer.data(), answer.size(), helper), nullptr);
  pclose(helper);
  EXPECT_NO_REGRESSION([times = std::stoi(answer.data())] { return e2e_divide(times); }, kPaired);
}

TEST(Plugin, IsOpenedByTheRunPathOfTheLibraryThatAsks) { EXPECT_TRUE(e2e_open("libsibling.so")); }

TEST(Threads, Crowded) {
  cpu_set_t one_core{};
  CPU_SET(sched_getcpu(), &one_core);
  sched_setaffinity(0, sizeof one_core, &one_core);
  std::vector<std::jthread> pollers(e2e_work() > 1 ? 5 : 0);
  for (std::jthread& poller : pollers) {
    poller = std::jthread([](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
      }
    });
  }
  const auto step = [] {
    double value = 1;
    for (int division = 0; division < 20000; ++division) {
      value = 3 / (1 + value);
    }
    return value;
  };
  EXPECT_NO_REGRESSION(step, kPaired);
}

}  // namespace
}  // namespace perfgate::e2e
