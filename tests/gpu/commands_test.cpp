// The programs that time without gating, on matrix products whose time the mock fixes.

#include "io/files.h"
#include "io/json_reader.h"
#include "on_mock.h"
#include "store/inputs.h"

namespace perfgate::e2e {
namespace {

double product_ns(double m, double n, double k) { return 2000 + 2 * m * n * k / 50'000; }
/// What a launch and its marks may add.
constexpr double kHostNs = 6000;

class MockCommands : public OnMock {
 protected:
  /// Of the first case in a program's output.
  [[nodiscard]] double reported(const std::string& file, const char* metric_name) const {
    const Results results = read_input(box.folder() / file).results;
    return results.cases.at(0).find(metric_name)->current;
  }
};

TEST_F(MockCommands, OpsTimesAnOperatorsKernelInEveryMode) {
  write_file_atomically(box.folder() / "mm.json", R"({"torch.mm": {"config": [{"input": [{"args": [
      {"type": "tensor", "shape": [2048, 4096]}, {"type": "tensor", "shape": [4096, 1024]}]}]}]}})");
  for (const std::string mode : {"discrete", "continuous", "continuous_events"}) {
    ASSERT_TRUE(box.cli({"ops", "-c", "mm.json", "--device", "cuda", "--exec-mode", mode,
                         "--cuda-l2-cache", "off", "-o", mode})
                    .exited(0));
    EXPECT_NEAR(reported(mode + ".json", metric::kTime), product_ns(2048, 4096, 1024), kHostNs)
        << mode;
  }
}

TEST_F(MockCommands, OpsRunsTheWholeCatalogueForwardAndBackward) {
  const Outcome outcome =
      box.cli({"ops", "--catalogue", "--size", "small", "-b", "--device", "cuda", "-o", "all"});
  EXPECT_TRUE(outcome.exited(0));
  EXPECT_TRUE(outcome.says(", 1 skipped, 0 failed"));  // aten::_add_relu is for CPUs alone.
}

TEST_F(MockCommands, ReplayTimesTheKernelsOfACasesTrace) {
  box.perfgate("check", "Tensors.Product", {"--trace-dir", "traces"});
  ASSERT_TRUE(box.cli({"replay", box.folder() / "traces/Tensors.Product.json", "--strict",
                       "--device", "cuda", "--json", "replay.json"})
                  .exited(0));
  const JsonNode product = JsonNode::read_file(box.folder() / "replay.json").at("times").items()[0];
  EXPECT_EQ(product.at("operator").as_string(), "aten::mm");
  EXPECT_NEAR(product.at("total_ns").as_double(), product_ns(256, 256, 256) + 5000, 1000);
}

TEST_F(MockCommands, LayerBenchRunsEveryLayerAndTimesALinearOneByEitherClock) {
  const Words common{LAYER_BENCH, "--device", "cuda", "--num_runs", "2", "--num_repeats", "2"};
  const auto run = [&](const Words& more) {
    Words command = common;
    command.insert(command.end(), more.begin(), more.end());
    return box.run(command);
  };
  EXPECT_TRUE(run({"--batch_sizes", "16", "--no_save"}).says(" 0 skipped, 0 failed"));
  for (const std::string timer : {"host", "cuda-event"}) {
    ASSERT_TRUE(run({"--layers", "linear", "--batch_sizes", "65536", "--forward_only", "--timer",
                     timer, "--root", timer})
                    .exited(0));
    EXPECT_NEAR(reported(timer + "/" + list_folder(box.folder() / timer).at(0), metric::kTime),
                product_ns(65536, 512, 512), kHostNs)
        << timer;
  }
}

}  // namespace
}  // namespace perfgate::e2e
