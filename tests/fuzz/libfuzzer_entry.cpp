// libFuzzer's hooks. FUZZ_READER names the target: baseline, config, evidence or trace.

#include <algorithm>
#include <cstdint>
#include <map>

#include "fuzz/mutator.h"
#include "fuzz/targets.h"
#include "io/system.h"

namespace {

using namespace perfgate::fuzz;

const Target& target() {
  static const Target kTarget = std::map<std::string, Target (*)()>{
      {"baseline", baseline_target},
      {"config", config_target},
      {"evidence", evidence_target},
      {"trace", trace_target}}.at(perfgate::environment_variable("FUZZ_READER"))();
  return kTarget;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  target().accepts({data, data + size});
  return 0;
}

/// Now and then starts again from a seed. Otherwise it changes values and bytes in turn.
std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size,
                                    unsigned random) {
  const std::vector<std::string>& seeds = target().seeds;
  const std::string text =
      random % 64 == 0 ? seeds[random / 64 % seeds.size()] : std::string(data, data + size);
  const auto mutant = random % 2 == 0 ? mutate_json(text, random) : std::nullopt;
  if (!mutant || mutant->size() > max_size) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
  std::ranges::copy(*mutant, data);
  return mutant->size();
}
}
// NOLINTEND(readability-identifier-naming)
