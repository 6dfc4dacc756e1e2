#pragma once

// What the orchestrator and a worker say to each other.
//
//   worker: Hello                      orchestrator: Proceed, or ListTests for a fuller Hello
//   worker: CaseInfo, at each macro    orchestrator: CallPlan, Rehearse, Prepare, SamplePlan,
//                                        MovePages, CacheCurve, TakeProfile, SampleStacks or
//                                        WriteTrace, each answered or failed; and at last Proceed
//   worker: Finished
//
// A plain worker waits for Wake before its Hello, and is asked only for a PlainPlan.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "io/error.h"
#include "measure/call_pass.h"
#include "measure/plain_pass.h"
#include "measure/sampler.h"
#include "model/case_info.h"
#include "model/environment.h"
#include "model/measurement.h"
#include "model/stacks.h"
#include "process/channel.h"

namespace perfgate {

/// Holds the number of the worker's socket. Its presence makes a test binary a worker.
inline constexpr const char* kWorkerVariable = "PERFGATE_WORKER_SOCKET";
/// For a reference build: pairs of lines, each a path that it may open and the file to give it.
inline constexpr const char* kSwapsVariable = "PERFGATE_WORKER_SWAPS";
/// Its presence makes a worker a plain one.
inline constexpr const char* kPlainVariable = "PERFGATE_WORKER_PLAIN";

struct Wake {
  static constexpr const char* kName = "wake";
  static void fields(auto& /*self*/, auto& /*field*/) {}
};

struct Hello {
  static constexpr const char* kName = "hello";
  Environment environment;
  std::string device_id;
  std::string baselines;              ///< The folder given to perfgate_add_tests, if any.
  std::vector<std::string> tests;     ///< All of the binary's, but only in answer to ListTests.
  std::vector<std::string> selected;  ///< Those that the filter lets run.
  LoadedCode code;                    ///< Before any test has begun.
  bool runs_plain = false;            ///< The binary can be a plain worker.

  static void fields(auto& self, auto& field) {
    field("environment", self.environment);
    field("device_id", self.device_id);
    field("baselines", self.baselines);
    field("tests", self.tests);
    field("selected", self.selected);
    field("code", self.code);
    field("runs_plain", self.runs_plain);
  }
};

struct ListTests {
  static constexpr const char* kName = "list_tests";
  static void fields(auto& /*self*/, auto& /*field*/) {}
};

struct Proceed {
  static constexpr const char* kName = "proceed";
  /// Call the step once, since the rest of the test may rely on its having run.
  bool run_step = false;
  std::int64_t layout = 0;  ///< The first of these messages shifts the heap by it.

  static void fields(auto& self, auto& field) {
    field("run_step", self.run_step);
    field("layout", self.layout);
  }
};

/// Runs a trace once, and makes it the replay series. The answer is an empty one.
struct Rehearse {
  static constexpr const char* kName = "rehearse";
  Trace trace;
  GlobalSettings settings;

  static void fields(auto& self, auto& field) {
    field("trace", self.trace);
    field("settings", self.settings);
  }
};

/// Asks for every series to be warmed up, with the baseline's iterations where there is one. It is
/// also the answer, with those of every series that can now be timed.
struct Prepare {
  static constexpr const char* kName = "prepare";
  Iterations iterations;
  bool steps_only = false;  ///< Leaves out the controls.
  bool is_warm = false;     ///< As in the step's Subject.

  static void fields(auto& self, auto& field) {
    field("iterations", self.iterations);
    field("steps_only", self.steps_only);
    field.sparse("is_warm", self.is_warm);
  }
};

/// Asks for the next piece of the heap to be given other physical pages. It is also the answer.
struct MovePages {
  static constexpr const char* kName = "move_pages";
  bool moved = false;

  static void fields(auto& self, auto& field) { field("moved", self.moved); }
};

/// Asks for time_cache_curve(). It is also the answer.
struct CacheCurve {
  static constexpr const char* kName = "cache_curve";
  std::vector<double> ns{};

  static void fields(auto& self, auto& field) { field("ns", self.ns); }
};

struct TakeProfile {
  static constexpr const char* kName = "take_profile";
  static void fields(auto& /*self*/, auto& /*field*/) {}
};

/// Asks for the step's stacks to be sampled for so long. The answer is Stacks, which are empty
/// until the `last` request, and then have all that was sampled.
struct SampleStacks {
  static constexpr const char* kName = "sample_stacks";
  double seconds = 0;
  bool last = true;

  static void fields(auto& self, auto& field) {
    field("seconds", self.seconds);
    field("last", self.last);
  }
};

/// Asks for an execution trace of one step. It is also the answer.
struct WriteTrace {
  static constexpr const char* kName = "write_trace";
  std::string path;

  static void fields(auto& self, auto& field) { field("path", self.path); }
};

/// In place of any answer.
struct Failure {
  static constexpr const char* kName = "failure";
  std::string message;
  bool skipped = false;  ///< The step skipped its test, and this is the reason.
  bool of_replay = false;

  static void fields(auto& self, auto& field) {
    field("message", self.message);
    field("skipped", self.skipped);
    field("of_replay", self.of_replay);
  }
};

/// A stored trace cannot be replayed, which says nothing of the case. It is thrown on both sides of
/// a Failure that is `of_replay`.
struct ReplayFailure : Error {
  using Error::Error;
};

struct Finished {
  static constexpr const char* kName = "finished";
  std::optional<std::string> failure;
  std::optional<std::string> skip_reason;

  static void fields(auto& self, auto& field) {
    field("failure", self.failure);
    field("skip_reason", self.skip_reason);
  }
};

template <>
inline constexpr const char* kMessageName<CaseInfo> = "case";
template <>
inline constexpr const char* kMessageName<CallPlan> = "count";
template <>
inline constexpr const char* kMessageName<Counts> = "counts";
template <>
inline constexpr const char* kMessageName<PlainPlan> = "run_plain";
template <>
inline constexpr const char* kMessageName<Footprint> = "footprint";
template <>
inline constexpr const char* kMessageName<SamplePlan> = "sample";
template <>
inline constexpr const char* kMessageName<Timings> = "timings";
template <>
inline constexpr const char* kMessageName<Profile> = "profile";
template <>
inline constexpr const char* kMessageName<Stacks> = "stacks";

using Message =
    std::variant<Hello, ListTests, Proceed, CaseInfo, CallPlan, Counts, Rehearse, Prepare,
                 SamplePlan, Timings, TakeProfile, Profile, Failure, Finished, WriteTrace,
                 MovePages, CacheCurve, SampleStacks, Stacks, Wake, PlainPlan, Footprint>;

void send_message(Channel& channel, const Message& message);
/// One that this version does not know reads as a Failure.
Message read_message(const Envelope& envelope);

}  // namespace perfgate
