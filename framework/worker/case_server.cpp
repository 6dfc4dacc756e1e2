#include "worker/case_server.h"

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <utility>

#include "io/error.h"
#include "io/system.h"
#include "measure/cache_curve.h"
#include "measure/host_memory.h"
#include "measure/own_code.h"
#include "measure/probes.h"
#include "measure/thread_use.h"
#include "stacks/fold.h"
#include "worker/file_log.h"
#include "worker/heap_hooks.h"
#include "worker/opened_files.h"
#include "worker/page_mover.h"

namespace perfgate {
namespace {

/// A stored trace may come from a stranger. It gets this, and twice what the case itself took.
constexpr std::int64_t kReplayAllowanceBytes = std::int64_t{1} << 30;

/// The part of this process's work that other threads do in a step that is said to use them.
constexpr double kThreadsShare = 0.05;

double cpu_seconds(clockid_t clock) { return static_cast<double>(read_clock_ns(clock)) / 1e9; }

/// Runs `action`, and gives whether a noticeable part of it ran on other threads.
bool uses_threads(const std::function<void()>& action) {
  const double own_start = cpu_seconds(CLOCK_THREAD_CPUTIME_ID);
  const double all_start = cpu_seconds(CLOCK_PROCESS_CPUTIME_ID);
  action();
  const double all = cpu_seconds(CLOCK_PROCESS_CPUTIME_ID) - all_start;
  return cpu_seconds(CLOCK_THREAD_CPUTIME_ID) - own_start < (1 - kThreadsShare) * all;
}

/// Or its framework would report the end of the test for every call.
void require_going_on(const Finished& outcome) {
  if (outcome.skip_reason || outcome.failure) {
    throw Error("it ended its test");
  }
}

/// Answers the orchestrator's requests about one case.
class CaseServer {
 public:
  CaseServer(const Surroundings& around, const Loop& loop, const Options& options)
      : device_(around.device),
        source_(around.source),
        outcome_(around.outcome),
        plain_(around.plain),
        loop_(loop),
        step_([this] {
          loop_(1);
          require_going_on(*outcome_);
        }),
        before_each_(options.before_each),
        twin_(options.twin),
        sampler_(*device_, clock_, options.flush_l2 && device_->asynchronous()) {}

  Message operator()(const CallPlan& plan) {
    Recording recording;
    bool traced_on_threads = false;  // It is the only call here that has autograd's.
    const auto traced_call = [&] {
      traced_on_threads = uses_threads([&] { recording = adapter().record(step_); });
      if (device_->asynchronous()) {
        let_autograd_finish();
      }
    };
    const auto name_site = [this](const std::function<heap::Stack()>& find) {
      heap::Stack stack;
      source_->while_naming([&] { stack = find(); });
      const heap::Pause uncounted;
      file_log::stop();  // The files that name the site are no inputs.
      Symbols symbols(source_->code());
      return describe_stack(symbols, stack);
    };
    WatchedStep watched{adapter().on_own_thread(step_), adapter().on_own_thread(before_each_),
                        traced_call, plan.heap && heap_can_be_counted(), name_site};
    watched.let_go = [this] { source_->let_go(); };
    if (plan.resources) {
      watched.read_resources = [&] { return read_resources(watched.count_heap); };
    }
    Counts counts;
    const std::int64_t start_ns = clock_.now_ns();
    const bool on_threads = uses_threads([&] {
      const auto watch = [&] { counts = watch_calls(*device_, clock_, watched, plan); };
      watched.count_heap ? source_->while_counting(watch) : watch();
    });
    if (counts.call_times || plan.calls == 1) {
      call_ns_ = counts.call_times ? counts.call_times->median_ns
                                   : static_cast<double>(clock_.now_ns() - start_ns);
    }
    counts.uses_threads = on_threads || (traced_on_threads && device_->asynchronous());
    counts.can_move_pages = !device_->asynchronous() && PageMover::movable_bytes() > 0;
    counts.code = source_->code();
    if (!plan.brief || plan.lists_files) {
      counts.opened = list_opened_files(counts.code);
      counts.starts_programs =
          std::ranges::any_of(file_log::entries(), &file_log::Entry::is_command);
    }
    if (!plan.lists_files) {  // A longer pass may follow that.
      file_log::stop();
    }
    counts.memory.output_peak_bytes = recording.output_peak_bytes;
    counts.graph_nodes = recording.graph_nodes;
    counts.has_compiled_model = has_compiled_model(counts.code);
    counts.trace = std::move(recording.trace);
    counts.settings = adapter().settings(*device_);
    counts.first_call_varies = adapter().first_call_varies();
    source_->complete(counts);
    if (twin_ && !plan.brief) {
      counts.twin_peak_bytes =
          watch_calls(*device_, clock_, {twin_, before_each_}, {.calls = 1}).memory.peak_bytes;
    }
    return counts;
  }

  Message operator()(const PlainPlan& plan) {
    const PlainStart& start = plain_->value();
    file_log::stop();
    const auto loop = [this](std::int64_t calls) {
      loop_(calls);
      require_going_on(*outcome_);
    };
    const auto resident_bytes = [&] { return start.resident->peak_bytes(); };
    return run_plain(*device_, clock_, {loop, before_each_, resident_bytes}, plan, start.loaded);
  }

  Message operator()(const Rehearse& request) {
    device_->set_counting(false);
    try {
      std::optional<MemoryCap> cap;
      if (!device_->asynchronous()) {
        cap.emplace(kReplayAllowanceBytes + 2 * own_memory_bytes());
      }
      replay_ = adapter().make_replay(request.trace, request.settings);
    } catch (const std::exception&) {
      return Failure{adapter().exception_text()};  // It is no fault of the step.
    }
    return Rehearse{};
  }

