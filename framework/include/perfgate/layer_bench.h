#pragma once

// Opacus's layer benchmarks, with its flags and result files, on any set of layers. Link
// perfgate::layer_bench.

#include <c10/core/Device.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace perfgate::layer_bench {

struct Step {
  /// Owns the layer and its data.
  std::function<void()> run;
  /// By Opacus's names: "input_tensor", any further inputs, "layer" and "labels".
  std::map<std::string, std::int64_t> component_bytes;
};

/// One layer at one batch size.
struct Experiment {
  /// The layer's part of the config file, for its results. Each value is JSON, or else plain text.
  std::vector<std::pair<std::string, std::string>> config;
  bool has_grad_samples = false;
  /// The most memory that it may need. It is skipped if that much is not free.
  double needed_bytes = 0;
  /// Draws weights and data from LibTorch's generators.
  std::function<Step(c10::Device)> make_step;
};

struct Layers {
  /// In reports, a layer's twin is the one whose name its own ends with.
  std::vector<std::string> names;
  /// The name of that layer's form with per-sample gradients.
  std::function<std::string(const std::string& layer)> with_grad_samples;
  /// Throws for bad input. It must not start LibTorch's threads or CUDA.
  std::function<Experiment(const std::string& config_file, const std::string& layer,
                           std::int64_t batch_size, bool forward_only)>
      plan;
};

/// A config file's text, as UTF-8 that is valid JSON but for comments, and within perfgate's
/// limits. Throws std::runtime_error, which names the file, the place and the cause.
std::string read_json(const std::string& file);

/// Does all that `layer_bench` does, and gives the exit code.
int run_command_line(int argc, char** argv, const Layers& layers);

}  // namespace perfgate::layer_bench
