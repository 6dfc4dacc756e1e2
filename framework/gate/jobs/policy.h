#pragma once

// What the jobs of a pipeline decide, apart from how they build and measure.

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/loaded_code.h"
#include "model/result.h"

namespace perfgate {

inline constexpr const char* kJobSettingsFile = "ci/perfgate.ini";

struct JobSettings {
  std::string build{};  ///< Lines of bash.
  std::string program = "perfgate";
  std::string baselines = "baselines";
  std::vector<std::string> pre_merge{};
  std::vector<std::string> nightly{};

  [[nodiscard]] std::vector<std::string> all_binaries() const {
    std::vector<std::string> binaries = pre_merge;
    binaries.insert(binaries.end(), nightly.begin(), nightly.end());
    return binaries;
  }
  [[nodiscard]] bool has_python() const { return std::ranges::any_of(all_binaries(), is_python); }
};

/// `listing` is what `git config --null --list` makes of the file, which `source` names.
JobSettings parse_job_settings(std::string_view listing, const std::string& source);
/// Throws an Error if git would cut or change a build command in the file's `text`.
void require_whole_commands(std::string_view text, const std::string& source);

/// The one of `binaries` that has the file name of `binary`. Empty if none has.
std::string find_namesake(const std::vector<std::string>& binaries, const std::string& binary);

enum class Method : std::uint8_t { kStoredTimes, kMergeBase, kOwnBaselines };
/// `both_have_times`: the merge base and the branch have baselines for this class of runner.
Method choose_method(bool both_have_times, const JobSettings& base, const JobSettings& branch);

/// A run in which every case skipped itself has shown nothing.
bool judged_nothing(const std::vector<CaseResult>& results);

/// What a pre-merge job records for its patch, as GoogleTest patterns. Empty is nothing.
struct PatchPlan {
  std::string worse;  ///< These need a reason.
  std::string others;
};
/// `more_lenient`: the branch has loosened a limit or dropped a case, which its baselines must
/// show.
PatchPlan plan_patch(const std::vector<CaseResult>& results, Method method, bool more_lenient);

/// Whether a patch changes only baseline files, and makes no link. `numstat` is git's, with -z.
bool stays_in_baselines(std::string_view patch, std::string_view numstat,
                        const std::string& baselines);

/// The whole lines of `text` that fit, and if any do not, a pointer to the file `name`.
std::string cut_to_fit(const std::string& text, std::size_t max_bytes, const std::string& name);

}  // namespace perfgate
