#include "io/text.h"

#include <algorithm>
#include <array>
#include <boost/endian/arithmetic.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <cctype>
#include <cmath>
#include <cstdint>
#include <utility>

#include "io/error.h"

namespace perfgate {
namespace {

std::string format_scaled(double value, double step, const std::array<const char*, 5>& units) {
  std::size_t unit = 0;
  while (std::abs(value) >= step && unit + 1 < units.size()) {
    value /= step;
    ++unit;
  }
  return std::abs(value) >= 999.5 ? fmt::format("{:.0f}{}", std::round(value), units[unit])
                                  : fmt::format("{:.3g}{}", value, units[unit]);
}

template <class Unit>
std::string from_utf16(std::string_view bytes) {
  const auto* const units = reinterpret_cast<const Unit*>(bytes.data());
  return boost::locale::conv::utf_to_utf<char>(units, units + bytes.size() / 2,
                                               boost::locale::conv::stop);
}

}  // namespace

std::string to_utf8(std::string bytes, const std::string& source) {
  try {
    if (bytes.starts_with("\xFF\xFE")) {
      return from_utf16<boost::endian::little_uint16_t>(bytes);
    }
    return bytes.starts_with("\xFE\xFF") ? from_utf16<boost::endian::big_uint16_t>(bytes)
                                         : std::move(bytes);
  } catch (const boost::locale::conv::conversion_error&) {
    throw Error(source + ": starts as UTF-16, but is not valid as that");
  }
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::size_t length = std::min(text.find(separator), text.size());
    if (length > 0) {
      pieces.push_back(text.substr(0, length));
    }
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return pieces;
}

std::string format_fixed(double value, int decimals) {
  return fmt::format("{:.{}f}", value, decimals);
}

std::string format_exact(double value) {
  std::array<char, 32> buffer{};
  return {buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), value).ptr};
}

std::string format_time(double nanoseconds) {
  return format_scaled(nanoseconds, 1000, {" ns", " us", " ms", " s", " ks"});
}

std::string format_bytes(double bytes) {
  return format_scaled(bytes, 1024, {" B", " KiB", " MiB", " GiB", " TiB"});
}

std::string format_count(double count) {
  return count < 1e5 ? format_fixed(count, 0)
                     : format_scaled(count, 1000, {"", " k", " M", " G", " T"});
}

std::string format_change(double ratio) {
  if (ratio >= 10 && ratio < 1e15) {
    const double unit = std::pow(10, std::max(std::floor(std::log10(ratio)) - 2, 0.0));
    std::string times = format_fixed(std::round(ratio / unit) * unit, 0);
    for (std::size_t at = times.size(); at > 3;) {
      times.insert(at -= 3, ",");
    }
    return times + "x";
  }
  const std::string size = format_fixed(std::abs(ratio - 1) * 100, 1);
  return (ratio < 1 && size != "0.0" ? "-" : "+") + size + "%";
}

std::string format_percent(double fraction) {
  return fmt::format("{:g}%", std::round(fraction * 1e4) / 100);
}

std::string shell_quote(std::string_view word) {
  const auto plain = [](unsigned char letter) {
    return (letter < 128 && std::isalnum(letter) != 0) ||
           std::string_view("_-./%=+,:").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) {
    return std::string(word);
  }
  std::string quoted = "'";
  for (const char letter : word) {
    quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  }
  return quoted + "'";
}

std::string one_line(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(
      line, [](unsigned char letter) { return letter < 32 || letter == 127; }, ' ');
  // U+0080 to U+009F are controls too: one starts a new line, and one an escape sequence.
  for (std::size_t at = 0; at + 1 < line.size(); ++at) {
    if (line[at] == '\xC2' && (static_cast<unsigned char>(line[at + 1]) & 0xE0U) == 0x80U) {
      line.replace(at, 2, "  ");
    }
  }
  return line;
}

std::string stable_hash(std::string_view text) {
  return stable_hash_of([&] { return std::exchange(text, {}); });
}

std::string stable_hash_of(const std::function<std::string_view()>& read) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (std::string_view piece = read(); !piece.empty(); piece = read()) {
    for (const unsigned char letter : piece) {
      hash = (hash ^ letter) * 0x100000001b3;
    }
  }
  return fmt::format("{:016x}", hash);
}

bool is_stable_hash(std::string_view text) {
  return text.size() == 16 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace perfgate
