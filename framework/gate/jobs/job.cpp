#include "gate/jobs/job.h"

#include <fnmatch.h>
#include <unistd.h>

#include <fstream>
#include <iostream>

#include "io/system.h"
#include "report/export/formats.h"
#include "report/review/review.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

/// A folder that a process of its own removes once this one is done with it, or dead.
class ScratchFolder {
 public:
  ScratchFolder() : path_(fs::temp_directory_path() / "perfgate-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) {
      throw_errno(path_ + ": cannot make a folder");
    }
    const char* const script =
        R"(read -r _; [ ! -d "$0/base" ] || git worktree remove --force "$0/base"; rm -rf "$0")";
    remover_.emplace(
        Spawn{{"sh", "-c", script, path_},
              {"PATH=" + environment_variable("PATH"), "HOME=" + environment_variable("HOME")},
              {{pipe_.reader.get(), STDIN_FILENO}}});
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    pipe_.writer = Descriptor();
    remover_->wait();
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
  Pipe pipe_ = make_pipe();
  std::optional<Child> remover_;
};

/// A threshold or a filter from the runner's environment would change the gate with no diff.
void ignore_variables() {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    names.emplace_back(text.substr(0, text.find('=')));
  }
  for (const std::string& name : names) {
    if (name.starts_with("PERFGATE_") && name != "PERFGATE_LOCK_DIR" &&
        name != "PERFGATE_TIMEOUT") {
      say_on_terminal("Ignoring " + name);
      unsetenv(name.c_str());
    }
  }
}

}  // namespace

std::string git(std::vector<std::string> arguments, const std::string& if_failed,
                std::vector<std::string> variables) {
  arguments.insert(arguments.begin(), "git");
  Supervisor program({.command = arguments,
                      .output = Program::Output::kAnswer,
                      .variables = std::move(variables)});
  if (program.wait() != 0) {
    throw Error(if_failed);
  }
  const std::string& text = program.output();
  return text.substr(0, text.size() - (text.ends_with('\n') ? 1 : 0));
}

JobSettings read_job_settings(const std::string& commit) {
  const std::string source = commit.empty() ? kJobSettingsFile : commit + ":" + kJobSettingsFile;
  JobSettings settings = parse_job_settings(
      git({"config", commit.empty() ? "--file" : "--blob", source, "--no-includes", "--null",
           "--list"},
          source + ": is missing or cannot be read; perfgate's docs/pipelines.md describes it"),
      source);
  if (commit.empty()) {  // A pull request could not mend the base's file if that were refused.
    require_whole_commands(read_file(source, kMaxJsonBytes), source);
  }
  return settings;
}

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
  if (fs::create_directories(job.out)) {
    write_file_atomically(job.out / ".gitignore", "*\n");
  }
  for (const std::string& name : outputs) {
    fs::remove(job.out / name);
  }
  try {
    fs::current_path(
        git({"rev-parse", "--show-toplevel"}, "run this inside the project's git repository"));
    const ScratchFolder scratch;
    job.work = scratch.path();
    ignore_variables();
    job.settings = settings_from_environment();
    job.project = read_job_settings();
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
    run_build(project.build, {}, "the build");
  }
}

void Job::run_build(const std::string& commands, const fs::path& folder, const char* name) const {
  // The device is named, since the machine that builds may not have it.
  Supervisor shell({.command = {"bash", "-e", "-o", "pipefail", "-c", commands},
                    .output = Program::Output::kShown,
                    .variables = {"PERFGATE_DEVICE=" + options.device},
                    .folder = folder});
  if (shell.wait() != 0) {
    throw Error(fmt::format("{} failed; the log says why", name));
  }
}

std::string Job::open_device(const std::string& binary) const {
  try {
    return environment_key(Worker(binary, "*", settings).hello().environment);
  } catch (const Error& error) {
    throw Error(
        fmt::format("{} did not start on the device {}: {}", binary, options.device, error.what()));
  }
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
  strict.baselines = project.baselines;
  if (!fs::is_directory(strict.baselines) || fs::exists(strict.baselines / "local")) {
    copy_baselines(strict.baselines = work / "baselines");
  }
  return strict;
}

Results Job::measure(const Settings& with, const std::string& binary, const Measuring& measuring) {
  Results results{.run = begin_run(options.command_line, with.shard)};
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
