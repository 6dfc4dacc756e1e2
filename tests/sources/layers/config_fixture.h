#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "layers/config.h"

namespace layers {

/// For tests that write a config.
class WithConfigFile : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(file_); }

  LayerConfig read(const std::string& layer, const std::string& json) {
    std::ofstream(file_) << json;
    return read_layer_config(file_, layer);
  }

  std::filesystem::path file_ =
      std::filesystem::path(testing::TempDir()) / ("layers-" + std::to_string(getpid()) + ".json");
};

}  // namespace layers
