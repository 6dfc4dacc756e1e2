#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perfgate {

template <class Range>
std::string join(const Range& items, std::string_view separator) {
  return fmt::to_string(fmt::join(items, separator));
}

/// The number that is the whole of `text`, if there is one.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const char* const last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, value);
  return error == std::errc{} && end == last ? std::optional(value) : std::nullopt;
}

/// Empty pieces are dropped.
std::vector<std::string_view> split(std::string_view text, char separator);

/// UTF-16, which starts with a byte order mark, becomes UTF-8. `source` stands for the file in
/// errors.
std::string to_utf8(std::string bytes, const std::string& source);

std::string format_fixed(double value, int decimals);
/// The shortest text that reads back as the same value, such as 1e-04. Stored names depend on it.
std::string format_exact(double value);
/// Three significant digits, with a unit: "1.25 ms", "64 MiB", "2.1 G".
std::string format_time(double nanoseconds);
std::string format_bytes(double bytes);
std::string format_count(double count);
/// 1.123 gives "+12.3%". From ten times on it is a factor: 1723.8 gives "1,720x".
std::string format_change(double ratio);
/// 0.025 gives "2.5%".
std::string format_percent(double fraction);

/// One word of a POSIX shell command.
std::string shell_quote(std::string_view word);
/// Replaces control characters, so that a user's text cannot break a line or drive a terminal.
std::string one_line(std::string_view text);
/// Sixteen hexadecimal digits (FNV-1a), the same on every platform. Stored names depend on it.
std::string stable_hash(std::string_view text);
/// The same for the pieces that `read` gives, up to the first empty one.
std::string stable_hash_of(const std::function<std::string_view()>& read);
bool is_stable_hash(std::string_view text);

}  // namespace perfgate
