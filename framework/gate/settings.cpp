#include "gate/settings.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <map>

#include "io/error.h"
#include "io/system.h"
#include "io/text.h"
#include "model/evidence.h"
#include "process/janitor.h"

namespace perfgate {
namespace {

constexpr double kDefaultTimeoutSeconds = 300;
constexpr double kDefaultBudgetSeconds = 60;
constexpr double kStrictBudgetFactor = 4;

Percent parse_percent(const std::string& text) {
  Percent percent;
  from_text(text, percent);
  return percent;
}

void set_device(Settings& settings, const std::string& name) {
  const bool numbered = name.starts_with("cuda:") && parse_number<std::uint8_t>(name.substr(5));
  if (name != "auto" && name != "cpu" && name != "cuda" && !numbered) {
    throw Error("\"" + one_line(name) + "\" is none of auto, cpu, cuda and cuda:N");
  }
  settings.device = name;
}

void set_threshold(Settings& settings, const std::string& text) {
  settings.threshold = parse_percent(text);
  check_time_threshold(settings.threshold);
}

double parse_seconds(const std::string& text) {
  const double seconds = parse_number<double>(text).value_or(0);
  if (!(seconds > 0) || !std::isfinite(seconds)) {
    throw Error("\"" + one_line(text) + "\" is not a number of seconds above zero");
  }
  return seconds;
}

constexpr std::array<std::pair<std::string_view, bool MetersOff::*>, 4> kMeters{
    {{"heap", &MetersOff::heap},
     {"kernels", &MetersOff::kernels},
     {"process", &MetersOff::process},
     {"stacks", &MetersOff::stacks}}};

void set_without(Settings& settings, const std::string& text) {
  std::string words = text;
  std::ranges::replace(words, ',', ' ');
  settings.without = {};
  for (const std::string_view word : split(words, ' ')) {
    const auto* const meter = std::ranges::find(kMeters, word, [](auto one) { return one.first; });
    if (meter == kMeters.end()) {
      throw Error(
          fmt::format("\"{}\" is none of heap, kernels, process and stacks", one_line(word)));
    }
    settings.without.*meter->second = true;
  }
}

void set_cache_size(Settings& settings, const std::string& text) {
  constexpr double kMostBytes = 1e18;
  const std::size_t unit = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::optional<double> number = parse_number<double>(text.substr(0, unit));
  const std::string name = join(split(text.substr(unit), ' '), "");
  const std::map<std::string, double> units{{"M", 1 << 20}, {"MiB", 1 << 20}, {"MB", 1e6},
                                            {"G", 1 << 30}, {"GiB", 1 << 30}, {"GB", 1e9}};
  if (!number || (*number != 0 && !units.contains(name))) {
    throw Error("\"" + one_line(text) + "\" is not a size such as 500MiB or 5GiB");
  }
  settings.cache_bytes =
      *number == 0 ? 0 : std::llround(std::min(*number * units.at(name), kMostBytes));
}

void set_least_processes(Settings& settings, const std::string& text) {
  settings.least_processes = parse_number<std::int64_t>(text).value_or(0);
  if (settings.least_processes < 1 || settings.least_processes > Evidence::kMostProcesses) {
    throw Error(fmt::format("\"{}\" is not a whole number from 1 to {}", one_line(text),
                            Evidence::kMostProcesses));
  }
}

std::filesystem::path default_cache_folder() {
  const std::filesystem::path caches = environment_variable("XDG_CACHE_HOME");
  const std::filesystem::path home = environment_variable("HOME");
  if (caches.is_absolute()) {
    return caches / "perfgate";
  }
  return home.empty() ? home : home / ".cache" / "perfgate";
}

void set_strict(Settings& settings, const std::string& text) {
  std::string word = text;
  std::ranges::transform(word, word.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  settings.strict = word == "1" || word == "true" || word == "yes" || word == "on";
  if (!settings.strict && word != "0" && word != "false" && word != "no" && word != "off") {
    throw Error("\"" + one_line(text) + "\" is none of 1, true, yes, on, 0, false, no and off");
  }
}

}  // namespace

std::string MetersOff::names() const {
  std::vector<std::string_view> off;
  for (const auto& [name, is_off] : kMeters) {
    if (this->*is_off) {
      off.push_back(name);
    }
  }
  return join(off, ",");
}

const std::vector<Flag>& shared_flags() {
  using Text = const std::string&;
  static const std::vector<Flag> kFlags{
      {"--baselines", "DIR", "The baseline folder (default: the one given to CMake or pytest)",
       [](Settings& settings, Text text) { settings.baselines = text; }},
      {"--filter", "PATTERN", "The tests to run, as a GoogleTest pattern",
       [](Settings& settings, Text text) { settings.filter = text; }},
      {"--shard", "I/N", "Run only part I of N, counting from 1; `perfgate report` merges them",
       [](Settings& settings, Text text) { from_text(text, settings.shard.emplace()); }},
      {"--device", "NAME", "cpu, cuda or cuda:N (default: a GPU if there is one)", set_device},
      {"--python", "PROGRAM", "The interpreter for .py files (default: pip's own, or python3)",
       [](Settings& settings, Text text) { settings.python = text; }},
      {"--threshold", "N%", "The slowdown that must be caught (default 10%); half of it may fail",
       set_threshold},
      {"--memory-threshold", "N%", "The growth in memory that fails (default 1%)",
       [](Settings& settings, Text text) { settings.memory_threshold = parse_percent(text); }},
      {"--timeout", "SECONDS", "How long a process may stay silent (default 300)",
       [](Settings& settings, Text text) { settings.timeout_seconds = parse_seconds(text); }},
      {"--budget", "SECONDS",
       "How long a case may take, once it has had three processes (default 60)",
       [](Settings& settings, Text text) { settings.budget_seconds = parse_seconds(text); }},
      {"--without", "METERS",
       "Leave off any of heap, kernels, process and stacks, if one misbehaves", set_without},
      {"--strict", nullptr, "Measure for longer, and fail whatever could not be judged",
       set_strict},
      {"--json", "FILE", "Write the results there",
       [](Settings& settings, Text text) { settings.json = text; }},
      {"--evidence-dir", "DIR", "Save all that each verdict rests on there, for `perfgate judge`",
       [](Settings& settings, Text text) { settings.evidence_folder = text; }},
      {"--min-processes", "N", "Reach no verdict on fewer, unless the budget runs out",
       set_least_processes},
      {"--trace-dir", "DIR", "Write an execution trace of each case there, for `perfgate replay`",
       [](Settings& settings, Text text) { settings.trace_folder = text; }},
      {"--lock-dir", "DIR", "Where jobs on this host lock their devices (default /tmp)",
       [](Settings& settings, Text text) { settings.lock_folder = text; }},
      {"--cache-dir", "DIR", "Where reference builds are kept (default ~/.cache/perfgate)",
       [](Settings& settings, Text text) { settings.cache_folder = text; }},
      {"--cache-size", "SIZE", "The most that they may take together (default 5GiB)",
       set_cache_size},
  };
  return kFlags;
}

std::string variable_of(const Flag& flag) {
  std::string name = "PERFGATE_" + join(split(flag.name, '-'), "_");
  std::ranges::transform(name, name.begin(),
                         [](unsigned char letter) { return std::toupper(letter); });
  return name;
}

const Flag& find_flag(std::string_view name) {
  return *std::ranges::find(shared_flags(), name, &Flag::name);
}

void apply_flag(const Flag& flag, const std::string& value, const std::string& source,
                Settings& settings) {
  try {
    flag.set(settings, value);
  } catch (const Error& error) {
    throw Error(source + ": " + error.what());
  }
}

Settings settings_from_environment() {
  std::vector<std::string> variables;
  std::ranges::transform(shared_flags(), std::back_inserter(variables), variable_of);
  Settings settings;
  settings.cache_folder = default_cache_folder();
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (!text.starts_with("PERFGATE_") || equals + 1 == text.size()) {
      continue;  // Pipelines often set a variable to nothing when they mean to leave it out.
    }
    const std::string name(text.substr(0, equals));
    const auto variable = std::ranges::find(variables, name);
    if (variable == variables.end()) {
      throw Error(fmt::format("{} is set, but the only variables are {}", one_line(name),
                              join(variables, ", ")));
    }
    apply_flag(shared_flags()[variable - variables.begin()], std::string(text.substr(equals + 1)),
               name, settings);
  }
  return settings;
}

std::filesystem::path writable_cache_folder(const Settings& settings) {
  const std::filesystem::path& folder = settings.cache_folder;
  if (!folder.empty() && folder != default_cache_folder()) {
    return folder;
  }
  if (std::error_code error; !folder.empty()) {
    create_directories(folder / "builds", error);
    if (!error && access((folder / "builds").c_str(), W_OK) == 0) {
      return folder;
    }
  }
  static const ScratchFolder kScratch;
  return kScratch.path();
}

Policy make_policy(const Settings& settings, const CaseInfo& info, const Project& project,
                   std::int64_t suite_size) {
  Policy policy = policy_of(info.limits, info.advisory, project);
  policy.threshold = settings.threshold.value_or(Percent{policy.threshold}).fraction;
  policy.memory_threshold =
      settings.memory_threshold.value_or(Percent{policy.memory_threshold}).fraction;
  policy.suite_size = suite_size;
  policy.strict = settings.strict;
  policy.least_processes = settings.least_processes;
  return policy;
}

double timeout_seconds(const Settings& settings, const CaseInfo& info) {
  return settings.timeout_seconds.value_or(info.timeout_seconds.value_or(kDefaultTimeoutSeconds));
}

double budget_seconds(const Settings& settings, const CaseInfo& info) {
  return info.budget_seconds.value_or(kDefaultBudgetSeconds) *
         (settings.strict ? kStrictBudgetFactor : 1);
}

std::string spell_command(const Settings& settings, const std::string& command,
                          const std::vector<std::filesystem::path>& binaries,
                          const std::string& test) {
  std::vector<std::string> words{shell_quote(settings.program), command};
  for (const auto& binary : binaries) {
    words.push_back(shell_quote(binary.string()));
  }
  words.push_back("--filter " + shell_quote(test));
  if (const auto& folder = settings.for_job ? *settings.for_job : settings.baselines;
      !folder.empty()) {
    words.push_back("--baselines " + shell_quote(folder.string()));
  }
  // A pipeline's cache may not be where its commands are pasted, and they work without it.
  if (!settings.for_job && !settings.cache_folder.empty() &&
      settings.cache_folder != default_cache_folder()) {
    words.push_back("--cache-dir " + shell_quote(settings.cache_folder.string()));
  }
  if (settings.device != "auto") {
    words.push_back("--device " + settings.device);
  }
  if (!settings.python.empty()) {
    words.push_back("--python " + shell_quote(settings.python));
  }
  if (settings.threshold) {
    words.push_back("--threshold " + to_text(*settings.threshold));
  }
  if (settings.memory_threshold) {
    words.push_back("--memory-threshold " + to_text(*settings.memory_threshold));
  }
  if (const std::string off = settings.without.names(); !off.empty() && command != "record") {
    words.push_back("--without " + off);
  }
  return join(words, " ");
}

}  // namespace perfgate
