// The case server calls a step, and a benchmark's loop calls nothing: it asks for passes. So the
// server runs as a coroutine of that loop.

#include "sources/gbench/binding/driver.h"

#include <algorithm>
#include <mutex>
#include <span>

#include "io/text.h"
#include "model/test_filter.h"
#include "sources/gbench/coroutine.h"
#include "sources/gbench/team.h"
#include "worker/session.h"

namespace perfgate::gbench {
namespace {

class Driver : public Source {
 public:
  void serve(const Library& library) {
    std::map<std::string, int> namesakes;
    std::ranges::copy_if(library.list(), std::back_inserter(names_),
                         [&](const std::string& name) { return ++namesakes[name] == 1; });
    session->greet(*this);
    name_ = tests(/*only_selected=*/true).at(0);
    if (namesakes[name_] > 1) {
      end("several benchmarks have this name, and each needs its own", /*is_error=*/true);
    }
    is_manual_ = name_.find("/manual_time") != std::string::npos;
    for (bool is_first = true; !has_ended_ && !is_served(); is_first = false) {
      run(library, is_first);
    }
    while (server_ && !server_->has_ended()) {
      call_server();  // It has yet to hear how the benchmark ended.
    }
    session->finish();
  }

  Grant lead(const Run& run) {
    if (name_.empty()) {
      session->refuse(
          "its main() must call RunSpecifiedBenchmarks() itself, and not through a shared library");
    }
    team.gather(run.threads - 1);
    has_looped_ = true;
    if (run.passes == 0 && server_) {
      is_paused_ = false;
      keep_aside(false);
    }
    if (owed_ == 0 && !has_ended_ && !is_served()) {
      call_server();
    }
    Grant grant;
    if (has_ended_ || is_served()) {
      // What follows a loop may divide by its passes.
      grant = {.passes = run.passes == 0 && !has_ended_ ? 1 : 0, .is_last = true};
    } else if (std::exchange(starts_over_, false) && run.passes > 0) {
      grant.is_last = true;
    } else {
      grant.passes = std::min(owed_, run.room);
      owed_ -= grant.passes;
    }
    keep_aside(grant.passes == 0 || is_paused_);  // The function's end, and its next set-up.
    if (run.threads > 1) {
      team.share(grant);
    }
    return grant;
  }

  void set_paused(bool paused) { keep_aside(is_paused_ = paused); }

  void tell_seconds(double seconds) const {
    if (is_manual_) {
      told_ns() = told_ns().value_or(0) + seconds * 1e9;
    }
  }

  void end(const std::string& message, bool is_error) {
    const std::scoped_lock lock(ending_);
    if (!has_ended_) {
      is_error ? session->fail(message) : session->skip(message);
      has_ended_ = true;
      team.dismiss();
    }
  }

  std::unique_ptr<Session> session = Session::join();
  std::string filter = "*";
  Team team;
  double items = 0;
  double bytes = 0;

 private:
  [[nodiscard]] std::vector<std::string> tests(bool only_selected) const override {
    return only_selected ? filter_tests(names_, filter) : names_;
  }
  [[nodiscard]] bool keeps_threads() const override { return true; }
  void complete(Counts& counts) const override {
    counts.items = items > 0 ? std::optional(items) : std::nullopt;
    counts.bytes = bytes > 0 ? std::optional(bytes) : std::nullopt;
  }
  /// What a loop adds to a container of its function's is no leak.
  void let_go() override { starts_over_ = true; }
  [[nodiscard]] std::optional<OuterFrame> outer_frame() const override { return outer_; }

  [[nodiscard]] bool is_served() const { return server_ && server_->has_ended(); }

  /// The first run is brief, since only one that the library has ended reports its counters.
  [[gnu::noinline]] void run(const Library& library, bool is_first) {
    outer_ = this_frame();
    has_looped_ = false;
    try {
      library.run(name_, is_first);
    } catch (...) {
      end("it threw: " + adapter().exception_text(), /*is_error=*/true);
    }
    if (!has_looped_) {
      end("it ran no loop that perfgate could follow. Its source must be among the SOURCES of "
          "perfgate_add_benchmarks, or in a library that is given to perfgate_gate_benchmarks_in",
          /*is_error=*/true);
    }
  }

  void keep_aside(bool is_aside) {
    if (std::exchange(is_aside_, is_aside) != is_aside) {
      set_aside(is_aside);
    }
  }

  /// Returns once it wants passes, or has ended.
  void call_server() {
    keep_aside(false);
    if (!server_) {
      server_.emplace([this] { serve_case(); });
    }
    server_->resume();
  }

  void serve_case() {
    const Loop loop = [this](std::int64_t passes) {
      if (!has_ended_) {
        owed_ = passes;
        server_->yield();
      }
      if (has_ended_) {
        throw Error("it ended its benchmark");
      }
    };
    // A time that the benchmark takes by itself need not follow its operators'.
    const Options options{.replay = !is_manual_};
    session->serve(describe_case(name_, options), loop, options);
  }

  std::vector<std::string> names_;
  std::string name_;
  std::optional<Coroutine> server_;
  OuterFrame outer_;
  std::int64_t owed_ = 0;  ///< The passes that the server is waiting for, beyond those granted.
  std::mutex ending_;
  std::atomic<bool> has_ended_ = false;
  bool has_looped_ = false;
  bool is_manual_ = false;
  bool is_paused_ = false;
  bool is_aside_ = false;
  bool starts_over_ = false;
};

/// It joins during static initialisation, as a GoogleTest binary does.
Driver* const kDriver = new Driver();

}  // namespace

int take_arguments(int argc, char** argv) {
  constexpr std::string_view kFilter = "--gtest_filter=";
  int left = 0;
  for (char* const word : std::span(argv, argc)) {
    const std::string_view text = word;
    if (!is_worker() || !text.starts_with("--gtest_")) {
      argv[left++] = word;
    } else if (text.starts_with(kFilter)) {
      kDriver->filter = text.substr(kFilter.size());
    }
  }
  argv[left] = nullptr;
  return left;
}

bool is_worker() { return kDriver->session != nullptr; }
void serve(const Library& library) { kDriver->serve(library); }

Grant wait_for_grant(const Run& run) {
  return run.thread == 0 ? kDriver->lead(run) : kDriver->team.follow();
}

void set_paused(bool paused) { kDriver->set_paused(paused); }
void tell_seconds(double seconds) { kDriver->tell_seconds(seconds); }

void tell_throughput(double items, double bytes) {
  kDriver->items = items;
  kDriver->bytes = bytes;
}

void end_benchmark(const std::string& message, bool is_error) { kDriver->end(message, is_error); }

}  // namespace perfgate::gbench
