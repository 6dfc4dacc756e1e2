#include <torch/serialize.h>

#include <cmath>
#include <sstream>

#include "loop.h"

namespace dpnn::test {
namespace {

class DpnnEngine : public OnDevice {
 protected:
  static Linear unbiased(std::int64_t in, std::int64_t out) {
    return on_device(Linear(LinearOptions(in, out).bias(false)));
  }

  /// A sample's gradient is the sum of its inputs, in every row of the weight.
  static auto sum_of(Linear layer) {
    return [layer](const Tensor& x) mutable { return layer(x).flatten(1).sum(1); };
  }

  static std::string checkpoint(const std::vector<double>& values) {
    torch::serialize::OutputArchive archive;
    archive.write("dpnn_privacy_engine", at::tensor(values, at::kDouble), /*is_buffer=*/true);
    std::stringstream file;
    archive.save_to(file);
    return file.str();
  }

  void step(PrivacyEngine& engine, std::int64_t samples) {
    engine.backward(sum_of(layer), randn({samples, 3}));
  }

  void SetUp() override {
    OnDevice::SetUp();
    if (!IsSkipped()) {
      layer = unbiased(3, 1);
    }
  }

  Linear layer{nullptr};
};

TEST_P(DpnnEngine, ClipsLongGradientsAndDividesByTheExpectedSize) {
  const Tensor x =
      torch::tensor({{3.F, 4.F, 0.F}, {0.3F, 0.F, 0.F}, {0.F, 0.F, 0.F}}).to(GetParam());
  PrivacyEngine engine({layer->weight, layer->weight}, PrivacyEngineOptions(1, 0, 10));
  layer->weight.register_hook([](const Tensor& grad) { return grad * 2; });
  for (int again = 0; again < 2; ++again) {
    EXPECT_TRUE(close(engine.backward(sum_of(layer), x), sum_of(layer)(x)));
    EXPECT_TRUE(close(layer->weight.grad(), torch::tensor({{0.09, 0.08, 0.0}}), 1e-6));
  }
}

TEST_P(DpnnEngine, NoiseFollowsNeitherTheSeedNorTheBatchAndReachesUnusedLayers) {
  const Linear unused = unbiased(300, 300);
  const auto noise_of = [&](std::int64_t samples) {
    at::manual_seed(1);
    PrivacyEngine engine({layer->weight, unused->weight},
                         PrivacyEngineOptions(2, 3, 12).max_physical_batch(2));
    step(engine, samples);
    EXPECT_NEAR(unused->weight.grad().std().item<double>(), 0.5, 0.01);
    return unused->weight.grad();
  };
  EXPECT_GT(distance(noise_of(0), noise_of(0)), 200);
  noise_of(7);
}

TEST_P(DpnnEngine, ASampleThatIsNotFiniteCountsAsZero) {
  auto table = on_device(Embedding(5, 24));
  auto wide = on_device(Linear(24, 24));
  auto narrow = on_device(Linear(24, 1));
  const Tensors parameters{table->weight, wide->weight, wide->bias, narrow->weight, narrow->bias};
  const auto losses = [&](const Tensor& x) {
    return narrow(wide(table(x.select(2, 0).gt(0).to(at::kLong)) * x)).square().sum({1, 2});
  };
  const Tensor x = randn({6, 5, 24});
  const Tensor expected = clipped_sum(parameters, losses, x.slice(0, 2), 0.5);
  x[0][1][2] = NAN;
  x[1][4][0] = INFINITY;
  EXPECT_LT(distance(clipped_sum(parameters, losses, x, 0.5), expected), 1e-5);
}

TEST_P(DpnnEngine, AHugeOrLopsidedGradientIsClippedLikeAnyOther) {
  const Linear wide = unbiased(16, 16);
  for (const std::int64_t positions : {1, 3, 40}) {
    for (const auto& [input, output] : {std::pair(1e30, 1.0), {1e-25, 1e30}, {1e18, 1e-24}}) {
      const auto losses = [&, scale = output](const Tensor& x) { return sum_of(wide)(x) * scale; };
      const Tensor sum =
          clipped_sum({wide->weight}, losses, randn({1, positions, 16}) * input, 1e-7);
      EXPECT_NEAR(sum.norm().item<double>() / 1e-7, 1, 1e-5) << positions << " " << input;
    }
  }
}

TEST_P(DpnnEngine, TheBoundHoldsWhereTwoUsesNearlyCancel) {
  Linear wide = unbiased(64, 64);
  const Tensor direction = randn({64});
  for (const double size : {1.0, 1e2, 1e4, 1e6}) {
    const Tensor shared = randn({64}) * size;
    const auto losses = [&](const Tensor& x) {
      return (wide(shared + x) - wide(shared - x)).mv(direction);
    };
    const Tensor x = randn({5, 64});
    const Tensor all = clipped_sum({wide->weight}, losses, x, 1);
    EXPECT_NEAR(distance(all, clipped_sum({wide->weight}, losses, x.slice(0, 1), 1)), 1, 1e-4)
        << size;
    EXPECT_LE(clipped_sum({wide->weight}, losses, x.slice(0, 0, 1), 1).norm().item<double>(),
              1 + 1e-6);
  }
}

TEST_P(DpnnEngine, TheBoundHoldsForSixteenMillionValues) {
  const Linear large = unbiased(4096, 4096);
  const Tensor x = randn({1, 4096});
  const auto as_rows = [&](const Tensor& in) {
    return (per_sample(large->weight, 1) * in).sum({1, 2});
  };
  EXPECT_NEAR(clipped_sum({large->weight}, as_rows, x, 1).norm().item<double>(), 1 - 1e-6, 2e-6);
  EXPECT_NEAR(clipped_sum({large->weight}, sum_of(large), x, 1).norm().item<double>(), 1 - 1e-6,
              2e-6);
}

TEST_P(DpnnEngine, ABagTiedToALinearLayerIsExact) {
  auto bags = on_device(EmbeddingBag(EmbeddingBagOptions(30, 16).sparse(true)));
  Linear head = unbiased(16, 30);
  head->weight = bags->weight;
  const auto losses = [&](const Tensor& ids) { return head(bags(ids)).sin().sum(1); };
  const Tensor ids = torch::randint(8, {5, 6}, at::kLong).to(GetParam());
  const Tensor expected = clip_and_sum(rows_by_loop({bags->weight}, losses, ids), 1);
  EXPECT_LT(distance(clipped_sum({bags->weight}, losses, ids, 1), expected), 1e-5);
}

TEST_P(DpnnEngine, LeavesNoGradientInAFrozenParameterOrAfterAnError) {
  const Linear other = unbiased(3, 1);
  PrivacyEngine engine({layer->weight, other->weight}, PrivacyEngineOptions(1, 1, 4));
  sum_of(other)(randn({2, 3})).sum().backward();
  other->weight.requires_grad_(false);
  step(engine, 4);
  EXPECT_FALSE(other->weight.grad().defined());
  EXPECT_TRUE(throws([&] { engine.backward(sum_of(layer), randn({4, 5})); }, "shapes"));
  EXPECT_FALSE(layer->weight.grad().defined());
  EXPECT_EQ(engine.steps(), 1);
}

TEST_P(DpnnEngine, AccountsOnlyForTheBatchesThatItDrew) {
  const auto options = PrivacyEngineOptions(1, 1.2, 5).dataset_size(100);
  PrivacyEngine engine(layer->parameters(), options);
  EXPECT_EQ(engine.epsilon(1e-5), 0);
  for (const Tensor& rows : {engine.sample(), engine.sample(), engine.sample()}) {
    step(engine, rows.size(0));
  }
  EXPECT_EQ(engine.epsilon(1e-5), epsilon(0.05, 1.2, 3, 1e-5));
  step(engine, 5);
  EXPECT_TRUE(throws([&] { (void)engine.epsilon(1e-5); }, "1 of 4 steps"));
}

TEST_P(DpnnEngine, ABatchThatIsPassedOverLeavesNoEpsilon) {
  for (const auto& [least, most] : {std::pair(1, 100), {0, 2}}) {
    PrivacyEngine engine(layer->parameters(), PrivacyEngineOptions(1, 1, 2).dataset_size(100));
    for (int draw = 0; draw < 300; ++draw) {
      if (const std::int64_t size = engine.sample().size(0); size >= least && size <= most) {
        step(engine, size);
      }
    }
    EXPECT_TRUE(throws([&] { (void)engine.epsilon(1e-5); }, "were passed over"));
  }
}

TEST_P(DpnnEngine, LoadingDoesNotForgiveABatchThatFailed) {
  PrivacyEngine engine(layer->parameters(), PrivacyEngineOptions(1, 1, 50).dataset_size(100));
  std::stringstream file;
  torch::save(engine, file);
  const std::int64_t failed = engine.sample().size(0);
  EXPECT_THROW(engine.backward(sum_of(layer), randn({failed, 5})), c10::Error);
  torch::load(engine, file);
  for (int count = 0; count < 20; ++count) {
    step(engine, engine.sample().size(0));
  }
  EXPECT_TRUE(throws([&] { (void)engine.epsilon(1e-5); }, "were passed over"));
}

TEST_P(DpnnEngine, ABatchMayBeFetchedAheadAndDroppedOnResuming) {
  PrivacyEngine engine(layer->parameters(), PrivacyEngineOptions(1, 1, 20).dataset_size(100));
  for (int resumed = 1; resumed <= 100; ++resumed) {
    Tensor next = engine.sample();
    for (int count = 0; count < 2; ++count) {
      step(engine, std::exchange(next, engine.sample()).size(0));
    }
    std::stringstream file;
    torch::save(engine, file);
    torch::load(engine, file);
  }
  EXPECT_EQ(engine.epsilon(1e-5), epsilon(0.2, 1, 200, 1e-5));
}

TEST_P(DpnnEngine, DrawsItsOwnBatchesAndTakesTheSameAgainAfterAnError) {
  const Tensor rows = at::arange(400, at::TensorOptions(at::kFloat).device(GetParam()));
  const Tensor points = randn({400, 3});
  PrivacyEngine engine(layer->parameters(), PrivacyEngineOptions(1, 1, 40));
  // The losses are the rows that were drawn.
  const auto naming = [&](const Tensor& x, const Tensor& row) {
    return 0 * sum_of(layer)(x) + row;
  };
  std::int64_t drawn = 0;
  Tensor previous = rows;
  for (int count = 0; count < 50; ++count) {
    const Tensor batch = engine.sample_and_backward(naming, points, rows);
    EXPECT_FALSE(batch.equal(std::exchange(previous, batch)));
    drawn += batch.size(0);
  }
  EXPECT_NEAR(drawn, 2000, 300);  // Seven standard deviations.
  EXPECT_EQ(engine.epsilon(1e-5), epsilon(0.1, 1, 50, 1e-5));

  std::vector<float> firsts;
  const auto failing = [&](const Tensor& /*x*/, const Tensor& row) -> Tensor {
    if (row.size(0) == 1) {
      firsts.push_back(row.item<float>());
    }
    TORCH_CHECK(false, "out of memory");
  };
  for (int again = 0; again < 8; ++again) {
    EXPECT_TRUE(
        throws([&] { engine.sample_and_backward(failing, points, rows); }, "out of memory"));
  }
  EXPECT_EQ(firsts,
            std::vector(8, engine.sample_and_backward(naming, points, rows)[0].item<float>()));
  EXPECT_EQ(engine.steps(), 51);

  EXPECT_TRUE(
      throws([&] { engine.sample_and_backward(sum_of(layer), randn({39, 3})); }, "not a batch"));
  engine = PrivacyEngine(layer->parameters(), PrivacyEngineOptions(1, 1, 40).dataset_size(500));
  EXPECT_TRUE(
      throws([&] { engine.sample_and_backward(sum_of(layer), points); }, "dataset_size is 500"));
}

TEST_P(DpnnEngine, LoadingNeverLowersWhatWasSpent) {
  const auto make = [&] {
    return PrivacyEngine(layer->parameters(), PrivacyEngineOptions(1, 1, 5));
  };
  const auto train = [&](PrivacyEngine& engine, int steps) {
    for (; steps > 0; --steps) {
      engine.sample_and_backward(sum_of(layer), randn({100, 3}));
    }
    std::stringstream file;
    torch::save(engine, file);
    return file.str();
  };
  const auto load = [](PrivacyEngine& engine, const std::string& saved) {
    torch::load(engine, saved.data(), saved.size());
    return engine.steps();
  };
  PrivacyEngine engine = make();
  const std::string early = train(engine, 2);
  train(engine, 3);
  EXPECT_EQ(load(engine, early), 5);

  PrivacyEngine branch = make();
  load(branch, early);
  EXPECT_EQ(load(engine, train(branch, 4)), 9);
  EXPECT_EQ(engine.epsilon(1e-5), epsilon(0.05, 1, 9, 1e-5));

  const std::string first_version = checkpoint({1, 0, 0, 0.05, 1, 10, 0.05, 2, 1, 0.05, 1, 20});
  EXPECT_EQ(load(engine, first_version), 40);
  EXPECT_EQ(load(engine, first_version), 40);
  load(engine, checkpoint({1, 0, 3}));
  load(engine, early);
  EXPECT_TRUE(throws([&] { (void)engine.epsilon(1e-5); }, "3 batches from sample()"));
}

TEST_P(DpnnEngine, ACheckpointKeepsWhatWasSpent) {
  const auto resumed = [&](const PrivacyEngine& saved, double noise) {
    std::stringstream file;
    torch::save(saved, file);
    PrivacyEngine engine(layer->parameters(), PrivacyEngineOptions(1, noise, 5).dataset_size(100));
    torch::load(engine, file);
    step(engine, engine.sample().size(0));
    return engine;
  };
  PrivacyEngine first(layer->parameters(), PrivacyEngineOptions(1, 1, 5).dataset_size(100));
  step(first, first.sample().size(0));
  EXPECT_EQ(resumed(first, 1).epsilon(1e-5), epsilon(0.05, 1, 2, 1e-5));
  EXPECT_GT(resumed(first, 9).epsilon(1e-5), first.epsilon(1e-5) - 1e-3);
  step(first, 200);
  EXPECT_TRUE(throws([&] { (void)resumed(first, 1).epsilon(1e-5); }, "did not draw"));

  for (const auto& [values, cause] : {std::pair(std::vector{3.0, 0.0, 0.0}, "has version 3"),
                                      {std::vector{1.0, 0.0}, "is cut short"},
                                      {std::vector{1.0, 0.0, 0.0, 7.0, 1.0, 1.0}, "[3] is 7"}}) {
    std::stringstream file(checkpoint(values));
    EXPECT_TRUE(throws([&] { torch::load(first, file); }, cause));
    EXPECT_EQ(first.steps(), 2);
  }
}

TEST_P(DpnnEngine, RefusesOptionsOutOfRange) {
  using Options = PrivacyEngineOptions;
  for (const auto& [options, cause] :
       {std::pair(Options(0, 1, 1), "max_norm is 0"),
        {Options(1, -1, 1), "noise_multiplier is -1"},
        {Options(1, 1, NAN), "expected_batch_size is nan"},
        {Options(1, 1, 9).dataset_size(8), "dataset_size is 8"},
        {Options(1, 1, 9).max_physical_batch(0), "max_physical_batch is 0"}}) {
    EXPECT_TRUE(throws(
        [&, given = options] { const PrivacyEngine engine(layer->parameters(), given); }, cause));
  }
}

INSTANTIATE_TEST_SUITE_P(, DpnnEngine, testing::ValuesIn(kDevices), device_name);

}  // namespace
}  // namespace dpnn::test
