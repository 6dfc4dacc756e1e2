// Seeded simulations of the time verdict, and of the control that feeds it.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "judge/clocks.h"
#include "judge/control.h"
#include "judge/control_fit.h"
#include "support/random.h"
#include "support/samples.h"

namespace perfgate {
namespace {

constexpr int kCases = 12;
constexpr double kThreshold = 0.10;
constexpr double kSuiteFalseAlarms = 0.01;

/// The error of a process's log ratio.
struct Noise {
  const char* name;
  double (*draw)(Random&);
  /// The spread of an error that all the processes of a check share.
  double drift = 0;
};

double normal(Random& random) { return 0.015 * random.normal(); }
double skewed(Random& random) { return -0.015 * std::log(random.uniform()); }
double bimodal(Random& random) {
  const double mode = random.uniform() < 0.25 ? 0.035 : 0;
  return mode + 0.005 * random.normal();
}

constexpr std::int64_t kSuspectsProcesses = 24;

Metric decide_time(const Estimate& estimate, double threshold, const IntervalTest& test) {
  return by_interval({.unit = Unit::kNanoseconds, .baseline = 1}, estimate, time_bound({threshold}),
                     test)
      .metric;
}

struct Outcome {
  Metric time;
  std::int64_t processes = 0;
};

/// Records a baseline (unless paired), and then adds processes until there is a verdict.
Outcome simulate(const Noise& noise, bool paired, double slowdown, Random& random,
                 double threshold = kThreshold) {
  std::vector<double> baseline(10);
  std::ranges::generate(baseline, [&] { return noise.draw(random); });
  // Two live builds meet the same machine, so they do not drift apart.
  const double shift = std::log1p(slowdown) + (paired ? 0 : noise.drift * random.normal());
  std::vector<Reading> readings;
  while (true) {
    const double base = paired ? noise.draw(random) : 0;
    readings.push_back({.log_ratio = shift + noise.draw(random) - base});
    const bool final_test = std::ssize(readings) >= kSuspectsProcesses;
    const Metric time =
        decide_time(paired ? estimate_paired(readings) : estimate_change(readings, baseline),
                    threshold, {kSuiteFalseAlarms / kCases, final_test});
    if (time.verdict != Verdict::kInconclusive || final_test) {
      return {time, std::ssize(readings)};
    }
  }
}

class Simulation : public testing::TestWithParam<std::tuple<Noise, bool>> {
 protected:
  Outcome run(double slowdown, double threshold = kThreshold) {
    return simulate(std::get<0>(GetParam()), std::get<1>(GetParam()), slowdown, random_, threshold);
  }

