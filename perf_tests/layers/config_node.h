#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <vector>

namespace layers {

/// A value in a config file. What is not as expected throws std::runtime_error, which names the
/// place and the value.
struct ConfigNode {
  const nlohmann::json* value;
  std::string place;  ///< "config.json: at $.conv.stride".

  [[noreturn]] void fail(const std::string& cause) const {
    throw std::runtime_error(fmt::format("{}: {}", place, cause));
  }

  void require(bool holds, const std::string& expected) const {
    if (!holds) {
      fail(fmt::format("expected {}, found {}", expected, quoted(*value)));
    }
  }

  /// Requires an object with no other keys.
  void allow_only(const std::vector<std::string>& keys) const {
    require(value->is_object(), "an object");
    for (const auto& member : value->items()) {
      if (std::ranges::count(keys, member.key()) == 0) {
        fail(fmt::format("unknown key {}; the valid ones are {}", quoted(member.key()),
                         fmt::join(keys, ", ")));
      }
    }
  }

  [[nodiscard]] ConfigNode at(const std::string& key) const {
    if (!value->contains(key)) {
      fail(fmt::format("the key \"{}\" is missing", key));
    }
    return {&value->at(key), fmt::format("{}.{}", place, key)};
  }

  [[nodiscard]] std::vector<ConfigNode> items() const {
    require(value->is_array(), "an array");
    std::vector<ConfigNode> nodes;
    for (const nlohmann::json& item : *value) {
      nodes.push_back({&item, fmt::format("{}[{}]", place, nodes.size())});
    }
    return nodes;
  }

  /// Short, and with no control characters.
  static std::string quoted(const nlohmann::json& json) {
    return json.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace).substr(0, 80);
  }
};

}  // namespace layers
