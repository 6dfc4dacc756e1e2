#pragma once

// A result's causes, its notes and its control, as data. report/remark_text.cpp has their words.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace perfgate {

struct Remark {
  /// Each comment lists the remark's `names`, and after a semicolon its `numbers`. Times are in
  /// nanoseconds, and shares are fractions.
  enum Kind : std::uint8_t {
    kText,  ///< What an earlier release wrote.

    // Controls.
    kShares,        ///< Each series; its share.
    kPairs,         ///< The reference build.
    kOwnReference,  ///< The build and its files are those of its reference.
    kBaseBuild,

    // Causes.
    kOperatorCount,     ///< The operator; how often it ran before, and now.
    kOperatorReshaped,  ///< The operator before, and now; how often it runs.
    kSmallerChanges,    ///< ; how many were left out of a list.
    kOtherArguments,    ///< The metric of work; before, now.
    kOtherThreads,      ///< ; the operators on the step's own thread before, and now.
    kSameWork,          ///< ; the views that were added.
    kPeakGrew,          ///< ; the bytes added.
    kHeldGrew,          ///< ; the bytes added.
    kHeapGrew,          ///< ; the bytes added.
    kLeak,              ///< The metric, where it was allocated or ""; the bytes a step.
    kResourceLeak,      ///< ; the descriptors, the threads and the mapped bytes of a step.
    kAutograd,          ///< ; the nodes that a step adds to its graph.
    kPageFaults,        ///< ; those of a call before, and now, and a block that explains them or 0.
    kResidentGrew,      ///< ; the bytes added.
    kLoadGrew,          ///< ; the time added, and the bytes.
    kFewerThreads,      ///< ; those at work before, and now, and the busy cores before, and now.
    kMoreSleeps,        ///< ; those of a call before, and now.
    kContention,        ///< ; the threads' gain over one core before, and now.
    kSpinning,          ///< ; the cores that are busy with no step running before, and now.
    kOutlivesStep,      ///< ; the processor time after a call before, and now.
    kMoreCores,         ///< ; the busy cores before, and now.
    kSetting,           ///< The setting, its value before, and now.
    kOperatorGrew,      ///< The operator; the growth, as a share of the stored step.
    kOperatorsGrew,     ///< No one operator stands out.
    kKernelGrew,        ///< The kernel; its time before, and now.
    kKernelsGrew,       ///< No one kernel stands out.
    kCrowded,           ///< ; the share of its time behind its own threads before, and now.
    kOverheadMoved,     ///< ; the ratio of the case's time to the stored one, and of the twin's.
    kStalls,            ///< ; their period, length and first call, and their share before and now.
    kStartup,           ///< ; before, now.
    kReplaySlowed,
    kBothBuildsSlowed,
    kFunctionGrew,  ///< The function, its line or "", what it mostly calls; before, now.
    kCalleesGrew,   ///< The function; its time with all that it calls before, and now.
    kFilesChanged,  ///< The first few files; how many more there are.
    kDrift,         ///< The commit that recorded the baseline; the branch's own ratio.

    // Notes.
    kIdle,        ///< ; the step's time.
    kSlowing,     ///< ; by what factor, over how many calls.
    kWorkVaries,  ///< The metric; its least and its most.
    kHeapUncounted,
    kCompiledModel,
    kFillsCache,
    kRoughTime,
    kOtherDriver,
    kStarved,
    kTwin,    ///< ; the overhead, the case's peak of memory, and the twin's.
    kTwinIs,  ///< The test that a benchmark is shown against.
    kPeakHasInputs,
    kNoKernelDurations,
    kNoStoredKernels,
    kClockChanged,    ///< ; the GPU's megahertz before, and now.
    kThrottled,       ///< ; for how many rounds, of how many.
    kMachineSlower,   ///< ; the ratio to the stored time, which the reference build shares.
    kBackstopOpen,    ///< Likewise, where that could be neither cleared nor confirmed.
    kLayout,          ///< ; the ratio of times before any code was moved.
    kNotMoved,        ///< The error.
    kAccepted,        ///< The metric, the reason; the base's value, and the one that is accepted.
    kAcceptedAsText,  ///< What an earlier release wrote of that.
    kLoosened,        ///< The change, as a Reason names it.
    kNeedsReason,     ///< Likewise.
    kMetersOff,       ///< As --without takes them.
    kSlowSetup,       ///< ; the time of a process's set-up, and of all of it.
    kOtherLibTorch,
    kReplayFailed,      ///< The baseline's file, the error.
    kNotReplayable,     ///< The error.
    kNoReferenceBuild,  ///< The error of each that was tried.
    kNoBuildKept,       ///< The error.
    kBaseLeaks,
    kBaseEnvironment,   ///< Its key.
    kOtherKernels,      ///< The instruction set or cuDNN of the stored counts, and today's.
    kNothingStored,     ///< The environment's key, the baseline folder.
    kOnlyCountsStored,  ///< Likewise.
    kTimeFrom,          ///< The key of the environment whose time is shown.
    kComparedWith,      ///< The key of a new baseline's predecessor.
    kOwnLimit,
    kDataRemoved,
    kImprecise,  ///< ; the baseline's standard error, the one that it needs, the threshold.
    kNoSamples,
    kNoOtherStacks,  ///< The error.
    kDriftUnknown,   ///< The error.
  };

  Kind kind = kText;
  std::vector<std::string> names{};
  std::vector<double> numbers{};

  /// Throws an Error unless it has the names and numbers of its kind.
  void validate() const;
  auto operator<=>(const Remark&) const = default;
  static void fields(auto& self, auto& field) {
    field("kind", self.kind);
    field.sparse("names", self.names);
    field.sparse("numbers", self.numbers);
  }
};
using Remarks = std::vector<Remark>;

std::string to_text(Remark::Kind kind);
void from_text(std::string_view text, Remark::Kind& kind);

/// One remark of each kind, with as few names and numbers as it may have.
Remarks blank_remarks();

}  // namespace perfgate
