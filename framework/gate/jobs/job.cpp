#include "gate/jobs/job.h"

#include <fnmatch.h>
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <span>

#include "io/system.h"
#include "process/janitor.h"
#include "report/export/formats.h"
#include "report/review/review.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

/// A threshold or a filter from the runner's environment would change the gate with no diff.
void ignore_variables() {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    names.emplace_back(text.substr(0, text.find('=')));
  }
  for (const std::string& name : names) {
    if (name.starts_with("PERFGATE_") && !name.starts_with("PERFGATE_CACHE_") &&
        name != "PERFGATE_LOCK_DIR" && name != "PERFGATE_TIMEOUT" && name != "PERFGATE_PYTHON") {
      say_on_terminal("Ignoring " + name);
      unsetenv(name.c_str());
    }
  }
}

void require_untracked(const fs::path& out, const std::vector<std::string>& outputs) {
  std::vector<std::string> command{"-C",       out,  "--literal-pathspecs",
                                   "ls-files", "--", "summary.md"};
  command.insert(command.end(), outputs.begin(), outputs.end());
  if (const std::string tracked = ask_git(command).value_or(""); !tracked.empty()) {
    throw Error(fmt::format("--out {}: the job would replace {}, which git tracks; give another",
                            out.string(), tracked.substr(0, tracked.find('\n'))));
  }
}

}  // namespace

std::vector<fs::path> find_files(const fs::path& folder, const char* pattern) {
  std::vector<fs::path> files;
  std::error_code absent;
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(folder, absent)) {
    if (fnmatch(pattern, file.path().filename().c_str(), 0) == 0) {
      files.push_back(file);
    }
  }
  std::ranges::sort(files);
  return files;
}

int Job::run(const JobOptions& options, const std::vector<std::string>& outputs,
             const std::function<void(Job&)>& body) {
  Job job;
  job.options = options;
  job.options.inputs = options.inputs.empty() ? fs::path() : fs::absolute(options.inputs);
  job.out = fs::absolute(options.output_folder());
  require_untracked(job.out, outputs);
  if (fs::create_directories(job.out)) {
    write_file_atomically(job.out / ".gitignore", "*\n");
  }
  for (const std::string& name : outputs) {
    fs::remove(job.out / name);
  }
  try {
    ignore_variables();
    job.settings = settings_from_environment();
    if (!options.cache_folder.empty()) {
      job.settings.cache_folder = options.cache_folder;
    }
    if (!job.settings.cache_folder.empty()) {
      job.settings.cache_folder = fs::absolute(job.settings.cache_folder);
    }
    fs::current_path(
        git({"rev-parse", "--show-toplevel"}, "run this inside the project's git repository"));
    const ScratchFolder scratch;
    job.work = scratch.path();
    job.settings.cache_folder = writable_cache_folder(job.settings);
    job.project = read_job_settings();
    job.settings.for_job = job.project.baselines;
    job.settings.program = job.project.program;
    body(job);
    return job.code;
  } catch (const std::exception& error) {
    job.summarise("\n**Error:** " + code_span(error.what()));
    throw;
  }
}

void Job::require_device() {
  if (options.device != "cpu" && !options.device.starts_with("cuda")) {
    throw Error("--device must name the runner's device: cpu, cuda or cuda:N");
  }
  apply_flag(find_flag("--device"), options.device, "--device", settings);
}

void Job::build() const {
  if (!options.no_build) {
    run_build(settings, project, options.device, {}, "the build");
  }
}

Hello Job::open_device(const std::string& binary) const {
  try {
    return Worker({binary, "*"}, settings).greet();
  } catch (const Error& error) {
    throw Error(
        fmt::format("{} did not start on the device {}: {}", binary, options.device, error.what()));
  }
}

std::set<std::string> Job::list_keys(const Hello& first,
                                     const std::vector<std::filesystem::path>& binaries) const {
  std::set<std::string> keys{environment_key(first.environment)};
  for (const std::filesystem::path& binary : std::span(binaries).subspan(1)) {
    try {
      keys.insert(environment_key(open_device(binary).environment));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its own turn will say so.
    }
  }
  return keys;
}

void Job::copy_baselines(const fs::path& folder) const {
  fs::create_directories(folder);
  for (const std::string& name : list_folder(project.baselines)) {
    if (name != "local") {
      fs::copy(fs::path(project.baselines) / name, folder / name, fs::copy_options::recursive);
    }
  }
}

Settings Job::gate_settings() const {
  Settings strict = settings;
  strict.strict = true;
  strict.evidence_folder = out / "evidence";
  strict.baselines = project.baselines;
  if (!fs::is_directory(strict.baselines) || fs::exists(strict.baselines / "local")) {
    copy_baselines(strict.baselines = work / "baselines");
  }
  return strict;
}

Results Job::measure(const Settings& with, const std::string& binary, const Measuring& measuring) {
  Results results{.run = begin_run(options.command_line, with.shard, find_checkout())};
  try {
    results = run_measuring(with, options.command_line, measuring);
  } catch (const Error& error) {
    say_on_terminal(fmt::format("perfgate: error: {}", error.what()));
    const std::string name = fs::path(binary).filename();
    results.cases = {{.name = name, .binary = name, .message = error.what()}};
  }
  code = worst_exit_code(code, exit_code(results.cases));
  return results;
}

std::string Job::write_reports(const Runs& runs) {
  code = worst_exit_code(code, exit_code(runs.back().cases));
  const std::map<std::string, std::string> files{{"--json", "results.json"},
                                                 {"--html", "report.html"},
                                                 {"--junit", "junit.xml"},
                                                 {"--markdown", "report.md"}};
  for (const Format& format : report_formats()) {
    if (const auto file = files.find(format.flag); file != files.end()) {
      write_file_atomically(out / file->second, format.write(runs));
    }
  }
  return read_file(out / "report.md", kMaxJsonBytes);
}

void Job::conclude(const char* title, const std::vector<CaseResult>& decisive) {
  const bool skipped = code == kExitPassed && judged_nothing(decisive);
  code = skipped ? kExitUndecided : code;
  const char* const outcome =
      std::array{"passed", "failed", "ended in an error", "could not be judged"}.at(code);
  summarise(
      fmt::format("# {} {}{}", title, outcome, skipped ? "\n\n**Every case was skipped.**" : ""));
  say_on_terminal(
      fmt::format("{0} {1}; see {2}/summary.md and {2}/report.html", title, outcome, out.string()));
}

void Job::summarise(const std::string& text) const {
  std::ofstream(out / "summary.md", std::ios::app) << text << "\n\n";
}

}  // namespace perfgate
