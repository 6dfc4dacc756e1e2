#include "io/json_reader.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "io/error.h"
#include "io/files.h"
#include "io/text.h"

namespace perfgate {
namespace {

using Json = nlohmann::ordered_json;

/// ordered_json looks keys up linearly.
constexpr std::size_t kMaxKeys = 4096;
/// Each value holds its whole path, so a long key would be multiplied.
constexpr std::size_t kShownKeyLength = 100;

std::string shown(std::string_view key) {
  return one_line(key.substr(0, kShownKeyLength)) + (key.size() > kShownKeyLength ? "..." : "");
}

std::string describe_syntax_error(std::string_view text, std::string_view parser_message) {
  const std::string leftover = describe_git_leftover(text);
  return leftover.empty() ? "not valid JSON: " +
                                one_line(parser_message.substr(parser_message.find("] ") + 2, 240))
                          : leftover;
}

/// A pass over the text that enforces the limits before any tree is built.
class Inspector : public nlohmann::json_sax<Json> {
 public:
  Inspector(std::string_view text, std::string source) : text_(text), source_(std::move(source)) {}

  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(number_integer_t /*value*/) override { return count(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return count(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count(); }
  bool string(string_t& /*value*/) override { return count(); }
  bool binary(binary_t& /*value*/) override { return count(); }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    keys_.pop_back();
    return true;
  }
  bool key(string_t& name) override {
    if (!keys_.back().insert(name).second) {
      throw Error(
          fmt::format("{}: the key \"{}\" appears twice in one object", source_, shown(name)));
    }
    if (keys_.back().size() > kMaxKeys) {
      throw Error(
          fmt::format("{}: an object has more than the limit of {} keys", source_, kMaxKeys));
    }
    return true;
  }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    throw Error(source_ + ": " + describe_syntax_error(text_, error.what()));
  }

 private:
  bool count() {
    if (++values_ > kMaxJsonValues) {
      throw Error(fmt::format("{}: more than the limit of {} values", source_, kMaxJsonValues));
    }
    return true;
  }

  bool enter() {
    keys_.emplace_back();
    if (keys_.size() > kMaxJsonDepth) {
      throw Error(fmt::format("{}: nested deeper than the limit of {}", source_, kMaxJsonDepth));
    }
    return count();
  }

  std::string_view text_;
  std::string source_;
  std::vector<std::set<std::string>> keys_;
  std::int64_t values_ = 0;
};

}  // namespace

std::string describe_git_leftover(std::string_view text) {
  text.remove_prefix(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  if (text.starts_with("version https://git-lfs")) {
    return "a Git LFS pointer, not the file itself; run `git lfs pull`";
  }
  const std::size_t marker = text.starts_with("<<<<<<<") ? 0 : text.find("\n<<<<<<<");
  return marker == std::string_view::npos
             ? ""
             : fmt::format("an unresolved merge conflict at line {}",
                           std::ranges::count(text.substr(0, marker + 1), '\n') + 1);
}

struct JsonNode::Document {
  std::string source;
  Json root;
  bool lenient = false;
};

JsonNode::JsonNode(std::shared_ptr<Document> document, const Json* value, std::string path)
    : document_(std::move(document)), value_(value), path_(std::move(path)) {}

JsonNode JsonNode::read_file(const std::filesystem::path& path) {
  return parse(to_utf8(perfgate::read_file(path, kMaxJsonBytes), path), path);
}

JsonNode JsonNode::parse(std::string_view text, const std::string& source) {
  Inspector inspector(text, source);
  Json::sax_parse(text, &inspector, Json::input_format_t::json, true, /*ignore_comments=*/true);
  auto document = std::make_shared<Document>();
  document->source = source;
  document->root = Json::parse(text, nullptr, true, /*ignore_comments=*/true);
  return {document, &document->root, "$"};
}

JsonNode JsonNode::parse_lenient(std::string_view text, const std::string& source) {
  JsonNode root = parse(text, source);
  root.document_->lenient = true;
  return root;
}

JsonNode JsonNode::replaced_by(Json value) const {
  const auto document =
      std::make_shared<Document>(Document{document_->source, std::move(value), lenient()});
  return {document, &document->root, path_};
}

bool JsonNode::lenient() const { return document_->lenient; }

JsonNode JsonNode::at(const std::string& key) const {
  auto member = find(key);
  if (!member) {
    fail("the key \"" + key + "\" is missing");
  }
  return *member;
}

std::optional<JsonNode> JsonNode::find(const std::string& key) const {
  expect(value_->is_object(), "an object");
  const auto member = value_->find(key);
  if (member == value_->end()) {
    return std::nullopt;
  }
  return JsonNode(document_, &*member, path_ + "." + shown(key));
}

std::vector<std::string> JsonNode::keys() const {
  expect(value_->is_object(), "an object");
  std::vector<std::string> names;
  for (const auto& member : value_->items()) {
    names.push_back(member.key());
  }
  return names;
}

void JsonNode::allow_only(const std::vector<std::string>& valid_keys) const {
  for (const std::string& key : keys()) {
    if (std::ranges::find(valid_keys, key) == valid_keys.end()) {
      at(key).fail("unknown key; the valid ones are " + join(valid_keys, ", "));
    }
  }
}

std::vector<JsonNode> JsonNode::items() const {
  expect(value_->is_array(), "an array");
  std::vector<JsonNode> nodes;
  nodes.reserve(value_->size());
  for (const Json& item : *value_) {
    nodes.push_back(JsonNode(document_, &item, path_ + "[" + std::to_string(nodes.size()) + "]"));
  }
  return nodes;
}

bool JsonNode::is_null() const { return value_->is_null(); }
bool JsonNode::is_bool() const { return value_->is_boolean(); }
bool JsonNode::is_number() const { return value_->is_number(); }
bool JsonNode::is_object() const { return value_->is_object(); }
bool JsonNode::is_array() const { return value_->is_array(); }
bool JsonNode::is_string() const { return value_->is_string(); }

bool JsonNode::as_bool() const {
  expect(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

double JsonNode::as_double() const {
  expect(value_->is_number(), "a number");
  return value_->get<double>();
}

std::int64_t JsonNode::as_int() const {
  expect(value_->is_number(), "a whole number");
  const double number = value_->get<double>();
  const bool signed_integer = value_->is_number_integer() && !value_->is_number_unsigned();
  const bool fits = value_->is_number_unsigned() ? value_->get<std::uint64_t>() <= INT64_MAX
                                                 : signed_integer || std::abs(number) < 0x1p63;
  expect(fits && number == std::trunc(number), "a whole number within 64 bits");
  return value_->get<std::int64_t>();
}

std::string JsonNode::as_string() const {
  expect(value_->is_string(), "a string");
  return value_->get<std::string>();
}

void JsonNode::fail(const std::string& cause) const {
  throw Error(fmt::format("{}: at {}: {}", document_->source, path_, cause));
}

void JsonNode::fail_expecting(const std::string& what) const {
  const std::string found = value_->is_structured() ? fmt::format("an {}", value_->type_name())
                                                    : value_->dump(-1, ' ', true).substr(0, 80);
  fail("expected " + what + ", found " + found);
}

void JsonNode::expect(bool holds, const char* what) const {
  if (!holds) {
    fail_expecting(what);
  }
}

}  // namespace perfgate