 private:
  Random random_{1};
};

TEST_P(Simulation, UnchangedSuitesRarelyFailAndStopEarly) {
  constexpr int kSuites = 400;
  int red = 0;
  int undecided = 0;
  std::int64_t processes = 0;
  for (int suite = 0; suite < kSuites; ++suite) {
    Verdict worst = Verdict::kPass;
    for (int index = 0; index < kCases; ++index) {
      const Outcome outcome = run(0);
      worst = std::min(worst, outcome.time.verdict);
      processes += outcome.processes;
    }
    red += worst == Verdict::kRegressed ? 1 : 0;
    undecided += worst == Verdict::kInconclusive ? 1 : 0;
  }
  EXPECT_LE(red, kSuites / 100);
  EXPECT_LE(red + undecided, kSuites * 3 / 100);
  EXPECT_LE(processes, 2 * kSuites * kCases);
}

// At the default threshold, noise seldom reaches half of it. Here only the interval protects.
TEST_P(Simulation, FalseAlarmsStayBoundedWhenTheThresholdIsNearTheNoise) {
  constexpr int kSuites = 1000;
  int red = 0;
  for (int index = 0; index < kSuites * kCases; ++index) {
    red += run(0, 0.05).time.verdict == Verdict::kRegressed ? 1 : 0;
  }
  EXPECT_LE(red, kSuites * kSuiteFalseAlarms);
}

TEST_P(Simulation, ASlowdownOfTheThresholdIsCaughtAndHardlyEverPasses) {
  constexpr int kRuns = 1000;
  std::map<Verdict, int> verdicts;
  for (int index = 0; index < kRuns; ++index) {
    ++verdicts[run(kThreshold).time.verdict];
  }
  EXPECT_GE(verdicts[Verdict::kRegressed], kRuns * 95 / 100);
  EXPECT_LE(verdicts[Verdict::kPass], kRuns * 2 / 100);
}

std::string name_of(const testing::TestParamInfo<Simulation::ParamType>& info) {
  return std::string(std::get<0>(info.param).name) + (std::get<1>(info.param) ? "Paired" : "");
}

INSTANTIATE_TEST_SUITE_P(
    Noises, Simulation,
    testing::Combine(testing::Values(Noise{"Normal", normal}, Noise{"Skewed", skewed},
                                     Noise{"Bimodal", bimodal}, Noise{"Drifting", normal, 0.01}),
                     testing::Bool()),
    name_of);

TEST(Sequential, AHopelessCaseIsInconclusiveAndSaysWhatItCouldHaveDetected) {
  Random random(1);
  const Noise wild{"Wild", [](Random& source) { return 0.3 * source.normal(); }};
  int inconclusive = 0;
  for (int index = 0; index < 50; ++index) {
    const Metric time = simulate(wild, false, 0, random).time;
    if (time.verdict == Verdict::kInconclusive) {
      ++inconclusive;
      EXPECT_GT(time.detectable.value(), kThreshold);
    }
  }
  EXPECT_GE(inconclusive, 35);
}

TEST(Sequential, OneProcessNeverFailsACase) {
  const Estimate estimate = estimate_change({{.log_ratio = 2}}, {-0.001, 0, 0.001});
  EXPECT_EQ(decide_time(estimate, kThreshold, {0.01, true}).verdict, Verdict::kInconclusive);
}

TEST(Sequential, ACertainSlowdownFailsOnlyAboveHalfTheThreshold) {
  const auto verdict = [](double slowdown) {
    const Estimate certain{std::log1p(slowdown), 1e-4, 100, kSuspectsProcesses};
    return decide_time(certain, kThreshold, {0.01, true}).verdict;
  };
  EXPECT_EQ(verdict(0.04), Verdict::kPass);
  EXPECT_EQ(verdict(0.06), Verdict::kRegressed);
}

TEST(Sequential, ConditionsOnBothSidesOfTheRecordedOnesCancelTheirDrift) {
  const auto error = [](double second_drift) {
    const Reading first{.drifts = {0.03}};
    const Reading second{.drifts = {second_drift}};
    return estimate_change({first, second, first, second}, {-0.001, 0, 0.001}).standard_error;
  };
  EXPECT_GT(error(0.03), 0.03);
  EXPECT_LT(error(-0.03), 0.02);
}

TEST(Sequential, AnEarlyLookAsksForMoreThanALateOne) {
  const auto verdict = [](std::int64_t processes) {
    const Estimate estimate{0.084, 0.02, 1000, processes};
    return decide_time(estimate, kThreshold, {1e-4, false}).verdict;
  };
  EXPECT_EQ(verdict(3), Verdict::kInconclusive);
  EXPECT_EQ(verdict(23), Verdict::kInconclusive);
  EXPECT_EQ(verdict(24), Verdict::kRegressed);
}

/// A case that is 70% its replay and 30% like the last probe, which neighbours slow separately.
Rounds disturbed_process(Random& random, double slowdown = 0) {
  const double replay = 1 + 0.5 * random.uniform();
  const double probe = 1 + 0.5 * random.uniform();
  Rounds rounds = steady_rounds((0.7 * replay + 0.3 * probe) * (1 + slowdown), 0.7 * replay);
  for (double& time : rounds.at(series::kProbes.back())) {
    time *= probe;
  }
  for (auto& [name, times] : rounds) {
    for (double& time : times) {
      time *= 1 + 0.005 * random.normal();
    }
  }
  return rounds;
}

TEST(ControlFit, FindsTheMixThatCancelsNeighboursAndLeavesASlowdown) {
  Random random(1);
  std::vector<Rounds> processes(12);
  std::ranges::generate(processes, [&] { return disturbed_process(random); });
  const TimeBaseline time = fit_time_baseline(processes);
  EXPECT_NO_THROW(time.validate());
  const Control& control = time.replay.value();
  EXPECT_NEAR(control.shares.at(series::kReplay), 0.7, 0.1);
  for (const double slowdown : {0.0, 0.1, 0.0, 0.1}) {
    const Reading reading = read_against(disturbed_process(random, slowdown), time, control);
    EXPECT_NEAR(reading.log_ratio, std::log1p(slowdown), 0.025);
  }
}

TEST(ControlFit, ACasesOwnKernelCanFollowTheArithmeticProbe) {
  const auto process = [](double arithmetic) {
    Rounds rounds = steady_rounds(0.1 + 0.9 * arithmetic, 0.1, 1);
    rounds[series::kArithmetic] = steady_rounds(1, 1, arithmetic)[series::kArithmetic];
    return rounds;
  };
  const TimeBaseline time = fit_time_baseline({process(1), process(1.1), process(0.9), process(1)});
  EXPECT_NEAR(read_against(process(1.5), time, time.replay.value()).log_ratio, 0, 0.01);
}

/// Every control is `busy` times as slow, and the case feels that by `1 + slope`.
Rounds busy_process(Random& random, double busy, double slope, double control_noise = 0) {
  const double control = busy * (1 + control_noise * random.normal());
  return steady_rounds(std::pow(busy, 1 + slope) * (1 + 0.005 * random.normal()), control, control);
}

TEST(ControlFit, ACaseThatFeelsNeighboursMoreThanItsControlReadsTheSameInEitherState) {
  Random random(1);
  std::vector<Rounds> processes;
  for (int pair = 0; pair < 6; ++pair) {
    processes.push_back(busy_process(random, 1, 0.12));
    processes.push_back(busy_process(random, 1.7, 0.12));
  }
  const TimeBaseline time = fit_time_baseline(processes);
  EXPECT_NEAR(time.probes.slope, 0.12, 0.02);
  const auto read = [&](double busy) {
    const Rounds rounds = steady_rounds(std::pow(busy, 1.12), busy, busy);
    return read_against(rounds, time, time.probes).log_ratio;
  };
  EXPECT_NEAR(read(1), read(1.7), 0.01);  // Without the slope, they would be 6% apart.
}

TEST(ControlFit, OnlyARecordingThatMetChangesOfSpeedIsSureOfItsSlope) {
  Random random(1);
  std::vector<Rounds> quiet;
  std::vector<Rounds> varied;
  for (int index = 0; index < 12; ++index) {
    quiet.push_back(busy_process(random, 1, 0, /*control_noise=*/0.02));
    varied.push_back(busy_process(random, 1 + 0.05 * index, 0));
  }
  // The control's own noise looks like a slope of -1.
  const Control unsure = fit_time_baseline(quiet).replay.value();
  EXPECT_NEAR(unsure.slope, 0, 0.025);
  EXPECT_GT(unsure.slope_error.value(), 0.035);
  EXPECT_LT(fit_time_baseline(varied).replay.value().slope_error.value(), 0.015);
}

/// The device's probes are steady, whatever the host's do.
Rounds gpu_rounds(double replay, double host) {
  Rounds rounds = steady_rounds(1, replay, host);
  for (const char* probe : series::kDeviceProbes) {
    rounds[probe] = rounds.at(series::kCase);
  }
  return rounds;
}

TEST(ControlFit, GpuTimeThatIgnoresTheHostIsNotScaledByIt) {
  std::vector<Rounds> processes;
  for (const double host : {1.0, 1.5, 1.1, 1.3}) {
    processes.emplace_back(gpu_rounds(1, host)).erase(series::kReplay);
  }
  // Even where a step that waits for its kernels was taken for one that launches them.
  for (const bool launch_bound : {false, true}) {
    const TimeBaseline time = fit_time_baseline(processes, estimate_device_part(launch_bound, {}));
    EXPECT_FALSE(time.replay);
    EXPECT_NEAR(read_against(gpu_rounds(1, 2), time, time.probes).log_ratio, 0, 0.01);
  }
}

TEST(ControlFit, ACasesOwnKernelsOnAGpuAreNotScaledByTheHost) {
  const std::vector<Rounds> quiet(4, gpu_rounds(0.1, 1));
  const TimeBaseline time = fit_time_baseline(quiet, estimate_device_part(false, 1));
  EXPECT_NEAR(read_against(gpu_rounds(0.1, 2), time, time.replay.value()).log_ratio, 0, 0.01);
}

TEST(ControlFit, ABurstInAFewRoundsDoesNotMoveAReading) {
  std::vector<double> times(20, 2);
  std::fill_n(times.begin(), 3, 50);
  EXPECT_NEAR(read_pair(times, std::vector<double>(20, 1)).log_ratio, std::log(2), 1e-9);
}

}  // namespace
}  // namespace perfgate
