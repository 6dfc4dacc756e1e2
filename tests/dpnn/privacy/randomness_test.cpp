// These draws cannot be seeded, so each limit is seven standard errors or more.

#include "privacy/randomness.h"

#include <torch/types.h>

#include <cmath>
#include <numbers>

#include "kernels/gaussian.h"
#include "on_device.h"

namespace dpnn::test {
namespace {

using DpnnNoise = OnDevice;

TEST_P(DpnnNoise, IsNormalUnrelatedAndOnAGridThatNoDataMoves) {
  constexpr std::int64_t kCount = 1'000'001;
  for (const auto type : {at::kFloat, at::kDouble}) {
    const Tensor total = at::full({kCount}, 0.3333, at::dtype(type).device(GetParam()));
    privacy::add_noise(total, 3, 4);
    const Tensor sums = total.to(at::kCPU, at::kDouble) * 4;
    EXPECT_TRUE(sums.mul(512).frac().eq(0).all().item<bool>());

    const Tensor normal = (sums - 0.3333) / 3;
    const Tensor chances = at::special_ndtr(std::get<0>(normal.sort()));
    EXPECT_LT((chances - at::linspace(0, 1, kCount, at::kDouble)).abs().max().item<double>(),
              0.004);
    EXPECT_NEAR(normal.var().item<double>(), 1, 0.01);
    EXPECT_NEAR(normal.abs().gt(3.5).sum().item<double>(), 465, 155);
    for (const std::int64_t lag : {1, 4096, 8192, 500'000}) {
      EXPECT_NEAR((normal * normal.roll(lag)).mean().item<double>(), 0, 0.007) << lag;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, DpnnNoise, testing::ValuesIn(kDevices), device_name);

TEST(DpnnNormals, AreTheTransformOfTheirBits) {
  Dice dice(1);
  constexpr std::size_t kPairs = 5003;
  std::vector<std::uint32_t> words(2 * kPairs);
  std::ranges::generate(words,
                        [&] { return static_cast<std::uint32_t>(dice.between(1 << 24, ~0U)); });
  words[0] = ~0U;
  std::vector<float> values(words.size());
  cpu::standard_normals(words, values, {});
  for (std::size_t pair = 0; pair < kPairs; ++pair) {
    const double radius = std::sqrt(-2 * std::log((words[pair] + 0.5) * 0x1p-32));
    ASSERT_NEAR(std::hypot(values[pair], values[kPairs + pair]) / radius, 1, 1e-6) << pair;
  }
}

TEST(DpnnNormals, HaveNoLargestValue) {
  int zeros = 99;
  std::array<float, 2> values{};
  cpu::standard_normals(std::array{0U, 12345U}, values, [&] { return zeros-- > 0 ? 0 : ~0U; });
  EXPECT_NEAR(std::hypot(values[0], values[1]), std::sqrt(2 * 100 * 8 * std::numbers::ln2), 1e-3);
}

TEST(DpnnPoisson, TakesEachRowOnItsOwn) {
  constexpr int kDraws = 20'000;
  std::array<double, 8> subsets{};
  for (int draw = 0; draw < kDraws; ++draw) {
    const Tensor rows = privacy::poisson_sample(3, 0.25);
    unsigned subset = 0;
    for (const std::int64_t row : std::span(rows.const_data_ptr<std::int64_t>(), rows.numel())) {
      subset += 1U << row;
    }
    subsets.at(subset) += 1.0 / kDraws;
  }
  for (unsigned subset = 0; subset < subsets.size(); ++subset) {
    EXPECT_NEAR(subsets.at(subset), std::pow(3, 3 - std::popcount(subset)) / 64, 0.025) << subset;
  }
  EXPECT_TRUE(privacy::poisson_sample(5, 1).equal(at::arange(5)));
  EXPECT_NEAR(privacy::poisson_sample(1'000'000'000'000, 1e-8).size(0), 10'000, 700);
}

}  // namespace
}  // namespace dpnn::test
