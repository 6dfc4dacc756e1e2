#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perfgate {

inline constexpr std::size_t kMaxJsonBytes = std::size_t{64} << 20;
inline constexpr int kMaxJsonDepth = 32;
inline constexpr std::int64_t kMaxJsonValues = 8'000'000;

/// What git has left in a file's place or in its text: an LFS pointer, or a conflict's markers.
/// Empty if neither.
std::string describe_git_leftover(std::string_view text);

/// A value in a JSON document, which it keeps alive. Every accessor checks the type, and throws an
/// Error that names the file, the JSON path and the value.
class JsonNode {
 public:
  /// Accepts a BOM, UTF-16, CRLF and comments. Refuses a repeated key, and input past the limits.
  static JsonNode read_file(const std::filesystem::path& path);
  /// `source` stands for the file in errors.
  static JsonNode parse(std::string_view text, const std::string& source);

  /// For what another version of this program may have written: a struct ignores the keys that it
  /// does not know, and keeps its defaults for those that are missing.
  static JsonNode parse_lenient(std::string_view text, const std::string& source);
  [[nodiscard]] bool lenient() const;

  [[nodiscard]] JsonNode at(const std::string& key) const;
  [[nodiscard]] std::optional<JsonNode> find(const std::string& key) const;
  /// In file order.
  [[nodiscard]] std::vector<std::string> keys() const;
  /// Fails on any other key, and lists the valid ones.
  void allow_only(const std::vector<std::string>& valid_keys) const;
  [[nodiscard]] std::vector<JsonNode> items() const;

  [[nodiscard]] bool is_null() const;
  [[nodiscard]] bool is_bool() const;
  [[nodiscard]] bool is_number() const;
  [[nodiscard]] bool is_object() const;
  [[nodiscard]] bool is_array() const;
  [[nodiscard]] bool is_string() const;

  [[nodiscard]] bool as_bool() const;
  [[nodiscard]] double as_double() const;
  /// 1e3 and 1000.0 count as 1000.
  [[nodiscard]] std::int64_t as_int() const;
  [[nodiscard]] std::string as_string() const;

  [[nodiscard]] const nlohmann::ordered_json& json() const { return *value_; }
  /// Another value in its place, which errors then name.
  [[nodiscard]] JsonNode replaced_by(nlohmann::ordered_json value) const;

  [[noreturn]] void fail(const std::string& cause) const;
  /// Fails with "expected <what>, found <this value>".
  [[noreturn]] void fail_expecting(const std::string& what) const;

 private:
  struct Document;
  JsonNode(std::shared_ptr<Document> document, const nlohmann::ordered_json* value,
           std::string path);
  void expect(bool holds, const char* what) const;

  std::shared_ptr<Document> document_;
  const nlohmann::ordered_json* value_;
  std::string path_;
};

}  // namespace perfgate
