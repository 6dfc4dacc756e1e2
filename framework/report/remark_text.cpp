#include "report/remark_text.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "io/text.h"
#include "model/metrics.h"

namespace perfgate {
namespace {

std::string whole_percent(double share) { return format_fixed(share * 100, 0) + "%"; }
std::string part_or_multiple(double share) {
  return share < 10 ? whole_percent(share) + " of" : format_change(share);
}
std::string signed_bytes(double bytes) { return (bytes > 0 ? "+" : "") + format_bytes(bytes); }

std::string time_and_time(const std::vector<double>& times) {
  return fmt::format("{} -> {}", times[0] > 0 ? format_time(times[0]) : "none",
                     format_time(times[1]));
}

/// For a remark that starts with a metric, and two of its values.
std::string from_and_to(const Remark& remark) {
  const Unit unit = kind_of(remark.names[0]).unit;
  return fmt::format("from {} to {}", format_value(unit, remark.numbers[0]),
                     format_value(unit, remark.numbers[1]));
}

std::string describe_shares(const Remark& remark) {
  std::vector<std::string> parts;
  for (std::size_t index = 0; index < remark.names.size(); ++index) {
    const std::string& name = remark.names[index];
    if (const double share = remark.numbers[index]; share >= 0.005) {
      const bool is_probe = name != series::kReplay && name != series::kFixed;
      parts.push_back(fmt::format("{} {}{}", name, is_probe ? "probe " : "", whole_percent(share)));
    }
  }
  return join(parts, ", ");
}

std::string describe_function(const Remark& remark) {
  const std::string& line = remark.names[1];
  const auto parts = std::span(remark.names).subspan(2);
  return fmt::format("{}: {}{}{}{}{}", remark.names[0], time_and_time(remark.numbers),
                     line.empty() ? "" : ", at ", line, parts.empty() ? "" : ", mostly in ",
                     join(parts, " and "));
}

std::string describe_files(const Remark& remark) {
  const std::string names = join(remark.names, ", ");
  if (const double more = remark.numbers[0]; more > 0) {
    return fmt::format("some of the files {} and {:.0f} more have changed", names, more);
  }
  return remark.names.size() == 1 ? fmt::format("the file {} has changed", names)
                                  : fmt::format("the files {} have changed", names);
}

std::string describe_reshaping(const Remark& remark) {
  const std::string& now = remark.names[1];
  const double times = remark.numbers[0];
  return fmt::format("{} is now{}{}", remark.names[0],
                     now.substr(std::min(now.find(' '), now.size())),
                     times > 1 ? fmt::format(", {:.0f} times", times) : "");
}

std::string describe_resource_leak(const std::vector<double>& amounts) {
  std::vector<std::string> parts;
  const auto add = [&](double count, const char* thing, const char* state) {
    if (count >= 0.75) {
      parts.push_back(fmt::format("{:.0f} {}{} {}", count, thing, count < 1.5 ? "" : "s", state));
    } else if (count > 0) {
      parts.push_back(fmt::format("a {} {} once in {:.0f} calls", thing, state, 1 / count));
    }
  };
  add(amounts[0], "descriptor", "open");
  add(amounts[1], "thread", "running");
  if (amounts[2] > 0) {
    parts.push_back(format_bytes(amounts[2]) + " mapped");
  }
  return "the step leaves " + (parts.empty() ? "something behind" : join(parts, ", and "));
}

std::string describe_faults(const std::vector<double>& numbers) {
  return fmt::format(
      "{} more page faults a call{}: with the program's own allocator, every call takes fresh "
      "memory from the kernel",
      format_count(std::round(numbers[1] - numbers[0])),
      numbers[2] > 0 ? fmt::format(", from a {} block", format_bytes(numbers[2])) : "");
}

}  // namespace

std::string describe_acceptance(const Remark& remark) {
  if (remark.kind == Remark::kAcceptedAsText) {
    return remark.names[0];
  }
  const double before = remark.numbers[0];
  const double now = remark.numbers[1];
  return fmt::format("{} {}; reason: {}", remark.names[0],
                     before > 0 ? format_change(now / before)
                                : "up to " + format_value(kind_of(remark.names[0]).unit, now),
                     remark.names[1]);
}

std::string describe(const Remark& remark) {
  using enum Remark::Kind;
  const std::vector<std::string>& name = remark.names;
  const std::vector<double>& number = remark.numbers;
  switch (remark.kind) {
    case kText:
      return name[0];

    case kShares:
      return describe_shares(remark);
    case kPairs:
      return "pairs with " + name[0];
    case kOwnReference:
      return "none is needed, as the build and its files are those that were recorded";
    case kBaseBuild:
      return "the base build";

    case kOperatorCount:
      return fmt::format("{:+.0f} {}", number[1] - number[0], name[0]);
    case kOperatorReshaped:
      return describe_reshaping(remark);
    case kSmallerChanges:
      return fmt::format("and {:.0f} smaller changes", number[0]);
    case kOtherArguments:
      return fmt::format("the same operators have other arguments: {} went {}", name[0],
                         from_and_to(remark));
    case kOtherThreads:
      return fmt::format(
          "the same operators run on other threads: the step's own had {:.0f}, and has {:.0f}",
          number[0], number[1]);
    case kSameWork:
      return number[0] == 0
                 ? "the work is the same: no operator, shape or stride has changed"
                 : fmt::format("the work is the same, apart from the number of views: {:+.0f}",
                               number[0]);
    case kPeakGrew:
      return signed_bytes(number[0]) + " at peak";
    case kHeldGrew:
      return signed_bytes(number[0]) + " held between steps";
    case kHeapGrew:
      return signed_bytes(number[0]) + " of heap at peak";
    case kLeak:
      return fmt::format("{}{} is left alive by every step{}{}", signed_bytes(number[0]),
                         name[0] == metric::kHeapLeak ? " of heap" : "",
                         name[1].empty() ? "" : ", allocated by ", name[1]);
    case kResourceLeak:
      return describe_resource_leak(number);
    case kAutograd:
      return fmt::format(
          "autograd is now recording, and adds {:.0f} to its graph in each step: look for a lost "
          "InferenceMode or NoGradGuard",
          number[0]);
    case kPageFaults:
      return describe_faults(number);
    case kResidentGrew:
      return signed_bytes(number[0]) +
             " resident, which also counts mapped files, caches and gaps in the heap";
    case kLoadGrew:
      return fmt::format(
          "the program takes {} longer to reach its first test{}: look for a static initialiser, "
          "or a new library",
          format_time(number[0]),
          number[1] > 0 ? fmt::format(", and by then holds {} more", format_bytes(number[1])) : "");
    case kFewerThreads:
      return fmt::format(
          "fewer threads work: {:.0f} did, and {:.0f} now. Busy cores: {:.1f} -> {:.1f}", number[0],
          number[1], number[2], number[3]);
    case kMoreSleeps:
      return fmt::format(
          "its threads stop to wait {:.1f} times a call, and did {:.1f} times: look for a new lock",
          number[1], number[0]);
    case kContention:
      return fmt::format(
          "its threads get in each other's way: they are {:.1f} times as fast as on one core, and "
          "were {:.1f} times. Look for false sharing, a spin lock, or work that is split unevenly",
          number[1], number[0]);
    case kSpinning:
      return fmt::format(
          "a thread spins: {:.1f} cores stay busy while no step runs, and {:.1f} did before",
          number[1], number[0]);
    case kOutlivesStep:
      return fmt::format(
          "work outlives the step: other threads go on for {} after it has returned, and did for "
          "{}",
          format_time(number[1]), format_time(number[0]));
    case kMoreCores:
      return fmt::format("more cores are busy during the step: {:.1f} -> {:.1f}", number[0],
                         number[1]);
    case kSetting:
      return fmt::format("the setting {} has changed from {} to {}", name[0], name[1], name[2]);
    case kOperatorGrew:
      return fmt::format("time grew {}, by {} the stored step",
                         name[0] == kOutsideOperators
                             ? "outside operators (plain C++, autograd or waiting)"
                             : "in " + name[0],
                         part_or_multiple(number[0]));
    case kOperatorsGrew:
      return "time grew a little in many operators";
    case kKernelGrew:
      return fmt::format("kernel {}: {}", name[0], time_and_time(number));
    case kKernelsGrew:
      return "time grew a little in many kernels";
    case kCrowded:
      return fmt::format(
          "the step waits for a core behind its own threads or children for {} of its time, and "
          "did for {}",
          whole_percent(number[1]), whole_percent(number[0]));
    case kOverheadMoved:
      return fmt::format(
          "{} moved most: this case's time changed by {}, and its twin's by {}",
          std::abs(std::log(number[1])) > std::abs(std::log(number[0])) ? "the twin" : "this case",
          format_change(number[0]), format_change(number[1]));
    case kStalls:
      return fmt::format(
          "about one call in {:.0f} stalls for {}, starting with call {:.0f}: stalls add {} to the "
          "mean, and added {} before",
          number[0], format_time(number[1]), number[2], format_change(1 + number[4]),
          format_change(1 + number[3]));
    case kStartup:
      return fmt::format(
          "the first calls cost {} more than later ones, and cost {} more before. If they differ "
          "because the step changes its own input, put that back in Options::before_each",
          format_time(number[1]), format_time(number[0]));
    case kReplaySlowed:
      return "the replay of the stored operators slowed too: look for a replaced kernel, library "
             "or allocator";
    case kBothBuildsSlowed:
      return "the reference build is as slow today: look for what both share, such as a variable "
             "or a library of the system's";
    case kFunctionGrew:
      return describe_function(remark);
    case kCalleesGrew:
      return fmt::format("{}, with all that it calls: {}", name[0], time_and_time(number));
    case kFilesChanged:
      return describe_files(remark);
    case kDrift:
      return fmt::format(
          "drift: this branch adds only {} to the merge base. The rest came with earlier merges, "
          "since {:.12} recorded the baseline",
          format_change(number[0]), name[0]);

    case kIdle:
      return fmt::format(
          "the step seems to do nothing: it runs no operator, and takes {}. Return its result, so "
          "that the optimiser keeps the work, or do more in one step",
          format_time(number[0]));
    case kSlowing:
      return fmt::format(
          "the step slows from call to call, by {:.1f} times over {:.0f} calls, so its time is "
          "not stable. Put its state back in Options::before_each",
          number[0], number[1]);
    case kWorkVaries:
      return fmt::format(
          "the work varies from process to process ({} {}), so the step's time is not "
          "stable. Seed whatever chooses its shapes",
          name[0], from_and_to(remark));
    case kHeapUncounted:
      return "the heap is not counted, which happens under another allocator, a sanitizer or "
             "--without heap";
    case kCompiledModel:
      return "the kernels and weights of an AOTInductor model go round LibTorch, so its work and "
             "total_memory are only a part. resident_memory has the weights";
    case kFillsCache:
      return "its memory grows for many calls and then levels off, as a cache does, so it was "
             "timed "
             "after that";
    case kRoughTime:
      return "timing it would leak too much, so its time is the median of single calls, with no "
             "control, and is only shown";
    case kStarved:
      return "other processes kept its threads from having a core each, so it was timed as if they "
             "could all have worked at once. That hides a new lock";
    case kOtherDriver:
      return "page_faults and resident_memory are only shown, since they include those of the "
             "GPU's "
             "driver, and were recorded with another";
    case kTwin:
      return fmt::format("takes {} times as long as its twin, and peaks at {} against {}",
                         format_fixed(number[0], 2), format_bytes(number[1]),
                         format_bytes(number[2]));
    case kTwinIs:
      return "its twin is " + name[0];
    case kPeakHasInputs:
      return "its peak memory includes parameters and inputs";
    case kNoKernelDurations:
      return "the step is launch-bound, and the driver gives no kernel durations, so a slower "
             "kernel could not be seen and checks are inconclusive. Use larger shapes, or a runner "
             "where torch.profiler shows CUDA kernels";
    case kNoStoredKernels:
      return "the step is launch-bound, and what it is held against has no kernel times, so a "
             "slower kernel could not be seen. Record it again";
    case kClockChanged:
      return fmt::format("the GPU's clock has changed from {:.0f} MHz to {:.0f} MHz", number[0],
                         number[1]);
    case kThrottled:
      return fmt::format(
          "the GPU stayed throttled for {:.0f} of {:.0f} rounds, after pauses to let it recover",
          number[0], number[1]);
    case kMachineSlower:
      return fmt::format(
          "it reads {} against the stored time, and so does the build that was recorded. The "
          "machine alone can explain that much",
          format_change(number[0]));
    case kBackstopOpen:
      return fmt::format(
          "it reads {} against the stored time, and so does the build that was recorded. The "
          "machine was too noisy to say whether something that both share has slowed",
          format_change(number[0]));
    case kLayout:
      return fmt::format(
          "it read {} as it was built, but not once the code was moved about. That was noise, or "
          "the place that the linker gave it, which any edit can change",
          format_change(number[0]));
    case kNotMoved:
      return "a copy with its code moved did not run, so a small change may come only from where "
             "the code lies: " +
             name[0];
    case kAccepted:
    case kAcceptedAsText:
      return "accepted: " + describe_acceptance(remark);
    case kLoosened:
      return "loosened: " + name[0];
    case kNeedsReason:
      return name[0] + ", which needs a reason before it is merged";
    case kMetersOff:
      return "some meters were left off, by --without " + name[0];
    case kSlowSetup:
      return fmt::format(
          "each fresh process spends {} of its {} in the test's set-up, before it reaches the "
          "step. Shorten that, or raise Options::budget_seconds to allow more processes",
          format_time(number[0]), format_time(number[1]));
    case kOtherLibTorch:
      return "LibTorch's files are not those that were recorded with, so the replay is no control: "
             "it would hide their difference";
    case kReplayFailed:
      return fmt::format("the trace in {} did not replay, so the probes stood in: {}", name[0],
                         name[1]);
    case kNotReplayable:
      return "its trace does not replay, so the probes are its control: " + name[0];
    case kNoReferenceBuild:
      return "no reference build ran, so stored times decided, with a wider interval: " +
             join(name, "; ");
    case kNoBuildKept:
      return "no reference build was kept: " + name[0];
    case kBaseLeaks:
      return "the base build leaks, so the time was not compared";
    case kBaseEnvironment:
      return "the base build's environment is " + name[0];
    case kOtherKernels:
      return fmt::format(
          "the counts were stored with {}, and this is {}; if the code chooses its operators by "
          "that, declare it in Options::params",
          name[0], name[1]);
    case kNothingStored:
    case kOnlyCountsStored:
      return fmt::format("no time is stored for {} in {}{}", name[0], name[1],
                         remark.kind == kNothingStored ? "" : "; the stored counts still apply");
    case kTimeFrom:
      return "the time shown beside it is from " + name[0];
    case kComparedWith:
      return "compared with " + name[0];
    case kOwnLimit:
      return "recording cannot accept this: the limit is Options::leak_limit_bytes or "
             "max_overhead. A cache that takes long to fill is followed further with a larger "
             "Options::budget_seconds";
    case kDataRemoved:
      return "the baseline was from release 0.1.0, which could store tensor values, and those have "
             "been taken out. It keeps its old times, since today's may be slower. The probes are "
             "its control until it is next updated";
    case kImprecise:
      return fmt::format(
          "the baseline's standard error is {}%. A {} threshold needs under {}%, or checks may be "
          "inconclusive: record on a quieter machine, raise Options::budget_seconds, or set "
          "Options::advisory",
          format_fixed(number[0] * 100, 1), format_percent(number[2]),
          format_fixed(number[1] * 100, 1));
    case kNoSamples:
      return "no function is named, since no sample fell in the step: does it block SIGURG, or is "
             "it far shorter than before_each?";
    case kNoOtherStacks:
      return "no function is named, since the other side's stacks could not be had: " + name[0];
    case kDriftUnknown:
      return "drift could not be ruled out: " + name[0];
  }
  return "";
}

std::vector<std::string> describe(const Remarks& remarks) {
  std::vector<std::string> texts(remarks.size());
  std::ranges::transform(remarks, texts.begin(), [](const Remark& one) { return describe(one); });
  return texts;
}

}  // namespace perfgate
