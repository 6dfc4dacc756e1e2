#include "sources/layers/result_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "io/codec.h"
#include "io/files.h"
#include "store/outputs.h"

namespace perfgate::layer_bench {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kSchemaVersion = 1;

/// Everything in a file but its results and where they were taken.
Json describe(const Case& experiment, const Options& options, const Platform& platform) {
  Json config = Json::object();
  for (const auto& [key, text] : experiment.plan.config) {
    config[key] = Json::accept(text) ? Json::parse(text) : Json(text);
  }
  const bool hooks = experiment.plan.has_grad_samples;
  return {{"schema_version", kSchemaVersion},
          {"layer", experiment.layer},
          {"batch_size", experiment.batch_size},
          {"num_runs", options.num_runs},
          {"num_repeats", options.num_repeats},
          {"random_seed", options.random_seed ? Json(*options.random_seed) : Json()},
          {"forward_only", options.forward_only},
          {"gsm_mode", hooks ? "hooks" : "baseline"},
          {"config", config},
          {"device", platform.environment.device},
          {"timer", options.timer},
          {"threads", options.threads}};
}

/// The file, unless it is absent or damaged. Its objects compare whatever the order of their keys.
std::optional<nlohmann::json> read_stored(const std::filesystem::path& path) {
  try {
    return nlohmann::json::parse(read_json(path), nullptr, true, /*ignore_comments=*/true);
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool has_all_of(const nlohmann::json& stored, const Json& members) {
  nlohmann::json updated = stored;
  updated.update(nlohmann::json(members));
  return updated == stored;
}

}  // namespace

std::string read_json(const std::string& file) {
  std::string text = to_utf8(read_file(file, kMaxJsonBytes), file);
  JsonNode::parse(text, file);
  return text;
}

ResultFiles::ResultFiles(Options options, Platform platform)
    : options_(std::move(options)), platform_(std::move(platform)) {}

std::filesystem::path ResultFiles::path_of(const Case& experiment) const {
  const std::string& suffix = options_.suffix;
  return std::filesystem::path(options_.root) /
         fmt::format("{}_bs_{}_runs_{}_repeats_{}_seed_{}{}{}{}.json", experiment.layer,
                     experiment.batch_size, options_.num_runs, options_.num_repeats,
                     options_.random_seed ? fmt::to_string(*options_.random_seed) : "None",
                     options_.forward_only ? "_forward_only" : "",
                     suffix.empty() || suffix.starts_with('_') ? "" : "_", suffix);
}

void ResultFiles::require_replaceable(const Case& experiment) const {
  const std::filesystem::path path = path_of(experiment);
  require_output(path, path, "results of this layer_bench", starts_with_key(path, "num_repeats"));
}

bool ResultFiles::complete(const Case& experiment) const {
  const auto stored = read_stored(path_of(experiment));
  try {
    return stored && has_all_of(*stored, describe(experiment, options_, platform_)) &&
           std::ranges::count_if(stored->at("results"), [](const nlohmann::json& run) {
             return run.at("runtime").get<double>() > 0 &&
                    run.at("memory_stats").at("max_memory").get<double>() >= 0;
           }) == options_.num_runs;
  } catch (const nlohmann::json::exception&) {
    return false;
  }
}

void ResultFiles::write(const Case& experiment, const Runs& runs) const {
  const std::filesystem::path path = path_of(experiment);
  Json file = describe(experiment, options_, platform_);
  file.update(Json::parse(encode(platform_).to_line()));
  // Opacus's names do not tell apart threads, devices, timers or shapes.
  if (const auto stored = read_stored(path); stored && !has_all_of(*stored, file)) {
    set_aside(path);
  }
  for (const double runtime : runs.runtimes) {
    file["results"].push_back({{"runtime", runtime}, {"memory_stats", runs.memory_stats}});
  }
  write_file_atomically(path, file.dump(2) + "\n");
}

}  // namespace perfgate::layer_bench
