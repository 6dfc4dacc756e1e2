#include "model/project.h"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>

#include "io/error.h"
#include "io/text.h"
#include "model/environment.h"

namespace perfgate {

std::string to_text(const Percent& percent) { return format_percent(percent.fraction); }

void from_text(std::string_view text, Percent& percent) {
  const std::string compact = join(split(text, ' '), "");
  const auto number = compact.ends_with('%')
                          ? parse_number<double>(compact.substr(0, compact.size() - 1))
                          : std::nullopt;
  if (!number || !std::isfinite(*number) || *number < 0) {
    throw Error(fmt::format("\"{}\" is not a percentage; write it as 5% or 2.5%", one_line(text)));
  }
  percent.fraction = *number / 100;
}

void check_time_threshold(const std::optional<Percent>& threshold) {
  if (threshold && threshold->fraction < 0.01) {
    throw Error("a time threshold of " + to_text(*threshold) + " is below the least, which is 1%");
  }
}

bool Project::commits(const std::string& environment_key) const {
  if (is_key_of_mock_gpu(environment_key)) {
    return false;
  }
  return !environments || std::ranges::any_of(*environments, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), environment_key.c_str(), 0) == 0;
  });
}

}  // namespace perfgate
