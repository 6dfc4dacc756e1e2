#pragma once

#include <filesystem>

#include "sources/layers/measure.h"
#include "sources/layers/options.h"

namespace perfgate::layer_bench {

/// The folder --root, with one JSON file for each experiment.
class ResultFiles {
 public:
  ResultFiles(Options options, Platform platform);

  /// Throws an Error if the experiment's file cannot be written, or holds anything but results.
  void require_replaceable(const Case& experiment) const;

  /// Whether the experiment's file has every run, and was made with the same shapes, kind of
  /// device, timer and threads.
  [[nodiscard]] bool complete(const Case& experiment) const;

  /// An earlier file is set aside, unless it was made in just the same way.
  void write(const Case& experiment, const Runs& runs) const;

 private:
  [[nodiscard]] std::filesystem::path path_of(const Case& experiment) const;

  Options options_;
  Platform platform_;
};

}  // namespace perfgate::layer_bench
