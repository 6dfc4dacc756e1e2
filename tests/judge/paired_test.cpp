// A case's time against its reference build, with the stored times as the backstop.

#include <cmath>

#include "judge/control_fit.h"
#include "judge/trust.h"
#include "support/judging.h"
#include "support/random.h"

namespace perfgate {
namespace {

using enum Verdict;

class PairedTest : public testing::Test {
 protected:
  PairedTest() {
    static_cast<Baseline&>(*stored) = sample_baseline();
    stored->time.replay.reset();
  }

  /// Each build's time, over that which the baseline and its controls predict.
  CaseResult run(double reference_scale, double own_scale, double spread = 0) {
    return judge_with(blank(Against::kPairs), [&](Evidence& evidence, Need /*any*/) {
      const Timings own{steady_rounds(own_scale * std::exp(spread * random.normal()))};
      evidence.processes.emplace_back(process_of(*stored, own)).paired = own;
      evidence.processes.back().cache_curve_ns = curve;
      evidence.others.emplace_back(process_of(*stored)).paired = {
          steady_rounds(reference_scale * std::exp(spread * random.normal()))};
    });
  }

  /// The last ratio is that of all later pairs too. `moved` gets an "m" for each whose code was.
  /// The step reads `both` against its controls, and the time runs out after `most` pairs.
  CaseResult run_pairs(const std::vector<double>& ratios, double both = 1,
                       std::size_t most = Evidence::kMostProcesses) {
    Evidence evidence = blank(Against::kPairs);
    moved.clear();
    with_controls = 0;
    const auto add = [&](const Judgement& so_far) {
      const Timings own{steady_rounds(ratios[std::min(moved.size(), ratios.size() - 1)])};
      moved += so_far.doubts_layout || moved.ends_with('m') ? 'm' : '-';
      const Timings controlled = so_far.wants_controls ? Timings{steady_rounds(both)} : Timings{};
      with_controls += so_far.wants_controls ? 1 : 0;
      evidence.processes.emplace_back(process_of(*stored, controlled)).paired = own;
      evidence.processes.back().is_moved = moved.ends_with('m');
      evidence.others.emplace_back().paired = {steady_rounds()};
      return moved.size() < most;
    };
    return judge_in_turn(evidence, add).result;
  }

  CaseResult run_alone(double scale, Against against = Against::kStoredTimes) {
    Process process = process_of(*stored, {steady_rounds(scale)});
    process.cache_curve_ns = curve;
    return judge_repeating(blank(against), process);
  }

  Evidence blank(Against against) {
    Evidence evidence = evidence_of(*stored, Baselines(stored), policy);
    evidence.against = against;
    return evidence;
  }

