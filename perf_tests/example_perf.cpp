#include <perfgate/perfgate.h>

TEST(Linear, TrainStep) {
  torch::nn::Linear layer(512, 512);
  layer->to(perfgate::device());
  auto input = torch::randn({64, 512}, perfgate::device());

  EXPECT_NO_REGRESSION([&] {
    layer(input).sum().backward();
    layer->zero_grad();
  });
}
