#include "store/repeats.h"

#include <nlohmann/json.hpp>
#include <span>

#include "io/codec.h"

namespace perfgate {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kLongestRound = 512;
/// Fewer would not make up for the lines that a repeat takes.
constexpr std::size_t kLeastSavedItems = 8;
constexpr std::size_t kMostDigits = 11;
constexpr std::int64_t kMostRounds = kMaxJsonValues;
/// JSON's text never has it.
constexpr char kGap = '\1';

/// An item's text, with its whole numbers taken out.
struct Pattern {
  explicit Pattern(const Json& item) {
    const std::string whole = item.dump(-1, ' ', false, Json::error_handler_t::replace);
    for (std::size_t at = 0; at < whole.size();) {
      const std::size_t digits =
          std::min(whole.find_first_not_of("0123456789", at), whole.size()) - at;
      const std::string piece = whole.substr(at, std::max<std::size_t>(digits, 1));
      if (digits == 0 || digits > kMostDigits || (digits > 1 && piece.front() == '0')) {
        text += piece;
      } else {
        text += kGap;
        numbers.push_back(*parse_number<std::int64_t>(piece));
      }
      at += piece.size();
    }
  }

  /// Its number in a round, counting from 0, if it is `second` in round 1.
  [[nodiscard]] std::int64_t number_in(std::int64_t round, const Pattern& second,
                                       std::size_t index) const {
    return numbers[index] + round * (second.numbers[index] - numbers[index]);
  }

  std::string text;
  std::vector<std::int64_t> numbers;
};

/// How many whole rounds of that length `items` begin with.
std::size_t count_rounds(std::span<const Pattern> items, std::size_t length) {
  const auto follows = [&](std::size_t at) {
    const Pattern& first = items[at % length];
    bool holds = items[at].text == first.text;
    for (std::size_t index = 0; holds && index < first.numbers.size(); ++index) {
      holds = items[at].numbers[index] == first.number_in(static_cast<std::int64_t>(at / length),
                                                          items[at % length + length], index);
    }
    return holds;
  };
  std::size_t at = length;
  // Most lengths fail at the start of the third round, so that is tried early.
  if (3 * length > items.size() || !follows(length) || !follows(2 * length)) {
    return 0;
  }
  while (at < items.size() && follows(at)) {
    ++at;
  }
  return at / length;
}

std::string spell(const Pattern& first, const Pattern& second, std::int64_t round) {
  std::string text;
  std::size_t index = 0;
  for (const char letter : first.text) {
    text += letter == kGap ? fmt::to_string(first.number_in(round, second, index++))
                           : std::string(1, letter);
  }
  return text;
}

std::vector<Pattern> patterns_of(const Json& list) { return {list.begin(), list.end()}; }

/// Adds its items to `text`, each with a comma after it.
void unfold(const JsonNode& repeat, std::string& text) {
  repeat.allow_only({"repeat", "first", "second"});
  const auto rounds = decode<std::int64_t>(repeat.at("repeat"), Rule::kPositive);
  const std::vector<Pattern> first = patterns_of(repeat.at("first").json());
  const std::vector<Pattern> second = patterns_of(repeat.at("second").json());
  if (repeat.at("first").items().empty() || repeat.at("second").items().empty() ||
      !std::ranges::equal(first, second, {}, &Pattern::text, &Pattern::text)) {
    repeat.fail("its two rounds must have items, and differ only in their whole numbers");
  }
  for (std::int64_t round = 0; round < rounds; ++round) {
    for (std::size_t index = 0; index < first.size(); ++index) {
      text += spell(first[index], second[index], round) + ",";
    }
    if (rounds > kMostRounds || text.size() > kMaxJsonBytes) {
      repeat.fail("it unfolds to more than the limit of " + format_bytes(kMaxJsonBytes));
    }
  }
}

}  // namespace

Json fold_repeats(const Json& list) {
  const std::vector<Pattern> patterns = patterns_of(list);
  const auto part = [&](std::size_t start, std::size_t length) {
    const auto from = list.begin() + static_cast<std::ptrdiff_t>(start);
    return Json(from, from + static_cast<std::ptrdiff_t>(length));
  };
  Json folded = Json::array();
  for (std::size_t at = 0; at < patterns.size();) {
    std::size_t best_length = 0;
    std::size_t best_rounds = 2;
    const auto items = std::span(patterns).subspan(at);
    for (std::size_t length = 1;
         length <= kLongestRound && best_length * best_rounds < items.size(); ++length) {
      const std::size_t rounds = std::max<std::size_t>(count_rounds(items, length), 2);
      if ((rounds - 2) * length > std::max((best_rounds - 2) * best_length, kLeastSavedItems - 1)) {
        best_length = length;
        best_rounds = rounds;
      }
    }
    if (best_length == 0) {
      folded.push_back(list[at++]);
      continue;
    }
    folded.push_back({{"repeat", best_rounds},
                      {"first", part(at, best_length)},
                      {"second", part(at + best_length, best_length)}});
    at += best_length * best_rounds;
  }
  return folded;
}

Json unfold_repeats(const JsonNode& list) {
  std::string text = "[ ";
  for (const JsonNode& item : list.items()) {
    if (item.is_object() && item.find("repeat")) {
      unfold(item, text);
    } else {
      text += item.json().dump() + ",";
    }
  }
  text.back() = ']';
  return codec::at_node(list, [&] { return JsonNode::parse(text, "once unfolded").json(); });
}

}  // namespace perfgate
