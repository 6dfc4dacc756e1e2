#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace perfgate {

/// A JSON value under construction. Keys keep the order in which they were set.
class JsonValue {
 public:
  static JsonValue object();
  static JsonValue array();
  /// NaN becomes null, and a whole number has no point.
  static JsonValue numbers(const std::vector<double>& values);
  explicit JsonValue(bool value);
  explicit JsonValue(std::int64_t value);
  /// JSON has no infinity, so the largest number stands for it.
  explicit JsonValue(double value);
  explicit JsonValue(const std::string& value);

  void set(const std::string& key, const JsonValue& value);
  void append(const JsonValue& value);

  [[nodiscard]] nlohmann::ordered_json& json() { return *value_; }

  /// One line, with no line end.
  [[nodiscard]] std::string to_line() const;
  /// For review in a diff: short values stay on one line, and long arrays of scalars are wrapped.
  [[nodiscard]] std::string to_document() const;

 private:
  explicit JsonValue(std::shared_ptr<nlohmann::ordered_json> value) : value_(std::move(value)) {}

  std::shared_ptr<nlohmann::ordered_json> value_;
};

}  // namespace perfgate
