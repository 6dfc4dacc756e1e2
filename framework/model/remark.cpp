#include "model/remark.h"

#include <algorithm>
#include <array>

#include "io/error.h"
#include "io/text.h"

namespace perfgate {
namespace {

struct RemarkForm {
  Remark::Kind kind;
  std::string_view name;  ///< As results store it.
  std::size_t least_names = 0;
  std::size_t least_numbers = 0;
};

constexpr auto kRemarkForms = std::to_array<RemarkForm>({
    {Remark::kText, "text", 1},
    {Remark::kShares, "shares"},
    {Remark::kPairs, "pairs", 1},
    {Remark::kOwnReference, "own_reference"},
    {Remark::kBaseBuild, "base_build"},
    {Remark::kOperatorCount, "operator_count", 1, 2},
    {Remark::kOperatorReshaped, "operator_reshaped", 2, 1},
    {Remark::kSmallerChanges, "smaller_changes", 0, 1},
    {Remark::kOtherArguments, "other_arguments", 1, 2},
    {Remark::kOtherThreads, "other_threads", 0, 2},
    {Remark::kSameWork, "same_work", 0, 1},
    {Remark::kPeakGrew, "peak_grew", 0, 1},
    {Remark::kHeldGrew, "held_grew", 0, 1},
    {Remark::kHeapGrew, "heap_grew", 0, 1},
    {Remark::kLeak, "leak", 2, 1},
    {Remark::kResourceLeak, "resource_leak", 0, 3},
    {Remark::kAutograd, "autograd", 0, 1},
    {Remark::kPageFaults, "page_faults", 0, 3},
    {Remark::kResidentGrew, "resident_grew", 0, 1},
    {Remark::kLoadGrew, "load_grew", 0, 2},
    {Remark::kFewerThreads, "fewer_threads", 0, 4},
    {Remark::kMoreSleeps, "more_sleeps", 0, 2},
    {Remark::kContention, "contention", 0, 2},
    {Remark::kSpinning, "spinning", 0, 2},
    {Remark::kOutlivesStep, "outlives_step", 0, 2},
    {Remark::kMoreCores, "more_cores", 0, 2},
    {Remark::kSetting, "setting", 3},
    {Remark::kOperatorGrew, "operator_grew", 1, 1},
    {Remark::kOperatorsGrew, "operators_grew"},
    {Remark::kKernelGrew, "kernel_grew", 1, 2},
    {Remark::kKernelsGrew, "kernels_grew"},
    {Remark::kCrowded, "crowded", 0, 2},
    {Remark::kOverheadMoved, "overhead_moved", 0, 2},
    {Remark::kStalls, "stalls", 0, 5},
    {Remark::kStartup, "startup", 0, 2},
    {Remark::kReplaySlowed, "replay_slowed"},
    {Remark::kBothBuildsSlowed, "both_builds_slowed"},
    {Remark::kFunctionGrew, "function_grew", 2, 2},
    {Remark::kCalleesGrew, "callees_grew", 1, 2},
    {Remark::kFilesChanged, "files_changed", 1, 1},
    {Remark::kDrift, "drift", 1, 1},
    {Remark::kIdle, "idle", 0, 1},
    {Remark::kSlowing, "slowing", 0, 2},
    {Remark::kWorkVaries, "work_varies", 1, 2},
    {Remark::kHeapUncounted, "heap_uncounted"},
    {Remark::kCompiledModel, "compiled_model"},
    {Remark::kFillsCache, "fills_cache"},
    {Remark::kRoughTime, "rough_time"},
    {Remark::kOtherDriver, "other_driver"},
    {Remark::kStarved, "starved"},
    {Remark::kTwin, "twin", 0, 3},
    {Remark::kTwinIs, "twin_is", 1},
    {Remark::kPeakHasInputs, "peak_has_inputs"},
    {Remark::kNoKernelDurations, "no_kernel_durations"},
    {Remark::kNoStoredKernels, "no_stored_kernels"},
    {Remark::kClockChanged, "clock_changed", 0, 2},
    {Remark::kThrottled, "throttled", 0, 2},
    {Remark::kMachineSlower, "machine_slower", 0, 1},
    {Remark::kBackstopOpen, "backstop_open", 0, 1},
    {Remark::kLayout, "layout", 0, 1},
    {Remark::kNotMoved, "not_moved", 1},
    {Remark::kAccepted, "accepted", 2, 2},
    {Remark::kAcceptedAsText, "accepted_as_text", 1},
    {Remark::kLoosened, "loosened", 1},
    {Remark::kNeedsReason, "needs_reason", 1},
    {Remark::kMetersOff, "meters_off", 1},
    {Remark::kSlowSetup, "slow_setup", 0, 2},
    {Remark::kOtherLibTorch, "other_libtorch"},
    {Remark::kReplayFailed, "replay_failed", 2},
    {Remark::kNotReplayable, "not_replayable", 1},
    {Remark::kNoReferenceBuild, "no_reference_build"},
    {Remark::kNoBuildKept, "no_build_kept", 1},
    {Remark::kBaseLeaks, "base_leaks"},
    {Remark::kBaseEnvironment, "base_environment", 1},
    {Remark::kOtherKernels, "other_kernels", 2},
    {Remark::kNothingStored, "nothing_stored", 2},
    {Remark::kOnlyCountsStored, "only_counts_stored", 2},
    {Remark::kTimeFrom, "time_from", 1},
    {Remark::kComparedWith, "compared_with", 1},
    {Remark::kOwnLimit, "own_limit"},
    {Remark::kDataRemoved, "data_removed"},
    {Remark::kImprecise, "imprecise", 0, 3},
    {Remark::kNoSamples, "no_samples"},
    {Remark::kNoOtherStacks, "no_other_stacks", 1},
    {Remark::kDriftUnknown, "drift_unknown", 1},
});

const RemarkForm& form_of(Remark::Kind kind) {
  return *std::ranges::find(kRemarkForms, kind, &RemarkForm::kind);
}

}  // namespace

std::string to_text(Remark::Kind kind) { return std::string(form_of(kind).name); }

void from_text(std::string_view text, Remark::Kind& kind) {
  const auto* const form = std::ranges::find(kRemarkForms, text, &RemarkForm::name);
  if (form == kRemarkForms.end()) {
    throw Error(fmt::format("\"{}\" is no kind of cause, note or control", one_line(text)));
  }
  kind = form->kind;
}

void Remark::validate() const {
  const RemarkForm& form = form_of(kind);
  const std::size_t least_numbers = kind == kShares ? names.size() : form.least_numbers;
  if (names.size() < form.least_names || numbers.size() < least_numbers) {
    throw Error(fmt::format("\"{}\" needs {} names and {} numbers", form.name, form.least_names,
                            least_numbers));
  }
}

Remarks blank_remarks() {
  Remarks remarks;
  for (const RemarkForm& form : kRemarkForms) {
    remarks.push_back({form.kind, std::vector<std::string>(form.least_names),
                       std::vector<double>(form.least_numbers)});
  }
  return remarks;
}

}  // namespace perfgate