  Message operator()(const Prepare& request) {
    device_->set_counting(false);
    file_log::stop();
    Prepare prepared;
    std::map<std::string, Subject> subjects;
    if (!request.steps_only) {
      subjects = make_probes(*device_);
    }
    subjects[series::kCase] = {.loop = loop_,
                               .before_each = before_each_,
                               .earlier_ns = call_ns_,
                               .is_warm = request.is_warm};
    if (twin_) {
      subjects[series::kTwin].before_each = before_each_;
      subjects[series::kTwin].loop = [twin = twin_](std::int64_t iterations) {
        for (; iterations > 0; --iterations) {
          twin();
        }
      };
    }
    if (replay_ && !request.steps_only) {
      Subject& replay = subjects[series::kReplay] = *replay_;
      replay.is_control = true;
      replay.loop = [loop = replay_->loop](std::int64_t iterations) {
        try {
          loop(iterations);
        } catch (const std::exception&) {
          throw ReplayFailure("the replay threw: " + adapter().exception_text());
        }
      };
      if (before_each_) {  // It is timed call by call too, so that the clock costs both alike.
        std::swap(replay.before_each, replay.reset);
      }
    }
    for (auto& [name, subject] : subjects) {
      const auto stored = request.iterations.find(name);
      prepared.iterations[name] = sampler_.add(
          name, std::move(subject), stored == request.iterations.end() ? 0 : stored->second);
    }
    return prepared;
  }

  Message operator()(const MovePages& /*request*/) { return MovePages{pages_.move_next_piece()}; }

  Message operator()(const SamplePlan& plan) { return sampler_.sample(plan); }

  Message operator()(const CacheCurve& /*request*/) {
    return CacheCurve{time_cache_curve(*device_, clock_)};
  }

  Message operator()(const TakeProfile& /*request*/) {
    return adapter().profile(*device_, clock_, step_, before_each_);
  }

  Message operator()(const SampleStacks& request) {
    device_->set_counting(false);
    const auto settle = [this] {
      device_->synchronize();
      require_going_on(*outcome_);
    };
    const AsideListener listener([this](bool begins) { stack_sampler_.set_aside(begins); });
    const auto sample = [&] {
      stack_sampler_.run({loop_, before_each_, settle, source_->outer_frame()}, request.seconds);
    };
    source_->while_naming([&] { adapter().watch_calls(enter_call, leave_call, sample); });
    if (!request.last) {
      return Stacks{};
    }
    Symbols symbols(source_->code());
    Stacks stacks = fold_samples(stack_sampler_.samples(), symbols);
    stacks.call_ns = stack_sampler_.call_ns();
    return stacks;
  }

  Message operator()(const WriteTrace& request) {
    prepare_call();
    step_();  // The first call may set things up.
    prepare_call();
    try {
      adapter().write_trace(request.path, step_);
    } catch (const Error& error) {
      return Failure{error.what()};  // It is no fault of the step.
    }
    return request;
  }

  Message operator()(const Failure& unknown) { return unknown; }
  Message operator()(const auto& /*other*/) { throw Error("the worker got an unexpected message"); }

  void prepare_call() const {
    if (before_each_) {
      before_each_();
    }
  }

 private:
  Device* device_;
  Source* source_;
  const Finished* outcome_;
  const std::optional<PlainStart>* plain_;
  Loop loop_;
  std::function<void()> step_;
  std::function<void()> before_each_;
  std::function<void()> twin_;
  double call_ns_ = 0;  ///< As the first pass found it, if it did.
  std::optional<Subject> replay_;
  PageMover pages_;
  SystemClock clock_;
  Sampler sampler_;
  StackSampler stack_sampler_;
  AsideListener hider_{[](bool begins) { adapter().hide_operators(begins); }};
};

}  // namespace

void serve_case(Channel& channel, const Surroundings& around, const Loop& loop,
                const Options& options) {
  CaseServer server(around, loop, options);
  const Finished& outcome = *around.outcome;
  Message request = receive_or_exit(channel);
  bool has_traced = false;
  for (; !std::holds_alternative<Proceed>(request); request = receive_or_exit(channel)) {
    const auto* const plan = std::get_if<SamplePlan>(&request);
    const bool traces = plan != nullptr && plan->kernels;
    // The cache curve launches nothing, so a trace cannot slow it.
    const bool may_follow_trace = traces || std::holds_alternative<CacheCurve>(request);
    Message answer;
    bool threw = false;
    try {
      answer = std::exchange(has_traced, has_traced || traces) && !may_follow_trace
                   ? Failure{"it was asked to measure after a trace, which slows its launches"}
                   : std::visit(server, request);
    } catch (const ReplayFailure& error) {
      answer = Failure{.message = error.what(), .of_replay = true};
    } catch (...) {
      answer = Failure{"the step threw: " + adapter().exception_text()};
      threw = true;
    }
    if (outcome.failure) {
      answer = Failure{"the test failed: " + *outcome.failure};
    } else if (outcome.skip_reason) {
      answer = Failure{*outcome.skip_reason, /*skipped=*/true};
    }
    send_message(channel, answer);
    if (threw) {
      return;
    }
  }
  try {
    if (std::get<Proceed>(request).run_step) {
      server.prepare_call();
      loop(1);
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): it reports its fault when its own turn comes.
  }
}

Message receive_or_exit(Channel& channel) {
  while (true) {
    if (auto message = channel.take()) {
      return read_message(*message);
    }
    if (!channel.read_more()) {
      std::_Exit(EXIT_FAILURE);
    }
  }
}

}  // namespace perfgate