  std::shared_ptr<StoredBaseline> stored = std::make_shared<StoredBaseline>();
  Policy policy{.suite_size = 8};
  Random random{1};
  std::vector<double> curve;  ///< Today's.
  std::string moved;
  int with_controls = 0;
};

TEST_F(PairedTest, PairsAreForProbesAndForSmallThresholds) {
  const auto needs = [&](double threshold) {
    return must_pair(Baselines(stored).reference(), {.threshold = threshold});
  };
  EXPECT_TRUE(needs(0.1));
  EXPECT_FALSE(needs(0.5));
  stored->time.replay = sample_baseline().time.replay;
  EXPECT_FALSE(needs(0.1));
  EXPECT_TRUE(needs(0.05));
  stored->time.replay.value().shares = {{series::kReplay, 0.6}, {series::kLatency, 0.4}};
  EXPECT_TRUE(needs(0.1));
}

TEST_F(PairedTest, WhatTheProbesMisjudgeIsNoRegression) {
  const CaseResult result = run(1.16, 1.16);
  EXPECT_EQ(result.verdict, kPass);
  EXPECT_EQ(result.processes, 2);
  EXPECT_TRUE(result.has_control(Remark::kPairs));
  EXPECT_TRUE(has_remark(result.notes, Remark::kMachineSlower));
}

TEST_F(PairedTest, WhatTheProbesHideIsCaught) {
  const CaseResult result = run(0.88, 0.88 * 1.1);
  EXPECT_EQ(result.verdict, kRegressed);
  EXPECT_NEAR(result.find(metric::kTime)->current, 1.1e6, 1);
}

TEST_F(PairedTest, WhatSlowsBothBuildsFailsTheBackstop) {
  const CaseResult result = run(1.3, 1.3);
  EXPECT_EQ(result.find(metric::kTime)->verdict, kPass);
  EXPECT_TRUE(result.find(metric::kBackstop)->fails());
  EXPECT_TRUE(has_remark(result.cause, Remark::kBothBuildsSlowed));
}

TEST_F(PairedTest, WithNoCurveOfItsOwnAStepThatIsBoundByMemoryMayHaveLostItsCache) {
  stored->time.probes.shares = {{series::kMemory, 0.8}, {series::kLatency, 0.2}};
  EXPECT_EQ(run(1.7, 1.7).verdict, kPass);
  EXPECT_EQ(run_alone(1.7).verdict, kInconclusive);
  EXPECT_EQ(run(1.7, 1.7 * 1.1).verdict, kRegressed);
  EXPECT_EQ(run(3, 3).verdict, kRegressed);
  EXPECT_EQ(run_alone(3).verdict, kRegressed);
}

TEST_F(PairedTest, AStepIsExcusedOnlyForAsMuchOfTheCacheAsItsCurveHasLost) {
  stored->time.probes.shares = {{series::kMemory, 0.8}, {series::kLatency, 0.2}};
  curve = stored->time.cache_curve_ns = {1000, 1000, 2000, 3000};
  EXPECT_EQ(run(1.2, 1.2).verdict, kPass);
  EXPECT_EQ(run(1.3, 1.3).verdict, kRegressed);
  EXPECT_EQ(run_alone(1.3).verdict, kRegressed);
  curve[2] *= 1.5;
  EXPECT_EQ(run(1.7, 1.7).verdict, kPass);
  EXPECT_EQ(run_alone(1.7).verdict, kInconclusive);
  EXPECT_EQ(run(2, 2).verdict, kRegressed);
  curve[2] *= 10;
  EXPECT_EQ(run(3, 3).verdict, kRegressed);
}

TEST_F(PairedTest, ABaselineWithNoCurveIsTakenToHaveHadTheWholeCache) {
  stored->time.probes.shares = {{series::kMemory, 0.8}, {series::kLatency, 0.2}};
  const double probe_ns = stored->time.series_ns.at(series::kMemory);
  curve = {probe_ns, probe_ns, probe_ns, 3 * probe_ns};
  EXPECT_EQ(run(1.2, 1.2).verdict, kPass);
  EXPECT_EQ(run(1.3, 1.3).verdict, kRegressed);
  curve[2] *= 1.5;
  EXPECT_EQ(run(1.7, 1.7).verdict, kPass);
  EXPECT_EQ(run(2, 2).verdict, kRegressed);
}

TEST_F(PairedTest, AReplayStillCatchesASmallSlowdownOfBothBuilds) {
  stored->time.replay = sample_baseline().time.replay;
  policy.threshold = 0.05;
  EXPECT_EQ(run(1.06, 1.06).verdict, kRegressed);
}

TEST_F(PairedTest, TwoPercentIsCaughtAndUnchangedCodeIsNot) {
  policy.threshold = 0.02;
  int caught = 0;
  int alarms = 0;
  for (int trial = 0; trial < 40; ++trial) {
    caught += run(1, 1.02, 0.007).verdict == kRegressed ? 1 : 0;
    alarms += run(1, 1, 0.007).verdict == kPass ? 0 : 1;
  }
  EXPECT_GE(caught, 38);
  EXPECT_EQ(alarms, 0);
}

TEST_F(PairedTest, AStepThatScatteredWhenRecordedNeedsMorePairsToPass) {
  stored->time.probes.ratios = {0.92, 0.94, 0.96, 0.98, 1, 1, 1.02, 1.04, 1.06, 1.08};
  const CaseResult result = run(1, 1);
  EXPECT_EQ(result.verdict, kPass);
  EXPECT_GT(result.processes, 4);
}

TEST_F(PairedTest, AStepWhoseProbesAloneScatteredNeedsNoMorePairs) {
  const auto pairs_after = [&](double step, double machine) {
    std::vector<Rounds> recorded;
    for (const double sign : {-1, 0, 1}) {
      recorded.push_back(steady_rounds(1 + sign * step, 1, 1 + sign * machine));
    }
    const TimeBaseline fitted = fit_time_baseline(recorded, {});
    stored->time.probes.ratios = {0.92, 1, 1.08};
    stored->time.step_spread = fitted.step_spread;
    return run(1, 1).processes;
  };
  EXPECT_EQ(pairs_after(0, 0.08), 2);
  EXPECT_GT(pairs_after(0.08, 0), 4);
}

TEST_F(PairedTest, ABuildThatIsItsOwnReferenceHasOnlyTheBackstop) {
  const auto run_itself = [&](double scale) { return run_alone(scale, Against::kItself); };
  const CaseResult misjudged = run_itself(1.12);
  EXPECT_EQ(misjudged.verdict, kPass);
  EXPECT_EQ(misjudged.find(metric::kTime)->ratio, 1);
  EXPECT_FALSE(misjudged.find(metric::kTime)->low);
  EXPECT_TRUE(run_itself(1.3).find(metric::kBackstop)->fails());
}

TEST_F(PairedTest, WithNoBuildTheProbesClearOnlyWhatTheyCan) {
  EXPECT_EQ(run_alone(1).verdict, kPass);
  EXPECT_EQ(run_alone(1.04).verdict, kInconclusive);
  EXPECT_EQ(run_alone(1.07).verdict, kInconclusive);
  EXPECT_EQ(run_alone(1.15).verdict, kRegressed);
}

TEST_F(PairedTest, ASmallChangeNeedsSixPairsAndAGrossOneThree) {
  for (const auto& [scale, pairs] : {std::pair(1.2, 6), {0.8, 6}, {2.0, 3}, {0.5, 3}}) {
    const CaseResult result = run(1 / scale, 1);
    EXPECT_EQ(result.verdict, scale > 1 ? kRegressed : kImproved);
    EXPECT_EQ(result.processes, pairs);
  }
}

TEST_F(PairedTest, ThreePairsThatScatterStillDecideWhatIsFarBeyondAnyScatter) {
  EXPECT_EQ(run_pairs({5.6, 6.3, 7.1}, 1, 3).verdict, kRegressed);
  EXPECT_EQ(run_pairs({4.5, 6, 8}, 1, 3).verdict, kRegressed);
  EXPECT_EQ(run_pairs({0.13, 0.17, 0.22}, 1, 3).verdict, kImproved);
  EXPECT_EQ(run_pairs({1.3, 1.7, 2.2}, 1, 3).verdict, kInconclusive);
  policy.threshold = 2;
  EXPECT_EQ(run_pairs({0.75, 1, 1.35}, 1, 3).verdict, kPass);
}

TEST_F(PairedTest, ThreePairsOfTheWildestUnchangedStepKeepToTheBudgetOfFalseAlarms) {
  policy.suite_size = 1;
  int alarms = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::vector<double> ratios(kFirstTest);
    std::ranges::generate(ratios, [&] { return std::exp(0.5 * random.normal()); });
    alarms += run_pairs(ratios, 1, kFirstTest).verdict == kRegressed ? 1 : 0;
  }
  EXPECT_LE(alarms, 30);
}

TEST_F(PairedTest, ThreePairsOfAStepWithTwoSpeedsThatAgreeByChanceFailNothing) {
  EXPECT_EQ(run_pairs({1.19, 1.19, 1.19, 1, 0.84, 1}).verdict, kPass);
}

TEST_F(PairedTest, AStepWithTwoSpeedsIsNeitherLetThroughNorFailedByChance) {
  constexpr int kRuns = 50;
  const auto count = [&](double slowdown, Verdict verdict) {
    const auto speed = [&] { return (random.uniform() < 0.4 ? 1.2 : 1) + 0.01 * random.normal(); };
    int found = 0;
    for (int run = 0; run < kRuns; ++run) {
      std::vector<double> ratios(Evidence::kMostProcesses);
      std::ranges::generate(ratios, [&] { return slowdown * speed() / speed(); });
      found += run_pairs(ratios).verdict == verdict ? 1 : 0;
    }
    return found;
  };
  EXPECT_GE(count(1.1, kRegressed), kRuns * 9 / 10);
  EXPECT_GE(count(1, kPass), kRuns * 9 / 10);
  EXPECT_EQ(count(1, kRegressed), 0);
}

TEST_F(PairedTest, SixPairsThatMostlyMetTheKinderSpeedPassNothing) {
  EXPECT_EQ(run_pairs({0.9, 0.9, 0.894, 0.892, 1.11, 1.08, 1.32, 1.1}).verdict, kRegressed);
}

TEST_F(PairedTest, FivePairsOfSixThatAgreeDoNotOutvoteOneThatReadsNoChange) {
  EXPECT_EQ(run_pairs({1.19, 1.19, 1.19, 1.19, 1, 1.19, 1, 0.84, 1, 0.84, 1}).verdict, kPass);
}

TEST_F(PairedTest, WhatTheOrderOfAPairFavoursIsNoPartOfTheError) {
  policy.threshold = 0.02;
  const auto in_turns = [&](double slowdown) {
    std::vector<double> ratios(Evidence::kMostProcesses);
    for (std::size_t pair = 0; pair < ratios.size(); ++pair) {
      ratios[pair] = slowdown * (pair % 2 == 0 ? 1 / 1.04 : 1.04);
    }
    return run_pairs(ratios);
  };
  const CaseResult slower = in_turns(1.02);
  EXPECT_EQ(slower.verdict, kRegressed);
  EXPECT_EQ(slower.processes, 12);
  EXPECT_EQ(in_turns(1).verdict, kPass);
}

TEST_F(PairedTest, AReplayOfOnlyPartOfAStepHandsOverToPairsWhenTheMachineHasChanged) {
  stored->time.replay = sample_baseline().time.replay;
  const auto judge_at = [&](double replayed, double machine) {
    stored->time.series_ns[series::kReplay] = replayed * stored->time.step_ns();
    Evidence evidence = blank(Against::kStoredTimes);
    const Timings today{steady_rounds(1.04 * machine, replayed * machine, machine)};
    return judge_in_turn(evidence, [&](const Judgement& /*any*/) {
      evidence.processes.push_back(process_of(*stored, today));
      return true;
    });
  };
  EXPECT_EQ(judge_at(0.7, 1).result.verdict, kPass);
  EXPECT_EQ(judge_at(1, 0.7).result.verdict, kPass);
  const Judgement open = judge_at(0.7, 0.7);
  EXPECT_EQ(open.need, Need::kPairs);
  EXPECT_EQ(open.result.processes, 2);
}

TEST_F(PairedTest, PairsStopTimingTheControlsOnceTheBackstopIsFarFromItsLimit) {
  const CaseResult result = run_pairs({1.1});
  EXPECT_EQ(result.processes, 6);
  EXPECT_EQ(with_controls, 1);
  EXPECT_EQ(result.find(metric::kBackstop)->verdict, kPass);
  run_pairs({1.1}, 1.1);
  EXPECT_EQ(with_controls, 6);
}

TEST_F(PairedTest, CodeIsMovedOnlyOnceASmallChangeIsInDoubt) {
  const auto moves = [&](const std::vector<double>& ratios) {
    run_pairs(ratios);
    return moved;
  };
  EXPECT_EQ(moves({1}), "--");
  EXPECT_EQ(moves({2}), "---");
  EXPECT_EQ(moves({1.1}), "-mmmmm");
  policy.threshold = 0.02;
  EXPECT_TRUE(moves({1}).starts_with("--m"));
}

TEST_F(PairedTest, ASlowdownThatOnlyTheBuildsOwnLayoutHasIsANote) {
  const CaseResult result = run_pairs({1.17, 1});
  EXPECT_EQ(result.verdict, kPass);
  EXPECT_TRUE(has_remark(result.notes, Remark::kLayout));
  EXPECT_FALSE(has_remark(run_pairs({1}).notes, Remark::kLayout));
}

TEST_F(PairedTest, ABackstopThatCannotDecideLeavesThePassAndSaysSo) {
  policy.strict = true;
  for (const Against against : {Against::kPairs, Against::kItself}) {
    const CaseResult result = judge_with(blank(against), [&](Evidence& evidence, Need /*any*/) {
      const Timings both{steady_rounds(evidence.processes.size() % 2 == 0 ? 3 : 0.5)};
      evidence.processes.push_back(process_of(*stored, both));
      if (against == Against::kPairs) {
        evidence.processes.back().paired = evidence.others.emplace_back().paired = both;
      }
    });
    EXPECT_EQ(result.verdict, kPass);
    EXPECT_TRUE(has_remark(result.notes, Remark::kBackstopOpen));
  }
}

TEST_F(PairedTest, APassThatWasCutShortStandsOnlyIfTheCaseFails) {
  const auto need_after = [&](double scale) {
    Evidence evidence = blank(Against::kStoredTimes);
    return judge_in_turn(
               evidence,
               [&](const Judgement& /*any*/) {
                 evidence.processes.push_back(process_of(*stored, {steady_rounds(scale)}));
                 evidence.processes.front().is_cut_short = true;
                 return true;
               })
        .need;
  };
  EXPECT_EQ(need_after(3), Need::kNothing);
  EXPECT_EQ(need_after(1.2), Need::kWholePass);
  EXPECT_EQ(need_after(1), Need::kWholePass);
}

}  // namespace
}  // namespace perfgate
