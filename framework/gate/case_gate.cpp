#include "gate/case_gate.h"

#include "io/system.h"
#include "judge/trust.h"

namespace perfgate {
namespace {

ReferenceBuild find_build(const BuildSource& source, const CaseRunner& runner,
                          const StoredBaseline& baseline, Measurer& measurer) {
  const double start = steady_seconds();
  try {
    ReferenceBuild build = source(runner, baseline);
    measurer.extend_budget(steady_seconds() - start);
    return build;
  } catch (const std::exception& error) {
    measurer.extend_budget(steady_seconds() - start);
    throw ReferenceFailure(error.what());
  }
}

Measured measure_against(const ReferenceBuild& build, CaseRunner& runner, Measurer& measurer,
                         Evidence evidence) {
  const auto verify = [&](const auto&... seen) {
    on_behalf_of_reference(true, [&] { build.verify(seen...); });
  };
  if (build.is_itself) {
    evidence.against = Against::kItself;
    return measurer.run(evidence, nullptr, verify);
  }
  evidence.against = Against::kPairs;
  evidence.other_build = build.name;
  CaseRunner other = runner.in_build(build.binary, build.variables);
  return measurer.run(evidence, &other, verify);
}

}  // namespace

Gated gate_case(CaseRunner& runner, Baselines stored, const std::vector<BuildSource>& sources,
                const Policy& policy, CaseResult& result, std::optional<double> slowdown) {
  Remarks notes;
  Slowdown injected{slowdown.value_or(0)};
  if (const BaselinePtr& time = stored.time) {
    if (time->kernels) {
      injected.kernel_ns = time->kernel_time ? time->kernel_time->step_ns() : 0;
    }
    if (!time->libtorch.empty() && time->libtorch != runner.hello().code.libtorch) {
      stored.allow_replay = false;
      notes.push_back({Remark::kOtherLibTorch});
    }
  }
  stored.allow_replay = stored.allow_replay && runner.info().replay;
  Measurer measurer(runner, stored, injected);
  const Evidence blank = blank_evidence(runner, policy);

  Gated gated;
  std::optional<Measured> measured;
  if (!must_pair(stored.reference(), policy)) {
    measured = measurer.run(blank);
  }
  if (!measured || measured->judgement.need == Need::kPairs) {
    Evidence paired = blank;
    paired.is_second_try = measured.has_value();
    // Only a reference's failure is passed over. One of the case's own might not come back.
    Remark failures{Remark::kNoReferenceBuild};
    for (auto source = sources.begin(); source != sources.end() && !gated.partner; ++source) {
      std::string name;
      try {
        auto build = find_build(*source, runner, *stored.time, measurer);
        name = build.name + ": ";
        build.is_itself = build.is_itself && !slowdown;
        measured = measure_against(build, runner, measurer, paired);
        gated.partner = build;
      } catch (const ReferenceFailure& error) {
        failures.names.push_back(name + error.what());
      }
    }
    gated.lacked_build = !gated.partner;
    if (gated.lacked_build) {
      notes.push_back(failures);
      measured = measured ? measured : measurer.run(blank);
    }
  }

  take_verdict(measured->judgement.result, result);
  std::ranges::move(notes, std::back_inserter(result.notes));
  std::ranges::move(measurer.notes(), std::back_inserter(result.notes));
  if (gated.partner && !gated.partner->commit.empty() && result.verdict <= Verdict::kInconclusive &&
      kind_of(result.decided_by).gating == Gating::kClock) {
    result.reproduce =
        spell_command(runner.settings(), "compare", {gated.partner->commit, runner.test().binary},
                      runner.test().name);
  }
  if (!slowdown) {
    keep_evidence(runner, measured->evidence, result.verdict);
  }
  gated.first = std::move(measured->first);
  return gated;
}

}  // namespace perfgate
