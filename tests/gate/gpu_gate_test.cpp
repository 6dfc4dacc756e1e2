// The sampler, the baseline and the judge together, on a stand-in for a GPU, where the mock in
// tests/gpu cannot serve: with noise between processes, and a host whose speed changes.

#include "judge/recording.h"
#include "measure/kernel_runs.h"
#include "measure/sampler.h"
#include "report/remark_text.h"
#include "support/expect.h"
#include "support/fake_device.h"
#include "support/judging.h"
#include "support/random.h"

namespace perfgate {
namespace {

/// Two launches of 5 us each.
struct GpuStep {
  std::int64_t gemm_ns = 0;
  std::int64_t relu_ns = 0;
  bool waits = false;  ///< As reading a loss does.
};
constexpr GpuStep kMostlyLaunches{600, 400};
constexpr GpuStep kMostlyKernels{300'000, 200'000};
constexpr GpuStep kWaitsForItsKernels{300'000, 200'000, true};
constexpr GpuStep kNoKernels{};

class SimulatedGpu : public testing::Test {
 protected:
  /// Each process finds the card and the host a little off their usual speeds.
  Timings run_process(const Slowdown& slowdown = {}) {
    FakeClock clock;
    FakeGpu gpu(clock);
    const double card = card_speed * (1 + 0.002 * random.normal());
    const double host = host_slowness * (1 + 0.01 * random.normal());
    gpu.speed = [&] { return card * (throttled(clock.now) ? 0.6 : 1); };
    gpu.launch_ns = std::llround(5000 * host);
    gpu.gives_durations = gives_durations;
    const auto steps = [&](const GpuStep& one) {
      return Subject{.loop = [&, one](std::int64_t count) {
        for (; count > 0; --count) {
          if (one.gemm_ns == 0) {
            clock.now += 2 * gpu.launch_ns;
            continue;
          }
          gpu.launch(one.gemm_ns, "void at::native::gemm<float>(float*)");
          gpu.launch(one.relu_ns, "relu");
          clock.now = one.waits ? gpu.busy_until : clock.now;
        }
      }};
    };
    Sampler sampler(gpu, clock, false);
    Iterations prepared{{series::kCase, sampler.add(series::kCase, steps(step), 0)}};
    if (replay) {
      prepared[series::kReplay] = sampler.add(series::kReplay, steps(*replay), 0);
    }
    const Loop on_host = [&](std::int64_t count) { clock.now += count * std::llround(1e3 * host); };
    for (const char* name : series::kProbes) {
      prepared[name] = sampler.add(name, {.loop = on_host, .kind = Subject::Kind::kHostProbe}, 0);
    }
    for (const auto& [name, loop] : gpu.make_probes()) {
      prepared[name] = sampler.add(name, {.loop = loop, .kind = Subject::Kind::kDeviceProbe}, 0);
    }
    SamplePlan plan{{}, 0, 12, slowdown};
    for (const auto& [name, iterations] : prepared) {
      plan.series.push_back(name);
    }
    Timings timings = sampler.sample(plan);
    plan.kernels = true;
    timings.append(sampler.sample(plan));
    return timings;
  }

  /// The baseline goes through its file format.
  void record(const GpuStep& recorded, bool replayed) {
    step = recorded;
    replay = replayed ? std::optional(recorded) : std::nullopt;
    card_speed = host_slowness = 1;
    // With no reference build, the probes confirm 10% only in a small suite.
    policy.suite_size = replayed ? 60 : 1;
    const Baseline sample = sample_baseline();
    std::vector<Process> processes(10);
    std::ranges::generate(processes, [&] { return process_of(sample, run_process()); });
    Baseline baseline = summarise(processes, policy);
    baseline.environment.device = "cuda";
    baseline.trace = sample.trace;
    static_cast<Baseline&>(*stored) =
        decode<Baseline>(JsonNode::parse(encode(baseline).to_line(), "baseline"));
  }

  CaseResult check(const Slowdown& slowdown = {}) {
    return judge_with(evidence_of(*stored, Baselines(stored), policy),
                      [&](Evidence& evidence, Need /*any*/) {
                        evidence.processes.push_back(process_of(*stored, run_process(slowdown)));
                      });
  }

