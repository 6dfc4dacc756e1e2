#include <dpnn/accounting.h>

#include <cmath>
#include <fstream>
#include <numbers>

#include "on_device.h"
#include "privacy/composition.h"

namespace dpnn::test {
namespace {

/// δ(ε) of one Gaussian step, in closed form.
double gaussian_delta(double rate, double noise, double spent) {
  const auto above = [](double value) { return std::erfc(value / std::numbers::sqrt2) / 2; };
  const double inner = std::log1p(std::expm1(spent) / rate);
  return rate * (above(inner * noise - 0.5 / noise) -
                 std::exp(inner) * above(inner * noise + 0.5 / noise));
}

TEST(DpnnAccounting, AgreesWithDpAccounting) {
  EXPECT_NEAR(epsilon(0.04, 1.5, 2249, 1e-5), 6.767, 0.003);
  EXPECT_NEAR(epsilon(0.001, 0.8, 1000, 1e-6), 0.4677, 0.001);
  EXPECT_NEAR(epsilon(0.2, 0.8, 100, 1e-6), 24.323, 0.003);

  std::ifstream file(PEER_EPSILONS);
  file.ignore(1000, '\n');
  int settings = 0;
  privacy::Phase phase;
  for (double delta = 0, expected = 0;
       file >> phase.sample_rate >> phase.noise_multiplier >> phase.steps >> delta >> expected;) {
    EXPECT_NEAR(epsilon(phase.sample_rate, phase.noise_multiplier, phase.steps, delta), expected,
                std::max(0.01 * expected, 0.01))
        << "setting " << settings;
    ++settings;
  }
  EXPECT_EQ(settings, 50);
}

TEST(DpnnAccounting, IsNeverBelowTheClosedFormAndCloseToIt) {
  for (const double delta : {1e-3, 1e-9, 1e-30}) {
    // Without sampling, n steps are one with the noise over the root of n.
    for (const auto& [rate, noise, steps] : std::vector<privacy::Phase>{
             {1, 0.2, 1}, {1, 4, 100}, {1, 300, 100'000}, {0.05, 0.7, 1}, {0.5, 2, 1}}) {
      SCOPED_TRACE(c10::str(rate, " ", noise, " ", steps, " ", delta));
      const double spent = epsilon(rate, noise, steps, delta);
      EXPECT_LE(gaussian_delta(rate, noise / std::sqrt(steps), spent), delta);
      EXPECT_GT(gaussian_delta(rate, noise / std::sqrt(steps), spent * 0.995), delta);
    }
  }
}

TEST(DpnnAccounting, ComposesStepsWithDifferentNoise) {
  const std::vector<privacy::Phase> phases{{1, 4, 16}, {1, 2, 12}};
  EXPECT_NEAR(privacy::composed_epsilon(phases, 1e-6), epsilon(1, 0.5, 1, 1e-6), 0.005);
}

TEST(DpnnAccounting, FindsTheLeastNoiseThatSuffices) {
  for (const double target : {0.2, 30.0}) {
    const double noise = noise_multiplier_for(target, 1e-5, 0.05, 500);
    EXPECT_LE(epsilon(0.05, noise, 500, 1e-5), target);
    EXPECT_GT(epsilon(0.05, noise * 0.995, 500, 1e-5), target);
  }
}

TEST(DpnnAccounting, HandlesTheEndsAndRefusesWhatIsBeyond) {
  EXPECT_EQ(epsilon(0.1, 1, 0, 1e-5), 0);
  EXPECT_EQ(epsilon(0, 1, 10, 1e-5), 0);
  EXPECT_TRUE(std::isinf(epsilon(0.1, 0, 1, 1e-5)));
  EXPECT_LT(epsilon(1e-9, 1, 10, 1e-5), 0.01);
  EXPECT_LT(epsilon(0.01, 1e6, 1000, 1e-5), 0.01);
  EXPECT_GT(epsilon(0.5, 0.01, 10, 1e-5), 10 * 4900);
  EXPECT_TRUE(throws([] { epsilon(1.5, 1, 1, 1e-5); }, "sample_rate is 1.5"));
  EXPECT_TRUE(throws([] { epsilon(0.5, NAN, 1, 1e-5); }, "noise_multiplier is nan"));
  EXPECT_TRUE(throws([] { epsilon(0.5, 1, -1, 1e-5); }, "steps is -1"));
  EXPECT_TRUE(throws([] { epsilon(0.5, 1, 1, 0); }, "delta is 0"));
  EXPECT_TRUE(throws([] { noise_multiplier_for(0, 1e-5, 0.1, 1); }, "epsilon is 0"));
}

}  // namespace
}  // namespace dpnn::test
