#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/result.h"
#include "store/snapshot.h"

namespace perfgate {

/// A branch beside its merge base.
struct Branch {
  Snapshot base{};
  Snapshot head{};
  std::vector<CaseResult> results{};  ///< Of running the branch.
  /// The file names of the binaries that the base gates. Their cases are looked for in `results`.
  std::set<std::string> gated{};
  std::set<std::string> nightly_tests{};
  std::set<std::string> dropped_binaries{};  ///< Those of `gated` that the branch does not gate.
};

/// One way in which the branch's gate lets more through, which needs a reason.
struct Leniency {
  std::string subject;
  std::string change;  ///< These two are as in a Reason.
  /// If it is measured from a stored baseline, when that was recorded. It then stays on every
  /// branch until that is updated, and a reason that was given since holds for them all.
  std::string since{};
};

struct Review {
  std::string markdown;
  bool has_placeholder = false;  ///< A reason was left as it was suggested.
  bool is_more_lenient = false;  ///< A limit is loosened, or a case is no longer gated.
  std::vector<Leniency> unexplained{};

  [[nodiscard]] int exit_code() const {
    return has_placeholder || !unexplained.empty() ? kExitRegressed : kExitPassed;
  }
};

/// Lists all that could make the branch's gate more lenient than the base's.
Review review(const Branch& branch);

/// One of a Markdown list.
struct Item {
  std::string text;
  std::vector<Leniency> leniencies{};
};
using Items = std::vector<Item>;

// The parts.

/// The most doubtful come first.
Items list_edits(const Branch& branch);
Items list_lost_cases(const Branch& branch);
Items list_stale_classes(const Branch& branch);

/// The keys of the file whose values differ.
std::vector<std::string> changed_keys(const Baseline& before, const Baseline& now);
/// A user's text as a Markdown code span, in which nothing is markup, a link or a mention.
std::string code_span(std::string_view text);

}  // namespace perfgate
