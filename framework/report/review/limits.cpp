#include "report/review/limits.h"

#include <algorithm>

#include "io/text.h"

namespace perfgate {

Policy judged_policy(const CaseResult& result, const Policy& unknown) {
  Policy policy = unknown;
  for (const Metric& judged : result.metrics) {
    if (judged.gating() == Gating::kCount && judged.threshold) {
      policy.threshold = *judged.threshold;  // Time shares it, but may not have been measured.
    } else if (judged.gating() == Gating::kMemory && judged.threshold) {
      policy.memory_threshold = *judged.threshold;
    } else if (kind_of(judged.name).memory == &Memory::leak_bytes && judged.limit) {
      policy.leak_limit_bytes = static_cast<std::int64_t>(std::min(*judged.limit, 9e18));
    }
  }
  if (const Metric* const time = result.find(metric::kTime); time != nullptr && !time->is_rough()) {
    const Metric* const overhead = result.find(metric::kOverhead);
    policy.max_overhead = overhead != nullptr ? overhead->limit : std::nullopt;
  }
  policy.advisory = !result.advisory.empty();
  return policy;
}

std::vector<std::string> loosened(const Policy& before, const Policy& now) {
  std::vector<std::string> phrases;
  const auto compare = [&](const char* name, double was, double is, const auto& format) {
    if (is > was && format(is) != format(was)) {
      phrases.push_back(fmt::format("{} {} -> {}", name, format(was), format(is)));
    }
  };
  compare("threshold", before.threshold, now.threshold, format_percent);
  compare("memory threshold", before.memory_threshold, now.memory_threshold, format_percent);
  compare("leak limit", static_cast<double>(before.leak_limit_bytes),
          static_cast<double>(now.leak_limit_bytes), format_bytes);
  if (before.max_overhead && now.max_overhead) {
    compare("overhead limit", *before.max_overhead, *now.max_overhead, format_exact);
  } else if (before.max_overhead) {
    phrases.push_back(fmt::format("overhead limit {} -> none", format_exact(*before.max_overhead)));
  }
  if (now.advisory && !before.advisory) {
    phrases.emplace_back("time is now advisory");
  }
  return phrases;
}

void note_loosened(const Policy& before, const Policy& now, CaseResult& result) {
  for (const std::string& phrase : loosened(before, now)) {
    result.notes.push_back({Remark::kLoosened, {phrase}});
  }
}

}  // namespace perfgate
