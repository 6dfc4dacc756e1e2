#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/case_info.h"
#include "model/policy.h"
#include "model/project.h"
#include "model/shard.h"

namespace perfgate {

/// The meters that are left off, as for a driver on which one misbehaves.
struct MetersOff {
  bool heap = false;
  bool kernels = false;
  bool process = false;
  bool stacks = false;

  /// As --without takes them. Empty if all are on.
  [[nodiscard]] std::string names() const;
};

/// What the shared flags, or their PERFGATE_* variables, have set.
struct Settings {
  std::filesystem::path baselines;  ///< Empty for the folder that each binary was built with.
  std::string filter = "*";
  std::optional<Shard> shard;
  std::string device = "auto";
  std::optional<Percent> threshold;
  std::optional<Percent> memory_threshold;
  std::optional<double> timeout_seconds;
  std::optional<double> budget_seconds;
  MetersOff without;
  std::string python;  ///< Empty for the one that has installed this program, or else python3.
  bool strict = false;
  std::filesystem::path json;
  std::filesystem::path trace_folder;     ///< Empty for no execution traces.
  std::filesystem::path evidence_folder;  ///< Empty to keep none.
  std::int64_t least_processes = 0;
  std::filesystem::path lock_folder = "/tmp";
  std::filesystem::path cache_folder;  ///< For reference builds. Empty if there is none.
  std::int64_t cache_bytes = std::int64_t{5} << 30;

  /// How to spell the perfgate program in the commands that a failure suggests.
  std::string program = "perfgate";
  /// Set by a pipeline's job, whose `baselines` may be a copy: the folder for those commands.
  /// A job keeps no evidence of a case that passes.
  std::optional<std::filesystem::path> for_job;
  /// Names the run of ctest or pytest of which this process gates one test.
  std::string shared_run;
  /// For a binary that is run directly: its own arguments, which its workers need too.
  std::vector<std::string> worker_arguments;
};

struct Flag {
  const char* name;
  const char* value_name;  ///< Null for a switch.
  const char* help;
  /// Throws an Error for a bad value.
  void (*set)(Settings&, const std::string&);
};

const std::vector<Flag>& shared_flags();
/// "--memory-threshold" has the variable PERFGATE_MEMORY_THRESHOLD.
std::string variable_of(const Flag& flag);
const Flag& find_flag(std::string_view name);
/// Sets one flag; an Error names `source` as the place.
void apply_flag(const Flag& flag, const std::string& value, const std::string& source,
                Settings& settings);

/// Throws an Error for a bad value, and for a PERFGATE_* variable that means nothing.
Settings settings_from_environment();

/// For what cannot do without a cache. If the default one cannot be written, this is a temporary
/// folder that lasts as long as the process.
std::filesystem::path writable_cache_folder(const Settings& settings);

/// The command line outranks the case, which outranks the project.
Policy make_policy(const Settings& settings, const CaseInfo& info, const Project& project,
                   std::int64_t suite_size);
double timeout_seconds(const Settings& settings, const CaseInfo& info);
double budget_seconds(const Settings& settings, const CaseInfo& info);

/// A shell command that runs `command` on one test under these settings.
std::string spell_command(const Settings& settings, const std::string& command,
                          const std::vector<std::filesystem::path>& binaries,
                          const std::string& test);

}  // namespace perfgate
