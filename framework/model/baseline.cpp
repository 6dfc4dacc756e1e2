#include "model/baseline.h"

#include <algorithm>
#include <cmath>

#include "io/codec.h"
#include "io/error.h"
#include "io/text.h"

namespace perfgate {
namespace {

void validate_control(const Control& control, const TimeBaseline& time) {
  require_plausible("a control's ratio", control.ratios);
  if (control.ratios.size() < 2) {
    throw Error("a control needs the ratios of at least two processes");
  }
  auto named = control.share_errors;
  named.insert(control.shares.begin(), control.shares.end());
  for (const auto& [name, share] : named) {
    // The probes are the control where there is no replay, and a twin may be removed.
    const bool usable = std::ranges::count(series::kProbes, name) > 0 ||
                        std::ranges::count(series::kDeviceProbes, name) > 0 ||
                        (name == series::kReplay && &control != &time.probes);
    if (name != series::kFixed && !(usable && time.series_ns.contains(name))) {
      throw Error("a control has a share of \"" + one_line(name) + "\", which is no control");
    }
  }
  if (std::ranges::any_of(control.share_errors,
                          [](const auto& error) { return error.second > 1; })) {
    throw Error("a control's standard error of a share is over 1");
  }
  if (std::abs(control.slope) > 1 || control.slope_error > 1) {
    throw Error("a control's slope, or its standard error, is beyond 1");
  }
  double total = 0;
  for (const auto& [name, share] : control.shares) {
    total += share;
  }
  if (std::abs(total - 1) > 0.01) {
    throw Error(fmt::format("a control's shares add up to {:g}, not 1", total));
  }
}

/// A group of probes is stored whole, or not at all.
void require_probes(const TimeBaseline& time, const char* clock, const auto& probes, bool wanted) {
  for (const char* const name : probes) {
    if (time.series_ns.contains(name) != wanted) {
      throw Error(
          fmt::format("{}.series_ns {} \"{}\"", clock, wanted ? "lacks" : "cannot have", name));
    }
  }
}

double growth(const Baseline* baseline, const std::string& clock) {
  const bool stored = baseline != nullptr && baseline->time_growth.contains(clock);
  return stored ? baseline->time_growth.at(clock) : 1;
}

}  // namespace

void require_plausible(const std::string& what, double value) {
  if (value < 1e-9 || value > 1e15) {
    throw Error(fmt::format("{} is {}, which no measurement gives", what, value));
  }
}

void require_plausible(const std::string& what, const std::vector<double>& values) {
  for (const double value : values) {
    require_plausible(what, value);
  }
}

std::string hash_trace(const Trace& trace) { return stable_hash(encode(trace).to_line()); }

double time_ratio(const Baseline* before, const Baseline& now, const std::string& clock) {
  const double measured = growth(&now, clock) / growth(before, clock);
  const TimeBaseline* const was = before == nullptr ? nullptr : before->find_clock(clock);
  const TimeBaseline* const is = now.find_clock(clock);
  if (was == nullptr || is == nullptr) {
    return measured;
  }
  // Where `record` did not hold the one against the other, there are only the raw times. A build
  // that it held against itself has a ratio of exactly one.
  const bool linked =
      now.time_growth.contains(clock) && (measured != 1 || now.recorded != before->recorded);
  return linked ? measured : is->step_ns() / was->step_ns();
}

void CallSummary::validate() const {
  if (stall_shares.empty()) {
    throw Error("stall_shares needs at least one value");
  }
  require_plausible("a value", std::max({std::ranges::max(stall_shares), startup_ns, hidden_share,
                                         sure_share, 1.0}));
}

void Spread::validate() const {
  if (least > typical || typical > most) {
    throw Error("least, typical and most are out of order");
  }
  require_plausible("most", std::max(most, 1.0));
}

void TimeBaseline::validate() const {
  if (!series_ns.contains(series::kCase)) {
    throw Error("series_ns lacks \"case\"");
  }
  for (const auto& [name, nanoseconds] : series_ns) {
    require_plausible("series_ns." + one_line(name), nanoseconds);
  }
  require_plausible("a time in cache_curve_ns", cache_curve_ns);
  validate_control(probes, *this);
  if (replay) {
    validate_control(*replay, *this);
  }
}

const TimeBaseline* Baseline::find_clock(std::string_view name) const {
  if (name == metric::kTime) {
    return &time;
  }
  const auto& other = name == metric::kHostTime ? host_time : kernel_time;
  return other ? &*other : nullptr;
}

void Baseline::drop_replay() {
  time.replay.reset();
  for (std::optional<TimeBaseline>* const other : {&host_time, &kernel_time}) {
    if (*other) {
      (*other)->replay.reset();
    }
  }
}

void Baseline::validate() const {
  if (!build.empty() && !is_stable_hash(build)) {  // It becomes the name of a folder.
    throw Error("\"build\" must be sixteen hexadecimal digits");
  }
  for (const MetricKind& kind : kMetrics) {
    const auto count = static_cast<double>(kind.read(memory).value_or(0));
    require_plausible("a count in \"memory\"", std::max(count, 1.0));
  }
  const bool device_probes = environment.device != "cpu" && schema_version > 1;
  for (const MetricKind& clock : clocks()) {
    if (const TimeBaseline* const stored = find_clock(clock.name)) {
      const bool kernels_only = clock.rounds == &Timings::kernel_rounds;
      require_probes(*stored, clock.name, series::kProbes, !kernels_only);
      require_probes(*stored, clock.name, series::kDeviceProbes, kernels_only || device_probes);
    }
  }
}

}  // namespace perfgate
