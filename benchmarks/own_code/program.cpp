#include <map>

#include "code.h"
#include "edits.h"

namespace own_code {

void before_distinct() { unrelated_code<5>(); }

std::size_t count_distinct(const std::vector<std::string>& words) {
  const Slowed slowed;
  std::map<std::string, int> counts;
  for (const std::string& word : words) {
    ++counts[word + " has a suffix that needs the heap"];
  }
  return counts.size();
}

void before_median() { unrelated_code<6>(); }

float median_of(std::span<const float> values, std::span<float> scratch) {
  const Slowed slowed;
  std::ranges::copy(values, scratch.begin());
  std::ranges::sort(scratch);
  return scratch[scratch.size() / 2];
}

void run_layer(const std::function<void()>& layer) {
  const Slowed slowed;
  layer();
}

}  // namespace own_code
