#include "model/run_context.h"

#include <initializer_list>

#include "io/system.h"

namespace perfgate {
namespace {

std::string first_set(std::initializer_list<const char*> variables) {
  for (const char* name : variables) {
    if (std::string value = environment_variable(name); !value.empty()) {
      return value;
    }
  }
  return "";
}

}  // namespace

RunContext begin_run(std::string command, std::optional<Shard> shard, const Checkout& checkout) {
  const std::string named =
      first_set({"GITHUB_SHA", "CI_COMMIT_SHA", "BUILDKITE_COMMIT", "GIT_COMMIT"});
  return {.started = utc_text(),
          .version = PERFGATE_VERSION,
          .command = std::move(command),
          .shard = shard,
          .commit = named.empty() ? checkout.commit : named,
          .pipeline = first_set({"GITHUB_RUN_ID", "CI_PIPELINE_ID", "SLURM_ARRAY_JOB_ID"}),
          .dirty = checkout.dirty};
}

}  // namespace perfgate