  Random random{1};
  GpuStep step;
  std::optional<GpuStep> replay;
  double card_speed = 1;
  double host_slowness = 1;
  bool gives_durations = true;
  std::function<bool(std::int64_t now_ns)> throttled = [](std::int64_t) { return false; };
  std::shared_ptr<StoredBaseline> stored = std::make_shared<StoredBaseline>();
  Policy policy;
};

TEST_F(SimulatedGpu, ACardOrAHostThatIsSlowerThroughoutFailsNothing) {
  for (const GpuStep& kind : {kMostlyLaunches, kMostlyKernels, kWaitsForItsKernels, kNoKernels}) {
    for (const bool replayed : {true, false}) {
      SCOPED_TRACE(fmt::format("{}{}{}", kind.gemm_ns, kind.waits ? " waits" : "",
                               replayed ? " replayed" : ""));
      record(kind, replayed);
      policy.threshold = replayed ? 0.05 : 0.08;
      for (const double speed : {1 / 1.06, 1.06}) {
        card_speed = speed;
        const CaseResult result = check();
        EXPECT_EQ(result.verdict, Verdict::kPass);
        EXPECT_TRUE(
            mentions(join(describe(result.notes), "\n"), {"clock has changed from", "MHz to"}));
      }
      card_speed = 1;
      host_slowness = 1.2;
      EXPECT_EQ(check().verdict, Verdict::kPass);
    }
  }
}

TEST_F(SimulatedGpu, ASlowerKernelStillFailsOnAFasterCard) {
  record(kMostlyKernels, false);
  card_speed = 1.1;
  step.gemm_ns += 50'000;
  EXPECT_EQ(check().verdict, Verdict::kRegressed);
}

TEST_F(SimulatedGpu, TheBackstopSeesAStockKernelThatSlowsTheReplayTooBehindLaunches) {
  record(kMostlyLaunches, true);
  replay = step = {1600, 400};
  EXPECT_EQ(check().find(metric::kBackstop)->verdict, Verdict::kRegressed);
}

TEST_F(SimulatedGpu, ThrottledRoundsAreTakenAgain) {
  step = kMostlyKernels;
  std::int64_t throttled_readings = 0;
  throttled = [&](std::int64_t now_ns) {  // For 4 ms in every 24, which any 12 rounds meet.
    const bool hot = now_ns / 4'000'000 % 6 == 5;
    throttled_readings += hot ? 1 : 0;
    return hot;
  };
  const Timings timings = run_process();
  EXPECT_GT(throttled_readings, 10);
  EXPECT_EQ(timings.throttled_rounds, 0);
  for (const Rounds& rounds : {timings.rounds, timings.kernel_rounds}) {
    EXPECT_EQ(rounds.at(series::kCase).size(), 12);
    EXPECT_LT(std::ranges::max(rounds.at(series::kCase)), 510'000);
  }
}

TEST_F(SimulatedGpu, ACardThatStaysThrottledIsMeasuredAllTheSameAndNamed) {
  record(kMostlyKernels, true);
  throttled = [](std::int64_t now_ns) { return now_ns > 20'000'000; };
  const CaseResult result = check();
  EXPECT_EQ(result.verdict, Verdict::kPass);
  EXPECT_TRUE(
      mentions(join(describe(result.notes), "\n"), {"stayed throttled for 12 of 12 rounds"}));
}

TEST_F(SimulatedGpu, CalibrationSlowsTheKernelsAndNotTheHost) {
  record(kMostlyLaunches, true);
  const CaseResult seen = check({0.1, stored->kernel_time.value().step_ns()});
  EXPECT_NEAR(seen.find(metric::kKernelTime)->ratio.value(), 1.1, 0.005);
  EXPECT_EQ(seen.find(metric::kHostTime)->verdict, Verdict::kPass);
  gives_durations = false;
  EXPECT_EQ(check({0.1}).verdict, Verdict::kInconclusive);  // What it cannot see is not caught.

  gives_durations = true;
  record(kNoKernels, false);
  EXPECT_EQ(stored->kernels, Profile{});
  EXPECT_EQ(check({0.1, 0}).verdict, Verdict::kRegressed);
}

TEST_F(SimulatedGpu, ABaselineIsOnlyAsPreciseAsItsWorstClock) {
  record(kMostlyKernels, true);
  EXPECT_LT(largest_error(*stored), 0.001);
  const StoredBaseline precise = *stored;
  for (const auto clock : {&Baseline::host_time, &Baseline::kernel_time}) {
    Baseline baseline = static_cast<const Baseline&>(precise);
    (baseline.*clock).value().replay.value().ratios = {0.9, 1.1, 0.9, 1.1};
    EXPECT_NEAR(largest_error(baseline), 0.058, 0.001);
  }
}

TEST(KernelTrace, OverlapsCountOnceAndWhatLiesBetweenSlicesNotAtAll) {
  std::vector<KernelRun> runs{{"b", 25, 40},          {kClockKernel, 10, 11},
                              {"untimed", 0, 10},     {"a", 20, 30},
                              {"a", 26, 28},          {"Memcpy HtoD (Pageable -> Device)", 41, 49},
                              {kClockKernel, 50, 51}, {"untimed", 60, 70},
                              {kClockKernel, 80, 81}, {kClockKernel, 90, 91}};
  const std::vector<DeviceWork> work = divide_trace(runs, 2);
  ASSERT_EQ(work.size(), 2);
  EXPECT_EQ(work[0].busy_ns, 20);
  EXPECT_EQ(work[0].ns_by_kernel, (Profile{{"a", 12}, {"b", 15}}));
  EXPECT_EQ(work[1].busy_ns, 0);
  runs.pop_back();  // The profiler lost a record.
  EXPECT_TRUE(divide_trace(runs, 2).empty());
}

TEST(GpuEnvironment, MemoryThatAnotherAllocatorCountedDoesNotApply) {
  Environment native = sample_baseline().environment;
  native.device = "cuda";
  Environment other = native;
  other.allocator += ", PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:64";
  EXPECT_EQ(scope_between(native, other), Scope::kMemory);
  other.allocator += ",backend:cudaMallocAsync";
  EXPECT_EQ(scope_between(native, other), Scope::kCounts);
  EXPECT_EQ(scope_between(other, other), Scope::kTime);
}

}  // namespace
}  // namespace perfgate
