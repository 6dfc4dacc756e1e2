#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdlib>
#include <set>
#include <sstream>

#include "io/json_reader.h"
#include "io/text.h"
#include "support/expect.h"
#include "support/temp_folder.h"

namespace layer_bench {
namespace {

namespace fs = std::filesystem;
using perfgate::JsonNode;
using perfgate::mentions;
using perfgate::shell_quote;
using perfgate::text_of;
using Names = std::set<std::string>;

constexpr const char* kConfig = R"({
  "linear": {"input_shape": [], "in_features": 64, "out_features": 32},
  "instancenorm": {"input_shape": [4], "num_features": 2, "affine": true,
                   "track_running_stats": true},
  "embedding": {"input_shape": [], "num_embeddings": 2000000000, "embedding_dim": 2000000000},
  "rnn_base": {"seq_len": 3, "input_size": 2, "hidden_size": 5, "nonlinearity": "relu"}
})";

class LayerBench : public testing::Test {
 protected:
  void SetUp() override { folder_.write("config.json", kConfig); }

  /// Runs it in the scratch folder, and keeps what it printed in `output_`.
  int run_bare(const std::string& arguments) {
    const std::string command =
        fmt::format("cd {} && {} {} >output 2>&1", shell_quote(folder_.path().string()),
                    shell_quote(LAYER_BENCH), arguments);
    // NOLINTNEXTLINE(bugprone-command-processor): the tests' own words.
    const int status = std::system(command.c_str());
    output_ = text_of(folder_.path() / "output");
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  int run(const std::string& arguments) {
    return run_bare("-c config.json --device cpu --num_runs 2 --num_repeats 1 " + arguments);
  }

  [[nodiscard]] fs::path root() const { return folder_.path() / "results/raw"; }

  [[nodiscard]] Names files() const {
    Names names;
    std::error_code absent;
    for (const auto& entry : fs::directory_iterator(root(), absent)) {
      names.insert(entry.path().filename());
    }
    return names;
  }

  static std::string name_of(const std::string& layer, int batch) {
    return fmt::format("{}_bs_{}_runs_2_repeats_1_seed_None.json", layer, batch);
  }

  /// Replaces the first `from` in a result file.
  void edit(const std::string& name, const std::string& from, const std::string& to) {
    std::string text = text_of(root() / name);
    folder_.write("results/raw/" + name, text.replace(text.find(from), from.size(), to));
  }

  perfgate::TempFolder folder_;
  std::string output_;
};

TEST_F(LayerBench, ARunThatOutlastsTheTimeoutFails) {
  EXPECT_EQ(run_bare("-c config.json --device cpu --layers linear --batch_sizes 4 --num_repeats "
                     "2000000000 --timeout 0.2"),
            1);
  EXPECT_TRUE(
      mentions(output_, {"linear, batch 4: failed", "no answer within 0.2 s", "--timeout"}));
}

TEST_F(LayerBench, WritesOpacusFieldsWithMemoryByComponent) {
  ASSERT_EQ(run("--layers linear dplstm --grad_sample_modes baseline hooks --batch_sizes 8 -v"), 0)
      << output_;
  EXPECT_EQ(files(), (Names{name_of("linear", 8), name_of("gsm_linear", 8), name_of("dplstm", 8),
                            name_of("gsm_dplstm", 8)}));
  EXPECT_TRUE(mentions(output_, {"[2/4] gsm_linear, batch 8", "  run 2: ", "4 measured"}));
  EXPECT_EQ(output_.find_first_of("\r\033"), std::string::npos);

  const auto file = JsonNode::read_file(root() / name_of("gsm_linear", 8));
  EXPECT_EQ(file.at("schema_version").as_int(), 1);
  EXPECT_EQ(file.at("layer").as_string(), "gsm_linear");
  EXPECT_EQ(file.at("batch_size").as_int(), 8);
  EXPECT_EQ(file.at("num_runs").as_int(), 2);
  EXPECT_EQ(file.at("num_repeats").as_int(), 1);
  EXPECT_TRUE(file.at("random_seed").is_null());
  EXPECT_FALSE(file.at("forward_only").as_bool());
  EXPECT_EQ(file.at("config").at("in_features").as_int(), 64);
  EXPECT_TRUE(file.at("config").at("input_shape").items().empty());
  EXPECT_EQ(file.at("environment").at("device").as_string(), "cpu");
  const auto runs = file.at("results").items();
  ASSERT_EQ(runs.size(), 2);
  EXPECT_GT(runs[1].at("runtime").as_double(), 0);

  constexpr std::int64_t kLayerBytes = 4 * (64 * 32 + 32);
  const auto memory = runs[1].at("memory_stats");
  EXPECT_EQ(memory.at("input_tensor").as_int(), 4 * 8 * 64);
  EXPECT_EQ(memory.at("labels").as_int(), 4 * 8 * 32);
  EXPECT_EQ(memory.at("layer").as_int(), kLayerBytes);
  // The weights, their gradient, and one more for each sample.
  EXPECT_GT(memory.at("max_memory").as_int(), 10 * kLayerBytes);
  EXPECT_LT(memory.at("max_memory").as_int(), 12 * kLayerBytes);

  const auto lstm = JsonNode::read_file(root() / name_of("dplstm", 8));
  EXPECT_EQ(lstm.at("config").at("nonlinearity").as_string(), "relu");
  EXPECT_EQ(lstm.at("results").items()[0].at("memory_stats").at("c_0").as_int(), 4 * 8 * 5);
}

TEST_F(LayerBench, NamesAFileForItsSeedModeAndSuffix) {
  ASSERT_EQ(run("--layers gsm_linear --batch_sizes 016 16 --forward_only --random_seed 7 "
                "--suffix 'a b' --threads 2"),
            0)
      << output_;
  const std::string name = "gsm_linear_bs_16_runs_2_repeats_1_seed_7_forward_only_a b.json";
  ASSERT_EQ(files(), Names{name});
  const auto file = JsonNode::read_file(root() / name);
  EXPECT_EQ(file.at("random_seed").as_int(), 7);
  EXPECT_EQ(file.at("settings").at("threads").as_string(), "2");
  // With gradients, it would hold the layer 18 times.
  const auto memory = file.at("results").items()[0].at("memory_stats");
  EXPECT_LT(memory.at("max_memory").as_int(), 3 * memory.at("layer").as_int());
}

TEST_F(LayerBench, DefaultsToOpacusShapesAndCounts) {
  ASSERT_EQ(run_bare("--layers layernorm --forward_only"), 0) << output_;
  Names expected;
  for (const int batch : {16, 32, 64, 128, 256, 512}) {
    expected.insert(
        fmt::format("layernorm_bs_{}_runs_100_repeats_20_seed_None_forward_only.json", batch));
  }
  EXPECT_EQ(files(), expected);
}

TEST_F(LayerBench, ContRunsOnlyWhatHasNoCompleteResult) {
  const std::string arguments = "--layers linear --batch_sizes 1 2 3 4 5 6 7";
  ASSERT_EQ(run(arguments), 0) << output_;
  edit(name_of("linear", 1), "{\n", "\xEF\xBB\xBF{\r\n");
  edit(name_of("linear", 2), "\"in_features\": 64,", "");
  edit(name_of("linear", 2), "\"out_features\": 32", R"("out_features": 32, "in_features": 64)");
  const std::string kept = text_of(root() / name_of("linear", 1));
  fs::resize_file(root() / name_of("linear", 3), 200);
  fs::remove(root() / name_of("linear", 4));
  edit(name_of("linear", 5), "\"runtime\"", "\"time\"");
  edit(name_of("linear", 6), "\"in_features\": 64", "\"in_features\": 65");
  edit(name_of("linear", 7), "\"results\": [", R"("results": [], "old": [)");

  ASSERT_EQ(run(arguments + " --cont"), 0) << output_;
  EXPECT_TRUE(mentions(output_, {"5 measured, 2 already done"}));
  EXPECT_EQ(text_of(root() / name_of("linear", 1)), kept);
  ASSERT_EQ(run(arguments + " --cont"), 0) << output_;
  EXPECT_TRUE(mentions(output_, {"0 measured, 7 already done"}));
}

TEST_F(LayerBench, ResultsThatWereMadeInAnotherWayAreKept) {
  const std::string arguments = "--layers linear --batch_sizes 2 --threads ";
  const std::string name = name_of("linear", 2);
  const std::string aside = "linear_bs_2_runs_2_repeats_1_seed_None.1.json";
  ASSERT_EQ(run(arguments + "1"), 0) << output_;
  const std::string first = text_of(root() / name);
  ASSERT_EQ(run(arguments + "2"), 0) << output_;
  EXPECT_TRUE(mentions(output_, {"is kept as", aside}));
  ASSERT_EQ(run(arguments + "2"), 0) << output_;
  ASSERT_EQ(files(), (Names{name, aside}));
  EXPECT_EQ(text_of(root() / aside), first);
  EXPECT_EQ(JsonNode::read_file(root() / name).at("threads").as_int(), 2);

  edit(name, R"("torch": ")", R"("torch": "0.)");
  ASSERT_EQ(run(arguments + "2"), 0) << output_;
  EXPECT_EQ(files().size(), 3);
}

TEST_F(LayerBench, AResultsNameThatHoldsSomethingElseStopsItBeforeAnythingRuns) {
  for (const char* text : {kConfig, R"({"schema_version": 2, "num_repeats": 1})", "[]"}) {
    const auto path = folder_.write("results/raw/" + name_of("linear", 3), text);
    EXPECT_EQ(run("--layers linear --batch_sizes 2 3 --cont"), 2);
    EXPECT_TRUE(mentions(output_, {name_of("linear", 3), "would be lost"}));
    EXPECT_EQ(files().size(), 1);
    EXPECT_EQ(text_of(path), text);
  }
}

TEST_F(LayerBench, GoesOnAfterASkipOrAFailure) {
  EXPECT_EQ(run("--layers embedding linear --batch_sizes 2 --no_save"), 0) << output_;
  EXPECT_TRUE(mentions(output_, {"embedding, batch 2: skipped: needs about", "is available",
                                 "1 measured, 0 already done, 1 skipped, 0 failed"}));
  EXPECT_FALSE(fs::exists(root()));

  EXPECT_EQ(run("--layers gsm_instancenorm linear --batch_sizes 2"), 1) << output_;
  EXPECT_TRUE(mentions(output_, {"gsm_instancenorm, batch 2: failed: ", "running", "1 failed"}));
  EXPECT_EQ(files(), Names{name_of("linear", 2)});
}

TEST_F(LayerBench, RefusesBadInputBeforeAnythingRuns) {
  folder_.write("key.json", R"({"linear": {"input_shape": [], "in_feature": 1}})");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"--layers linear dense", "gsm_dplstm"},
      {"--layers linear conv -c config.json", "missing the section \"conv\""},
      {"--layers linear -c key.json", "out_features"},
      {"-c absent.json", "absent.json"},
      {"--batch_sizes 4 0", "from 1 to"},
      {"--num_runs 1.5", "an integer"},
      {"--grad_sample_modes ew", "hooks"},
      {"--timer cuda-event --device cpu", "needs a GPU"},
      {"--device tpu", "cuda:N"},
      {"--suffix /../../x", "slash"},
      {"--root config.json/raw", "config.json/raw"},
  };
  for (const auto& [arguments, message] : cases) {
    EXPECT_EQ(run_bare(arguments), 2) << arguments;
    EXPECT_TRUE(mentions(output_, {"layer_bench: error: ", message}));
    EXPECT_FALSE(fs::exists(root())) << arguments;
  }
}

}  // namespace
}  // namespace layer_bench
