#include "report/phrases.h"

#include <algorithm>
#include <map>

#include "io/text.h"

namespace perfgate {

std::string describe_value(const Metric& metric) {
  return (metric.at_least ? "at least " : "") + format_value(metric.unit, metric.current);
}

std::string old_and_new(const Metric* metric) {
  if (metric == nullptr) {
    return "";
  }
  const std::string current = describe_value(*metric);
  const bool changed = metric->baseline && *metric->baseline != metric->current;
  return changed ? format_value(metric->unit, *metric->baseline) + " -> " + current : current;
}

std::string change_and_interval(const Metric* metric) {
  if (metric == nullptr) {
    return "";
  }
  if (metric->gating() == Gating::kClock && metric->ratio == 1 && !metric->low) {
    return "unchanged";  // It is its own reference, so no change was measured.
  }
  const auto bound = [&](double value) {
    return metric->ratio ? format_change(value) : format_value(metric->unit, value);
  };
  std::vector<std::string> parts;
  if (metric->ratio) {
    parts.push_back(format_change(*metric->ratio));
  }
  if (metric->low && metric->high) {
    parts.push_back(fmt::format("[{}, {}]", bound(*metric->low), bound(*metric->high)));
  }
  return join(parts, " ");
}

std::string describe_throughput(const CaseResult& result) {
  std::vector<std::string> rates;
  for (const char* name : {metric::kItemRate, metric::kByteRate}) {
    if (const Metric* const rate = result.find(name)) {
      rates.push_back(format_value(rate->unit, rate->current));
    }
  }
  return join(rates, ", ");
}

bool any_has_throughput(std::span<const CaseResult> results) {
  return std::ranges::any_of(
      results, [](const CaseResult& result) { return !describe_throughput(result).empty(); });
}

const Metric* headline_time(const CaseResult& result) {
  const Metric* const time = result.find(metric::kTime);
  const Metric* const mean = result.find(metric::kMeanTime);
  return mean != nullptr && mean->fails() && (time == nullptr || !time->fails()) ? mean : time;
}

std::string outcome_name(const CaseResult& result) {
  return result.ungated && result.verdict == Verdict::kNoBaseline ? "measured"
                                                                  : to_text(result.verdict);
}

std::string describe_totals(std::span<const CaseResult> results) {
  std::map<std::pair<Verdict, std::string>, int> outcomes;
  for (const CaseResult& result : results) {
    ++outcomes[{result.verdict, outcome_name(result)}];
  }
  std::vector<std::string> parts;
  parts.reserve(outcomes.size());
  for (const auto& [outcome, count] : outcomes) {
    parts.push_back(fmt::format("{} {}", count, outcome.second));
  }
  return fmt::format("{}{}{}{}", results.size(), results.size() == 1 ? " case" : " cases",
                     parts.empty() ? "" : ": ", join(parts, ", "));
}

const char* describe_exit_code(int code) {
  switch (code) {
    case kExitPassed:
      return "nothing failed";
    case kExitRegressed:
      return "failed with a regression";
    case kExitUndecided:
      return "failed: strict, and not every case was judged";
    default:
      return "failed with an error";
  }
}

}  // namespace perfgate
