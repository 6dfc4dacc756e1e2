#pragma once

#include <gtest/gtest.h>

#include <exception>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>

namespace perfgate {

inline testing::AssertionResult mentions(const std::string& text,
                                         std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    if (text.find(part) == std::string::npos) {
      return testing::AssertionFailure() << "\"" << part << "\" is not in:\n" << text;
    }
  }
  return testing::AssertionSuccess() << "all of it is in:\n" << text;
}

/// The message of what `action` throws.
inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

}  // namespace perfgate

/// EXPECT_ERROR(expression, part...): it throws, and the message has every part.
#define EXPECT_ERROR(expression, ...) \
  EXPECT_TRUE(                        \
      ::perfgate::mentions(::perfgate::error_of([&] { (void)(expression); }), {__VA_ARGS__}))
