#pragma once

// Made-up evidence.

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <ostream>
#include <string>

#include "io/codec.h"
#include "judge/judge.h"
#include "support/samples.h"

namespace perfgate {

inline void PrintTo(const Remark& remark, std::ostream* out) { *out << encode(remark).to_line(); }

/// A watched process.
inline Process process_of(const Counts& counts, const Timings& controlled = {}) {
  return {.memory = counts.memory,
          .calls = counts.call_times,
          .work = count_work(counts.trace),
          .controlled = controlled};
}

/// It has no process yet.
inline Evidence evidence_of(const Counts& today, const Baselines& stored,
                            const Policy& policy = {}) {
  return {.policy = policy, .reference = stored.reference(), .outline = outline_of(today)};
}

/// Has `add` add to the evidence until the verdict is settled.
inline CaseResult judge_with(Evidence evidence, const std::function<void(Evidence&, Need)>& add) {
  return judge_in_turn(evidence,
                       [&](const Judgement& so_far) {
                         add(evidence, so_far.need);
                         return true;
                       })
      .result;
}

/// The same where every process is alike.
inline CaseResult judge_repeating(const Evidence& blank, const Process& process) {
  return judge_with(
      blank, [&](Evidence& evidence, Need /*any*/) { evidence.processes.push_back(process); });
}

/// The names of the metrics that fail it.
inline std::string failures_of(const CaseResult& result) {
  std::vector<std::string> names;
  for (const Metric& metric : result.metrics) {
    if (metric.fails()) {
      names.push_back(metric.name);
    }
  }
  return join(names, " ");
}

inline testing::AssertionResult has_remark(const Remarks& remarks, Remark::Kind kind) {
  return testing::AssertionResult(std::ranges::count(remarks, kind, &Remark::kind) > 0)
         << "looked for " << to_text(kind) << " in " << encode(remarks).to_line();
}

}  // namespace perfgate
