#include "io/json_writer.h"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

namespace perfgate {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kLineWidth = 100;
constexpr double kLargest = std::numeric_limits<double>::max();

std::string flat(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void format(const Json& value, const std::string& indent, bool in_array, std::string& text) {
  // Rows of a table stay whole, however long; an object's own members get a line each.
  const std::size_t limit = in_array ? 4 * kLineWidth : kLineWidth;
  const bool may_be_flat = value.empty() || value.is_array() || in_array;
  if (!value.is_structured() || (may_be_flat && flat(value).size() + indent.size() <= limit)) {
    text += flat(value);
    return;
  }
  const std::string inner = indent + "  ";
  text += value.is_array() ? '[' : '{';
  std::size_t line_start = 0;
  bool follows_plain = false;
  for (const auto& member : value.items()) {
    const bool is_plain = value.is_array() && !member.value().is_structured();
    if (std::exchange(follows_plain, is_plain) && is_plain &&
        text.size() - line_start + flat(member.value()).size() < kLineWidth) {
      text += ' ';
    } else {
      line_start = text.size();
      text += "\n" + inner;
    }
    if (value.is_object()) {
      text += flat(member.key()) + ": ";
    }
    format(member.value(), inner, value.is_array(), text);
    text += ',';
  }
  text.back() = '\n';
  text += indent + (value.is_array() ? ']' : '}');
}

}  // namespace

JsonValue JsonValue::object() { return JsonValue(std::make_shared<Json>(Json::object())); }
JsonValue JsonValue::array() { return JsonValue(std::make_shared<Json>(Json::array())); }
JsonValue JsonValue::numbers(const std::vector<double>& values) {
  JsonValue result = array();
  for (const double value : values) {
    if (value == std::round(value) && std::abs(value) < 1e15) {
      result.value_->push_back(static_cast<std::int64_t>(value));
    } else {
      result.value_->push_back(value);
    }
  }
  return result;
}

JsonValue::JsonValue(bool value) : value_(std::make_shared<Json>(value)) {}
JsonValue::JsonValue(std::int64_t value) : value_(std::make_shared<Json>(value)) {}
JsonValue::JsonValue(double value)
    : value_(std::make_shared<Json>(std::clamp(value, -kLargest, kLargest))) {}
JsonValue::JsonValue(const std::string& value) : value_(std::make_shared<Json>(value)) {}

void JsonValue::set(const std::string& key, const JsonValue& value) {
  (*value_)[key] = *value.value_;
}

void JsonValue::append(const JsonValue& value) { value_->push_back(*value.value_); }

std::string JsonValue::to_line() const { return flat(*value_); }

std::string JsonValue::to_document() const {
  std::string text;
  format(*value_, "", false, text);
  return text + "\n";
}

}  // namespace perfgate
