#include "gate/git.h"

#include "io/error.h"
#include "process/supervisor.h"

namespace perfgate {
namespace {

std::filesystem::path& chosen_repository() {
  static std::filesystem::path top;
  return top;
}

std::optional<std::string> run_git(Program program) {
  program.command.insert(program.command.begin(), "git");
  program.folder = chosen_repository();
  program.max_output_bytes = std::size_t{1} << 30;
  Supervisor running(std::move(program));
  if (running.wait() != 0) {
    return std::nullopt;
  }
  const std::string& text = running.output();
  return text.substr(0, text.size() - (text.ends_with('\n') ? 1 : 0));
}

}  // namespace

std::string git(std::vector<std::string> arguments, const std::string& if_failed,
                std::vector<std::string> variables) {
  if (auto answer = run_git({.command = std::move(arguments),
                             .output = Program::Output::kAnswer,
                             .variables = std::move(variables)})) {
    return *std::move(answer);
  }
  throw Error(if_failed);
}

std::optional<std::string> ask_git(std::vector<std::string> arguments) {
  return run_git({.command = std::move(arguments), .output = Program::Output::kQuietAnswer});
}

void use_repository(const std::filesystem::path& top) { chosen_repository() = top; }

void require_repository() {
  git({"rev-parse", "--git-dir"}, "run this inside the project's git repository");
}

std::string find_commit(const std::string& name, const std::string& if_none) {
  return git({"rev-parse", "--quiet", "--verify", "--end-of-options", name + "^{commit}"}, if_none);
}

std::string subject_of(const std::string& commit) {
  return ask_git({"log", "-1", "--no-show-signature", "--encoding=UTF-8", "--format=%s",
                  "--end-of-options", commit, "--"})
      .value_or("");
}

Checkout find_checkout(const std::filesystem::path& baselines) {
  try {
    for (const std::filesystem::path& folder :
         {std::filesystem::path("."), baselines.parent_path()}) {
      if (const auto commit = folder.empty()
                                  ? std::nullopt
                                  : ask_git({"-C", folder, "rev-parse", "--verify", "HEAD"})) {
        return {*commit, ask_git({"-C", folder, "--no-optional-locks", "status", "--porcelain",
                                  "--untracked-files=no"}) != ""};
      }
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a runner need not have git.
  }
  return {};
}

}  // namespace perfgate
