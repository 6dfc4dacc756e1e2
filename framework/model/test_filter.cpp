#include "model/test_filter.h"

#include <fnmatch.h>

#include <algorithm>

#include "io/text.h"

namespace perfgate {
namespace {

/// For fnmatch(), to which brackets and a backslash mean more than they do here.
std::vector<std::string> read_patterns(std::string_view text) {
  std::vector<std::string> patterns(1);
  for (; !text.empty(); text.remove_prefix(1)) {
    if (text.starts_with("::")) {
      patterns.back() += "::";
      text.remove_prefix(1);
    } else if (text.front() == ':') {
      patterns.emplace_back();
    } else {
      patterns.back().append(text.front() == '[' || text.front() == '\\' ? "\\" : "");
      patterns.back() += text.front();
    }
  }
  return patterns;
}

bool matches_any(const std::vector<std::string>& patterns, const std::string& test) {
  const std::size_t scope = test.find("::");
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), test.c_str(), 0) == 0 ||
           (scope != std::string::npos && fnmatch(pattern.c_str(), &test[scope + 2], 0) == 0);
  });
}

}  // namespace

std::vector<std::string> filter_tests(const std::vector<std::string>& tests,
                                      const std::string& filter) {
  if (std::ranges::count(tests, filter) > 0) {
    return {filter};
  }
  const std::size_t dash = filter.find('-');
  const auto wanted = read_patterns(dash == 0 ? "*" : filter.substr(0, dash));
  const auto unwanted = read_patterns(dash == std::string::npos ? "" : filter.substr(dash + 1));
  std::vector<std::string> selected;
  std::ranges::copy_if(tests, std::back_inserter(selected), [&](const std::string& test) {
    return matches_any(wanted, test) && !matches_any(unwanted, test);
  });
  return selected;
}

std::string pattern_of(std::string test) {
  std::ranges::replace_if(
      test, [](char letter) { return letter == ':' || letter == '-' || letter == '*'; }, '?');
  return test;
}

}  // namespace perfgate
