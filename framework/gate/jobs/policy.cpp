#include "gate/jobs/policy.h"

#include <strings.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "io/error.h"
#include "io/text.h"
#include "model/test_filter.h"

namespace perfgate {
namespace {

void set_key(std::string_view key, const std::string& value, JobSettings& settings) {
  if (key == "perfgate.build" || key == "perfgate.build-program") {
    settings.build +=
        key == "perfgate.build" ? value + "\n" : "";  // The other comes before this runs.
    return;
  }
  if (key == "perfgate.program") {
    settings.program = value;
    return;
  }
  if (key != "perfgate.baselines" && key != "perfgate.pre-merge" && key != "perfgate.nightly") {
    throw Error(
        fmt::format("unknown key {}; [perfgate] takes version, build, build-program, program, "
                    "baselines, pre-merge and nightly",
                    key));
  }
  const std::string normal = (std::filesystem::path(value) / "").lexically_normal().parent_path();
  if (value.starts_with('-') || value.starts_with('/') || normal.empty() || normal == "." ||
      fmt::format("/{}/", value).find("/../") != std::string::npos) {
    throw Error(fmt::format("'{}' must be a path inside the repository", value));
  }
  if (key == "perfgate.baselines") {
    settings.baselines = normal;
  } else if (find_namesake(settings.pre_merge, value).empty() &&
             find_namesake(settings.nightly, value).empty()) {
    (key == "perfgate.nightly" ? settings.nightly : settings.pre_merge).push_back(value);
  } else {
    throw Error("binaries are told apart by file name, and this repeats: " +
                std::filesystem::path(value).filename().string());
  }
}

/// A GoogleTest pattern for the tests that have a case with one of the verdicts.
std::string tests_with(const std::vector<CaseResult>& results, const std::set<Verdict>& verdicts) {
  std::set<std::string> tests;
  for (const CaseResult& result : results) {
    if (!result.test.empty() && verdicts.contains(result.verdict)) {
      tests.insert(pattern_of(result.test));
    }
  }
  return join(tests, ":");
}

}  // namespace

JobSettings parse_job_settings(std::string_view listing, const std::string& source) try {
  std::string version;
  JobSettings settings;
  for (const std::string_view entry : split(listing, '\0')) {
    const std::string_view key = entry.substr(0, entry.find('\n'));
    if (entry.size() <= key.size() + 1) {
      throw Error(fmt::format("{} has no value", key));
    }
    if (const std::string value(entry.substr(key.size() + 1)); key == "perfgate.version") {
      version = value;
    } else {
      set_key(key, value, settings);
    }
  }
  if (version != "1") {
    throw Error(fmt::format("version is '{}', and this perfgate reads version 1", version));
  }
  const bool needs_none =
      settings.has_python() && std::ranges::all_of(settings.all_binaries(), is_python);
  return settings.build.empty() && !needs_none ? throw Error("build is missing") : settings;
} catch (const Error& error) {
  throw Error(source + ": " + error.what());
}

void require_whole_commands(std::string_view text, const std::string& source) {
  bool in_command = false;
  bool quoted = false;
  bool wholly_quoted = false;
  std::int64_t number = 0;
  for (std::size_t start = 0; start < text.size();) {
    std::string_view line = text.substr(start, text.find('\n', start) - start);
    start += line.size() + 1;
    ++number;
    line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
    if (!in_command) {
      const std::size_t key = std::min(line.find_first_not_of(" \t"), line.size());
      const std::size_t equals = line.find('=');
      if (equals == std::string_view::npos || strncasecmp(&line[key], "build", 5) != 0) {
        continue;
      }
      line.remove_prefix(std::min(line.find_first_not_of(" \t", equals + 1), line.size()));
      quoted = wholly_quoted = line.starts_with('"');
      line.remove_prefix(quoted ? 1 : 0);
    }
    in_command = false;
    for (std::size_t at = 0; at < line.size(); ++at) {
      const char letter = line[at];
      const bool ended = wholly_quoted && !quoted;
      if (letter == '\\') {
        in_command = ++at == line.size();
      } else if (quoted) {
        quoted = letter != '"';
      } else if ((letter == '#' && (at == 0 || std::isspace(line[at - 1]) != 0)) ||
                 (letter == ';' && ended)) {
        break;
      } else if (letter == ';' || letter == '#' || letter == '"') {
        throw Error(fmt::format(
            "{}: line {}: git would drop {} from this command. Put all of it in double quotes, "
            "with \\\" for a quote inside; a comment starts with \" #\"",
            source, number,
            letter == '"' ? "the quotes" : fmt::format("'{}' and the rest", letter)));
      }
    }
  }
}

std::string find_namesake(const std::vector<std::string>& binaries, const std::string& binary) {
  const auto name = [](const std::string& path) { return std::filesystem::path(path).filename(); };
  const auto found = std::ranges::find(binaries, name(binary), name);
  return found == binaries.end() ? "" : *found;
}

Method choose_method(bool both_have_times, const JobSettings& base, const JobSettings& branch) {
  if (both_have_times) {
    return Method::kStoredTimes;
  }
  const bool shares_a_binary = std::ranges::any_of(
      branch.pre_merge,
      [&](const std::string& binary) { return !find_namesake(base.pre_merge, binary).empty(); });
  return shares_a_binary ? Method::kMergeBase : Method::kOwnBaselines;
}

bool judged_nothing(const std::vector<CaseResult>& results) {
  return tests_with(results, {Verdict::kPass, Verdict::kImproved, Verdict::kNoBaseline}).empty();
}

PatchPlan plan_patch(const std::vector<CaseResult>& results, Method method, bool more_lenient) {
  const std::string worse = tests_with(results, {Verdict::kRegressed});
  if (method == Method::kMergeBase) {  // A class with only some of its times could not be gated.
    return {worse, worse.empty() ? "" : "*-" + worse};
  }
  return {worse, more_lenient ? "*-" + worse
                              : tests_with(results, {Verdict::kNoBaseline, Verdict::kImproved})};
}

bool stays_in_baselines(std::string_view patch, std::string_view numstat,
                        const std::string& baselines) {
  const auto is_baseline = [&](std::string_view entry) {  // "added, tab, deleted, tab, path"
    const std::string_view path = entry.substr(entry.find('\t', entry.find('\t') + 1) + 1);
    return path.starts_with(baselines + "/") && path.ends_with(".json") &&
           path.rfind('/') > baselines.size() && path.find("/../") == std::string_view::npos;
  };
  const auto is_special = [](std::string_view line) {
    return line.starts_with("rename ") || line.starts_with("copy ") ||
           line.starts_with("new mode ") ||
           (line.starts_with("new file mode ") && !line.starts_with("new file mode 10"));
  };
  return std::ranges::all_of(split(numstat, '\0'), is_baseline) &&
         std::ranges::none_of(split(patch, '\n'), is_special);
}

std::string cut_to_fit(const std::string& text, std::size_t max_bytes, const std::string& name) {
  return text.size() <= max_bytes
             ? text
             : fmt::format("{}\n**Cut short.** All of it is in `{}`, among the artifacts.",
                           text.substr(0, text.rfind('\n', max_bytes) + 1), name);
}

}  // namespace perfgate
