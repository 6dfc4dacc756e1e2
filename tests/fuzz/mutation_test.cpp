// Each reader either refuses a damaged file with an Error, or gives something that is safe to use.

#include <gtest/gtest.h>

#include "fuzz/mutator.h"
#include "fuzz/targets.h"

namespace perfgate::fuzz {
namespace {

constexpr int kMutants = 300;

void expect_safe_on_mutants(const Target& target) {
  for (const std::string& seed : target.seeds) {
    ASSERT_TRUE(target.accepts(seed));
    int accepted = 0;
    for (int index = 0; index < kMutants; ++index) {
      const std::string mutant = mutate_json(seed, index).value();
      ASSERT_NO_THROW(accepted += target.accepts(mutant) ? 1 : 0) << mutant;
      ASSERT_FALSE(target.accepts(seed.substr(0, seed.rfind('}') * index / kMutants)));
    }
    // Both outcomes are common, so the mutants reach past the parser.
    EXPECT_GT(accepted, kMutants / 20);
    EXPECT_LT(accepted, kMutants * 19 / 20);
  }
}

TEST(Mutants, OfBaselines) { expect_safe_on_mutants(baseline_target()); }
TEST(Mutants, OfConfigs) { expect_safe_on_mutants(config_target()); }
TEST(Mutants, OfEvidence) { expect_safe_on_mutants(evidence_target()); }
TEST(Mutants, OfTraces) { expect_safe_on_mutants(trace_target()); }

}  // namespace
}  // namespace perfgate::fuzz
