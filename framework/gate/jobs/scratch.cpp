#include "gate/jobs/scratch.h"

#include "io/text.h"

namespace perfgate {

Scratch::Scratch(const Job& job) : job_(&job), root_(job.work / "scratch") {
  job.copy_baselines(baselines());
  run_git({"init", "--quiet"});
  run_git({"add", "--all", "--force"});
  tree_ = run_git({"write-tree"});
}

std::string Scratch::run_git(std::vector<std::string> arguments,
                             const std::string& if_failed) const {
  arguments.insert(arguments.begin(),
                   {"-C", root_, "-c", "core.autocrlf=false", "-c", "core.fileMode=false"});
  return git(arguments, if_failed);
}

void Scratch::apply(const std::filesystem::path& patch) const {
  const std::string foreign = patch.string() + " changes more than baselines";
  if (!stays_in_baselines(read_file(patch, SIZE_MAX / 2),
                          run_git({"apply", "--numstat", "-z", patch}, foreign),
                          job_->project.baselines)) {
    throw Error(foreign);
  }
  // Every runner's patch has the same reasons.
  std::vector<std::string> command{"apply", patch};
  const std::string written =
      run_git({"--literal-pathspecs", "ls-files", "-z", "--others", "--modified", "--", reasons()});
  for (const std::filesystem::path file : split(written, '\0')) {
    command.push_back(fmt::format("--exclude=*/{}/{}", kReasonsFolder, file.filename().string()));
  }
  run_git(command, patch.string() + " does not apply; was it recorded on another commit?");
}

bool Scratch::write_patch(const std::set<std::string>& keys) const {
  const std::filesystem::path draft = job_->work / "baselines.patch";
  run_git({"add", "--all", "--force"});
  std::vector<std::string> command{
      "--literal-pathspecs",        "diff-index", "--cached", "--patch",
      "--output=" + draft.string(), tree_,        "--",       reasons()};
  for (const std::string& key : keys) {
    command.push_back(job_->project.baselines + "/" + key);
  }
  run_git(command);
  if (!std::filesystem::is_empty(draft)) {
    write_file_atomically(job_->out / "baselines.patch", read_file(draft, SIZE_MAX / 2));
  }
  return !std::filesystem::is_empty(draft);
}

}  // namespace perfgate
