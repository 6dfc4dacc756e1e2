#include "sources/ops/config/near_matches.h"

#include <torch/csrc/jit/frontend/edit_distance.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "io/text.h"

namespace perfgate::ops {
namespace {

constexpr std::size_t kMaxDistance = 3;
constexpr std::size_t kMaxMatches = 5;

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char one) { return std::tolower(one); });
  return text;
}

}  // namespace

std::string suggest(const std::string& name, const std::vector<std::string>& known) {
  std::set<std::pair<std::size_t, std::string>> ranked;
  for (const std::string& candidate : known) {
    if (name.size() <= candidate.size() + kMaxDistance) {
      ranked.emplace(torch::jit::ComputeEditDistance(lower_case(name).c_str(),
                                                     lower_case(candidate).c_str(), kMaxDistance),
                     candidate);
    }
  }
  std::vector<std::string> nearest;
  for (const auto& [distance, candidate] : ranked) {
    if (distance <= std::min(kMaxDistance, ranked.begin()->first + 1) &&
        nearest.size() < kMaxMatches) {
      nearest.push_back(candidate);
    }
  }
  return nearest.empty() ? "" : fmt::format("; did you mean {}?", join(nearest, " or "));
}

}  // namespace perfgate::ops
