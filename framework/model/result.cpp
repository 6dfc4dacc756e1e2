#include "model/result.h"

#include <algorithm>
#include <array>

#include "io/names.h"

namespace perfgate {
namespace {

constexpr std::array<std::string_view, 7> kVerdictNames{
    "error", "regressed", "inconclusive", "no-baseline", "improved", "pass", "skipped"};
constexpr std::array<std::string_view, 8> kChangeNames{"",        "added",  "updated", "unchanged",
                                                       "refused", "pruned", "new",     "removed"};
constexpr std::array<std::string_view, 3> kRuleNames{"", "interval", "agreement"};

}  // namespace

std::string to_text(Verdict verdict) { return name_of(verdict, kVerdictNames); }
void from_text(std::string_view text, Verdict& verdict) { read_name(text, kVerdictNames, verdict); }
std::string to_text(Change change) { return name_of(change, kChangeNames); }
void from_text(std::string_view text, Change& change) { read_name(text, kChangeNames, change); }
std::string to_text(Judged judged) { return name_of(judged, kRuleNames); }
void from_text(std::string_view text, Judged& judged) { read_name(text, kRuleNames, judged); }

CaseResult result_for(const CaseInfo& info, const std::string& binary,
                      const std::string& environment) {
  return {.name = case_name(info.id),
          .test = info.id.test,
          .label = info.id.label,
          .params = info.id.params,
          .binary = binary,
          .environment = environment,
          .advisory = info.advisory};
}

const Metric* CaseResult::find(std::string_view metric_name) const {
  const auto found = std::ranges::find(metrics, metric_name, &Metric::name);
  return found == metrics.end() ? nullptr : &*found;
}

Verdict overall_verdict(const std::vector<Metric>& metrics) {
  Verdict first = Verdict::kPass;
  for (const Metric& metric : metrics) {
    first = metric.shown_only ? first : std::min(first, metric.verdict);
  }
  return first;
}

bool over_own_limit(const CaseResult& result) {
  return std::ranges::any_of(result.metrics,
                             [](const Metric& metric) { return metric.limit && metric.fails(); });
}

int exit_code(const CaseResult& result) {
  switch (result.verdict) {
    case Verdict::kError:
      return kExitError;
    case Verdict::kRegressed:
      return kExitRegressed;
    case Verdict::kInconclusive:
    case Verdict::kNoBaseline:
      return result.strict ? kExitUndecided : kExitPassed;
    case Verdict::kSkipped:
      return result.strict && result.has_baseline ? kExitUndecided : kExitPassed;
    default:
      return kExitPassed;
  }
}

int worst_exit_code(int one, int other) {
  for (const int code : {kExitError, kExitRegressed, kExitUndecided}) {
    if (one == code || other == code) {
      return code;
    }
  }
  return kExitPassed;
}

int exit_code(const std::vector<CaseResult>& results) {
  int code = kExitPassed;
  for (const CaseResult& result : results) {
    code = worst_exit_code(code, exit_code(result));
  }
  return code;
}

bool counts_as_skipped(const CaseResult& result) {
  return exit_code(result) == kExitPassed && !result.ungated && result.verdict != Verdict::kPass &&
         result.verdict != Verdict::kImproved;
}

}  // namespace perfgate
