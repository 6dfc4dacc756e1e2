#include "behaviour.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <cstdlib>
#include <map>
#include <ranges>
#include <sstream>
#include <vector>

namespace mock_gpu {
namespace {

Behaviour read_behaviour() {
  const std::map<std::string, double Behaviour::*> members{
      {"speed", &Behaviour::speed},
      {"throttled_share", &Behaviour::throttled_share},
      {"launch_bytes", &Behaviour::launch_bytes},
      {"leaked_bytes", &Behaviour::leaked_bytes},
      {"mapped_bytes", &Behaviour::mapped_bytes},
      {"spinning_thread", &Behaviour::spinning_thread},
      {"traced_launch_factor", &Behaviour::traced_launch_factor},
      {"lost_kernels", &Behaviour::lost_kernels},
      {"lost_trace", &Behaviour::lost_trace},
      {"refuses_cupti", &Behaviour::refuses_cupti},
      {"cupti_crashes", &Behaviour::cupti_crashes},
      {"real_clock", &Behaviour::real_clock}};
  const char* const text = std::getenv("MOCK_GPU");
  std::istringstream words(text == nullptr ? "" : text);
  Behaviour read;
  for (std::string word; words >> word;) {
    const std::size_t equals = word.find('=');
    const auto member = members.find(word.substr(0, equals));
    const std::string number = equals == std::string::npos ? "1" : word.substr(equals + 1);
    const char* const end = number.data() + number.size();
    double value = 0;
    if (member == members.end() || std::from_chars(number.data(), end, value).ptr != end ||
        !(value > 0)) {
      std::vector<std::string> names;
      std::ranges::copy(std::views::keys(members), std::back_inserter(names));
      die(fmt::format("MOCK_GPU has \"{}\"; write NAME or NAME=NUMBER, above zero, for any of {}",
                      word, fmt::join(names, ", ")));
    }
    read.*member->second = value;
  }
  return read;
}

}  // namespace

const Behaviour& behaviour() {
  static const Behaviour kBehaviour = read_behaviour();
  return kBehaviour;
}

void die(const std::string& reason) {
  fmt::print(stderr, "mock GPU: {}\n", reason);
  std::abort();
}

}  // namespace mock_gpu
