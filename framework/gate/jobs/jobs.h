#pragma once

// The jobs of a pipeline. Each runs in the project's git repository, and gives an exit code.

#include <string>
#include <vector>

namespace perfgate {

/// The flags of all of them. An empty value counts as none, since that is how a pipeline passes an
/// input that was left out.
struct JobOptions {
  std::string command_line;
  std::string device;
  std::string out;
  std::string cache_folder;
  bool no_build = false;
  std::string base;
  bool no_patch = false;
  std::vector<std::string> watched;
  std::string shard;
  std::string reason;
  std::string filter;
  std::string tier;
  std::string inputs;  ///< The folder of shards, or of recordings.

  [[nodiscard]] std::string output_folder() const { return out.empty() ? "perfgate-out" : out; }
};

int run_pre_merge(const JobOptions& options);
int run_nightly_shard(const JobOptions& options);
int run_nightly_merge(const JobOptions& options);
int run_update_baselines(const JobOptions& options);
int run_propose_baselines(const JobOptions& options);

}  // namespace perfgate
