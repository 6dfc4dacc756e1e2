#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "layers/config.h"
#include "layers/config_node.h"

namespace layers {

/// Reads one section of a config, checking types and ranges, and notes the values that it read.
/// A getter with a `fallback` reads an optional key.
class SectionReader {
 public:
  /// Keeps the product of two sizes within 64 bits.
  static constexpr std::int64_t kMaxSize = std::numeric_limits<std::int32_t>::max();

  SectionReader(ConfigNode section, const std::vector<std::string>& valid_keys)
      : section_(std::move(section)) {
    section_.allow_only(valid_keys);
  }

  /// A null counts as absent, as Python's None does.
  [[nodiscard]] bool has(const std::string& key) const {
    return section_.value->contains(key) && !section_.value->at(key).is_null();
  }

  [[nodiscard]] bool has_string(const std::string& key) const {
    return has(key) && section_.at(key).value->is_string();
  }

  /// Fails at `key` unless `holds`.
  void require(bool holds, const std::string& key, const std::string& expected) const {
    if (!holds) {
      section_.at(key).require(false, expected);
    }
  }

  std::int64_t integer(const std::string& key, std::int64_t least, std::int64_t most) {
    return note(key, in_range(section_.at(key), least, most));
  }

  std::int64_t size(const std::string& key) { return integer(key, 1, kMaxSize); }

  std::int64_t size(const std::string& key, std::int64_t fallback) {
    return has(key) ? size(key) : fallback;
  }

  bool flag(const std::string& key, bool fallback) {
    return read(key, &nlohmann::json::is_boolean, "true or false", fallback);
  }

  double non_negative(const std::string& key, double fallback) {
    const double value = read(key, &nlohmann::json::is_number, "a number", fallback);
    require(value >= 0, key, "a number of at least 0");
    return value;
  }

  double fraction(const std::string& key, double fallback) {
    const double value = non_negative(key, fallback);
    require(value <= 1, key, "a number from 0 to 1");
    return value;
  }

  /// The first choice is the fallback.
  std::string choice(const std::string& key, const std::vector<std::string>& choices) {
    auto value = read(key, &nlohmann::json::is_string, "a string", choices.front());
    require(std::ranges::find(choices, value) != choices.end(), key,
            fmt::format("one of {}", fmt::join(choices, ", ")));
    return value;
  }

  Shape shape(const std::string& key, std::int64_t least = 1) {
    Shape sizes;
    for (const auto& item : section_.at(key).items()) {
      sizes.push_back(in_range(item, least, kMaxSize));
    }
    note(key, fmt::format("[{}]", fmt::join(sizes, ",")));
    return sizes;
  }

  /// One integer for all the axes, or a list with one for each.
  Shape per_axis(const std::string& key, std::size_t axes, std::int64_t least) {
    auto sizes = section_.at(key).value->is_array() ? shape(key, least)
                                                    : Shape(axes, integer(key, least, kMaxSize));
    require(sizes.size() == axes, key, "an integer or a list of " + std::to_string(axes));
    return sizes;
  }

  [[nodiscard]] Settings settings() const { return {settings_.begin(), settings_.end()}; }

 private:
  /// 1e3 and 1000.0 count as 1000.
  static std::int64_t in_range(const ConfigNode& node, std::int64_t least, std::int64_t most) {
    const double value = node.value->is_number() ? node.value->get<double>() : NAN;
    node.require(value == std::trunc(value) && value >= static_cast<double>(least) &&
                     value <= static_cast<double>(most),
                 fmt::format("an integer from {} to {}", least, most));
    return static_cast<std::int64_t>(value);
  }

  template <class Value>
  Value read(const std::string& key, auto has_type, const char* type, const Value& fallback) {
    if (!has(key)) {
      return fallback;
    }
    const nlohmann::json& value = section_.value->at(key);
    require((value.*has_type)(), key, type);
    return note(key, value.get<Value>());
  }

  template <class Value>
  static std::string to_text(const Value& value) {
    if constexpr (std::is_floating_point_v<Value>) {
      // The shortest text that reads back alike. The names of baselines depend on it.
      std::array<char, 32> text{};
      return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
    } else {
      return fmt::to_string(value);
    }
  }

  template <class Value>
  Value note(const std::string& key, Value value) {
    settings_[key] = to_text(value);
    return value;
  }

  ConfigNode section_;
  std::map<std::string, std::string> settings_;
};

}  // namespace layers
