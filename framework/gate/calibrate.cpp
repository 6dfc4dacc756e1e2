#include "gate/calibrate.h"

#include <list>

#include "gate/baseline_builder.h"
#include "gate/check.h"
#include "io/progress.h"
#include "judge/summary.h"
#include "measure/clock.h"

namespace perfgate {
namespace {

/// One case under calibration.
class Calibrated {
 public:
  Calibrated(CaseRunner runner, Baselines reference, std::vector<BuildSource> sources,
             const Policy& policy)
      : runner_(std::move(runner)),
        reference_(std::move(reference)),
        sources_(std::move(sources)),
        policy_(policy) {
    policy_.advisory = false;  // The figures show whether it has to be.
    if (reference_.time) {
      runner_.pass_by();
      return;
    }
    BaselineBuilder builder(std::move(runner_), policy);
    do {
      builder.add_process();
    } while (!builder.complete());
    if (!builder.is_timed()) {
      throw Error("the step leaks, so it cannot be timed");
    }
    const auto baseline = std::make_shared<StoredBaseline>(StoredBaseline{builder.build(), {}});
    reference_ = Baselines(baseline);
    sources_ = {
        [](const CaseRunner& own, const StoredBaseline& /*any*/) { return same_build(own); }};
    runner_ = std::move(builder.runner());
  }

  void run() {
    CaseResult unchanged;
    CaseResult slowed;
    gate_case(runner_, reference_, sources_, policy_, unchanged, 0);
    gate_case(runner_, reference_, sources_, policy_, slowed, policy_.threshold);
    std::vector<Metric> clocks = slowed.metrics;
    std::erase_if(clocks, [](const Metric& one) {
      return one.gating() != Gating::kClock || !one.detectable;
    });
    if (clocks.empty()) {
      throw Error("the step leaks, so it cannot be timed");
    }
    ++tally_.runs;
    tally_.false_alarms += unchanged.verdict == Verdict::kRegressed ? 1 : 0;
    tally_.inconclusive += unchanged.verdict == Verdict::kInconclusive ? 1 : 0;
    const Metric* const backstop = slowed.find(metric::kBackstop);
    const Verdict verdict =
        backstop != nullptr && backstop->fails() ? Verdict::kRegressed : overall_verdict(clocks);
    tally_.caught += verdict == Verdict::kRegressed ? 1 : 0;
    tally_.passed += verdict >= Verdict::kImproved && !slowed.launch_bound ? 1 : 0;
    detectable_.push_back(*clocks.back().detectable);  // On a GPU, the kernels'.
  }

  [[nodiscard]] Calibration tally() const {
    Calibration tally = tally_;
    tally.slowdown = policy_.threshold;
    tally.detectable = central_mean(detectable_);
    return tally;
  }

 private:
  CaseRunner runner_;
  Baselines reference_;
  std::vector<BuildSource> sources_;
  Policy policy_;
  Calibration tally_;
  std::vector<double> detectable_;
};

}  // namespace

std::vector<CaseResult> calibrate(Launcher& launcher,
                                  const std::vector<std::filesystem::path>& binaries,
                                  std::int64_t runs) {
  const Settings& settings = launcher.settings();
  const Suite suite = select_tests(launcher, binaries);
  Stores stores(settings);
  std::list<Calibrated> trials;  // One for each result that starts out as a pass.
  const auto enrol = [&](CaseRunner& runner, CaseResult& result) {
    const Store& store = stores.open(runner.hello());
    const Baselines reference = store.find(runner.info().id);
    const std::int64_t cases = reference.time
                                   ? store.suite_size()
                                   : std::ssize(suite.binaries.at(runner.test().binary).tests);
    const Policy policy = make_policy(settings, runner.info(), store.project(), cases);
    trials.emplace_back(std::move(runner), reference, stores.builds().sources(), policy);
    result.verdict = Verdict::kPass;
    result.has_baseline = reference.time != nullptr;
  };
  std::vector<CaseResult> results = run_tests(launcher, suite.tests, [&](const TestRef& test) {
    TestRunner runner(launcher, test);
    return for_each_case(runner, enrol);
  });
  std::vector<std::pair<Calibrated*, CaseResult*>> open;
  auto trial = trials.begin();
  for (CaseResult& result : results) {
    if (result.verdict == Verdict::kPass) {
      open.emplace_back(&*trial++, &result);
    }
  }
  // The cases take turns, so that each meets the runner's moods over the whole calibration.
  Progress progress(std::vector<double>(runs, 1));
  for (std::int64_t run = 1; run <= runs; ++run) {
    progress.begin("Calibration run");
    std::erase_if(open, [&](const auto& entry) {
      CaseResult& result = *entry.second;
      result.calibration.reset();
      guard(result, [&] {
        entry.first->run();
        result.calibration = entry.first->tally();
      });
      return result.verdict == Verdict::kError;
    });
    progress.end(/*measured=*/true);
  }
  return results;
}

}  // namespace perfgate
