#include "store/repeats.h"

#include <nlohmann/json.hpp>

#include "store/baseline_file.h"
#include "support/expect.h"
#include "support/random.h"
#include "support/samples.h"
#include "support/temp_folder.h"

namespace perfgate {
namespace {

using Json = nlohmann::ordered_json;

Json unfolded(const std::string& text) { return unfold_repeats(JsonNode::parse(text, "file")); }

TEST(Repeats, ALoopOverOperatorsIsAFewLinesAndReadsBackWhole) {
  const auto lines_with = [](std::int64_t rounds) {
    Baseline baseline = sample_baseline();
    Trace& trace = baseline.trace;
    for (std::int64_t round = 0; round < rounds; ++round) {
      const std::int64_t row = trace.storages++;
      trace.steps.push_back({std::ssize(trace.calls), {{0, 64 * round}}, {{row}}, {row}});
      trace.calls.push_back(
          {"aten::select.int", {{"tensor", "0"}, {"int", std::to_string(round)}}, {0}});
    }
    baseline.trace_hash = hash_trace(trace);
    const TempFolder folder;
    write_baseline(folder.path() / "case.json", baseline);
    EXPECT_TRUE(read_baseline(folder.path() / "case.json").trace == trace);
    return std::ranges::count(text_of(folder.path() / "case.json"), '\n');
  };
  EXPECT_LT(lines_with(3000), lines_with(0) + 12);
}

TEST(Repeats, AnyListComesBackAsItWas) {
  Random random(1);
  const auto below = [&](int end) { return static_cast<int>(random.uniform() * end); };
  int folds = 0;
  for (int trial = 0; trial < 200; ++trial) {
    Json list = Json::array();
    for (int stretch = below(4); stretch > 0; --stretch) {
      const int step = below(7) - 3;
      const int length = 1 + below(3);
      for (int item = 0, items = below(60); item < items; ++item) {
        const int number = 20 + step * (item / length) + (below(50) == 0 ? 1 : 0);
        const std::array<Json, 3> kinds{fmt::format("{0} 00{0}\1", number), number,
                                        Json{{"low", number / 8.0}, {"size", 1e15 + number}}};
        list.push_back(kinds.at(item % length));
      }
    }
    const Json folded = fold_repeats(list);
    folds += folded.size() < list.size() ? 1 : 0;
    ASSERT_EQ(unfolded(folded.dump()), list);
  }
  EXPECT_GT(folds, 20);
}

TEST(Repeats, OneThatIsWrongOrTooLargeIsRefusedByItsPlace) {
  EXPECT_EQ(unfolded(R"([7, {"repeat": 3, "first": ["a 9"], "second": ["a 6"]}])").dump(),
            R"([7,"a 9","a 6","a 3"])");
  EXPECT_ERROR(unfolded(R"([7, {"repeat": 3, "first": ["a 1"], "second": ["b 2"]}])"), "$[1]",
               "differ only in their whole numbers");
  EXPECT_ERROR(unfolded(R"([{"repeat": 3, "first": [], "second": []}])"), "must have items");
  EXPECT_ERROR(unfolded(R"([{"repeat": 0, "first": [1], "second": [1]}])"), "$[0].repeat");
  EXPECT_ERROR(unfolded(R"([{"repeat": 1e15, "first": [1], "second": [2]}])"), "the limit");
}

}  // namespace
}  // namespace perfgate
