#include "judge/history/bisection.h"

#include <gtest/gtest.h>

#include <set>

#include "support/random.h"

namespace perfgate {
namespace {

/// The commits 0 to 32, with a step at each of `steps`.
struct Timeline {
  std::map<std::size_t, double> steps;
  double noise = 0;
  std::set<std::size_t> broken{};
  std::uint64_t seed = 1;
  int comparisons = 0;

  Located bisect() {
    Random random(seed);
    const auto compare = [&](std::size_t base, std::size_t later) -> std::optional<Difference> {
      ++comparisons;
      double value = noise * random.normal();
      for (const auto& [commit, size] : steps) {
        value += commit > base && commit <= later ? size : 0;
      }
      return broken.contains(later) ? std::nullopt : std::optional(Difference{value, noise});
    };
    return locate_change(32, *compare(0, 32), compare);
  }
};

TEST(Bisection, AnExactStepTakesFiveHalvingsAndOneConfirmation) {
  for (std::size_t commit = 1; commit <= 32; ++commit) {
    for (const double size : {4096, -4096}) {
      Timeline timeline{{{commit, size}}};
      const Located found = timeline.bisect();
      EXPECT_EQ(std::tuple(found.before, found.after, found.difference, found.is_whole),
                std::tuple(commit - 1, commit, size, true));
      EXPECT_EQ(timeline.comparisons, 7);
    }
  }
}

TEST(Bisection, NoiseOfAQuarterOfTheStepCostsComparisonsAndSeldomTheAnswer) {
  int right = 0;
  int comparisons = 0;
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    Timeline timeline{.steps = {{1 + seed % 32, 0.05}}, .noise = 0.0125, .seed = seed};
    const Located found = timeline.bisect();
    right += found.is_whole && found.after == 1 + seed % 32 ? 1 : 0;
    comparisons += timeline.comparisons;
  }
  EXPECT_GE(right, 380);
  EXPECT_GT(comparisons, 400 * 10);
  EXPECT_LT(comparisons, 400 * 25);
}

TEST(Bisection, StepsOverWhatDoesNotBuildAndKeepsItAmongTheSuspects) {
  const Located beyond = Timeline{.steps = {{20, 1}}, .broken = {16, 17, 24}}.bisect();
  EXPECT_EQ(std::pair(beyond.before, beyond.after), std::pair(19UL, 20UL));
  const Located among = Timeline{.steps = {{17, 1}}, .broken = {16, 17}}.bisect();
  EXPECT_EQ(std::pair(among.before, among.after), std::pair(15UL, 18UL));
}

TEST(Bisection, SeveralStepsAreNotBlamedOnOne) {
  EXPECT_FALSE((Timeline{.steps = {{5, 1}, {25, 1}}}.bisect().is_whole));
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    EXPECT_FALSE((Timeline{
        .steps = {{4, 0.03}, {12, 0.03}, {20, 0.03}, {28, 0.03}}, .noise = 0.01, .seed = seed}
                      .bisect()
                      .is_whole))
        << seed;
  }
}

}  // namespace
}  // namespace perfgate
