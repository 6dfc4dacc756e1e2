#include "words.h"

#include <sstream>
#include <unordered_set>

std::string make_text(std::size_t words) {
  std::string text;
  for (std::size_t word = 0; word < words; ++word) {
    text += "Word" + std::to_string(word % 97) + " ";
  }
  return text;
}

[[gnu::noinline]] std::string fold_case(std::string text) {
  for (char& letter : text) {
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return text;
}

std::size_t count_distinct(const std::string& text) {
  std::istringstream words(fold_case(text));
  std::unordered_set<std::string> seen;
  for (std::string word; words >> word;) {
    seen.insert(word);
  }
  return seen.size();
}
