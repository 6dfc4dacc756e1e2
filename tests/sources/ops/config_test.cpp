#include "sources/ops/config/config.h"

#include <set>

#include "configs.h"
#include "measure/host_memory.h"
#include "sources/ops/config/catalogue.h"
#include "sources/ops/config/describe.h"
#include "sources/ops/program/nsight.h"
#include "support/expect.h"

namespace perfgate::ops {
namespace {

using Lines = std::vector<std::string>;

constexpr const char* kRanged = ",'input_iterator':'RangeConfigIterator'";

std::vector<Case> read(const std::string& text, const Vocabulary& vocabulary = {}) {
  return read_cases(JsonNode::parse(text, "test.json"), vocabulary);
}

std::vector<Case> sweep(const std::string& inputs) {
  return read(config(entry("op", inputs, "", kRanged)));
}

Lines lines(const std::vector<Case>& cases) {
  Lines found;
  for (const Case& one : cases) {
    found.push_back(one.run_id() + " " + summarise(one));
  }
  return found;
}

std::string range(const std::string& bounds) {
  return "{'type':'int','value':" + bounds + ",'__range__':['value']}";
}

TEST(OpsConfig, EveryBuildIsCrossedWithEveryInput) {
  EXPECT_EQ(
      lines(read(config(entry("op", args("1") + "," + args("2"), args("8") + "," + args("9"))))),
      (Lines{"op|0|0|0 (8) 1", "op|0|0|1 (8) 2", "op|0|1|0 (9) 1", "op|0|1|1 (9) 2"}));
}

TEST(OpsConfig, RangesAreInclusiveAndTheLastVariesFastest) {
  const std::string input = "{'kwargs':{'z':" + range("[1,2]") + ",'a':" + range("[5,8,3]") +
                            "},'args':[" + range("[7,7]") + "]}";
  EXPECT_EQ(lines(sweep(args("0") + "," + input)),
            (Lines{"op|0|0|0_0 0", "op|0|0|1_0 7, a=5, z=1", "op|0|0|1_1 7, a=8, z=1",
                   "op|0|0|1_2 7, a=5, z=2", "op|0|0|1_3 7, a=8, z=2"}));
}

TEST(OpsConfig, ATensorsAttributesVaryInFileOrder) {
  EXPECT_EQ(lines(sweep(args(tensor(
                "[1,2],3", ",'dtype':['int','torch.float64'],'__range__':['dtype','shape']")))),
            (Lines{"op|0|0|0_0 int[1,3]", "op|0|0|0_1 double[1,3]", "op|0|0|0_2 int[2,3]",
                   "op|0|0|0_3 double[2,3]"}));
}

TEST(OpsConfig, CopiesFollowExpansionFromLeftToRight) {
  EXPECT_EQ(lines(sweep(args(tensor("2,[3,4]", ",'__range__':['shape']") + "," +
                             tensor("-1,5", ",'__copy__':[{'shape':[0,[0,1]]}]") + "," +
                             tensor("-1", ",'__copy__':[{'shape':[0,[1,0]]}]")))),
            (Lines{"op|0|0|0_0 float[2,3], float[3,5], float[3]",
                   "op|0|0|0_1 float[2,4], float[4,5], float[4]"}));
}

TEST(OpsConfig, ListsHoldAlternativesAndMarkedListsExpand) {
  EXPECT_EQ(lines(sweep(args("{'type':'int','value':[4,9],'__list__':['value']},"
                             "{'type':'genericlist','__range__':['value'],'value':["
                             "{'type':'bool','value':[true,false],'__range__':['value']}]}"))),
            (Lines{"op|0|0|0_0 4, [true]", "op|0|0|0_1 4, [false]", "op|0|0|0_2 9, [true]",
                   "op|0|0|0_3 9, [false]"}));
}

TEST(OpsConfig, WhatIsWrittenOutReadsBackAlike) {
  const auto first = read(config(entry(
      "op", args(tensor("2,3", ",'strides':[1,2],'device':'cpu','requires_grad':false") + "," +
                     tensor("2", ",'dtype':'long','value':[0,5]") + "," +
                     "{'type':'int','value':2.5},{'type':'float','value':'-inf'},{'type':'none'},"
                     "{'type':'tuple','value':[1,'a\\n']},{'type':'device','value':'cpu'}",
                 "'n':{'type':'long','value_range':[1,9]}"))));
  EXPECT_EQ(summarise(first[0]),
            R"(float[2,3], long[2], 2.5, "-inf", null, [1,"a\n"], "cpu", n=random[1,9])");
  const auto second = read(config(entry("op", to_json(first[0].input->spec))));
  EXPECT_EQ(content_name(second[0]), content_name(first[0]));
}

TEST(OpsConfig, FaultsNameTheirPlace) {
  const std::string place = "test.json: at $.op.config[0].input[0].args[0]";
  EXPECT_ERROR(sweep(args(range("[5,1]"))), place, "is empty");
  EXPECT_ERROR(sweep(args(range("[1,5,0]"))), place, "value[2]", "a step of 1 or more");
  EXPECT_ERROR(sweep(args(range("3"))), place, "[lo, hi]");
  EXPECT_ERROR(sweep(args(tensor("2", ",'__range__':['shap']"))), place, "__range__[0]", "shape");
  EXPECT_ERROR(sweep(args(tensor("-1", ",'__copy__':[{'shape':[0,[3,0]]}]"))), place,
               "outside args");
  EXPECT_ERROR(sweep(args(tensor("-1"))), place, "negative");
  EXPECT_ERROR(sweep(args(tensor("2", ",'dtype':'flot'"))), place, "bfloat16");
  EXPECT_ERROR(sweep(args(tensor("2", ",'strides':[1,1]"))), place, "strides");
  EXPECT_ERROR(sweep(args(tensor("2", ",'dtype':'uint8','value_range':[0,256]"))), place, "255");
  EXPECT_ERROR(sweep(args(tensor("2", ",'value':[1,2,3]"))), place, "3 elements");
  EXPECT_ERROR(sweep(args("{'type':'tensr'}")), place, "genericlist");
  EXPECT_ERROR(sweep(args("{'type':'output','value':0}")), "sequence");
  EXPECT_ERROR(read(config(entry("op", args(range("[1,2]"))))), place, "RangeConfigIterator");
  EXPECT_ERROR(read(config(entry("op", "{}", "", ",'input_iterator':'X'"))), "$.op.input_iterator");
  EXPECT_ERROR(read(config(entry("op", ""))), "at least one input");
  EXPECT_ERROR(read("{}"), "no case");
  EXPECT_ERROR(read(json("{'schema_version':2}")), "$.schema_version");
}

TEST(OpsConfig, ASweepPastTheLimitIsRefusedWithoutBeingExpanded) {
  const std::string widest = range("[-9223372036854775808,9223372036854775807]");
  EXPECT_ERROR(sweep(args(widest + "," + widest)), "limit of 100000");
  EXPECT_ERROR(sweep(args(range("[1,100000]")) + "," + args("1")), "100001 cases");
}

TEST(OpsConfig, AnEndlessIteratorIsStoppedAtTheLimit) {
  Vocabulary vocabulary;
  vocabulary.iterators["Endless"] = [](const Spec& spec, const auto& emit) {
    while (true) {
      emit(spec);
    }
  };
  EXPECT_ERROR(read(config(entry("op", "{}", "", ",'input_iterator':'Endless'")), vocabulary),
               "limit of 100000");
}

TEST(OpsConfig, ALongArgumentInEveryCaseOfASweepIsRefusedBeforeItIsCopied) {
  const std::string text = "'" + std::string(1 << 20, 'x') + "'";
  EXPECT_ERROR(sweep(args(text + "," + range("[1,50000]"))), "input[0]", "limit of 1 GiB");
}

TEST(OpsConfig, TensorsBeyondTheMemoryAreRefused) {
  const auto cases = sweep(args(tensor("100") + "," + tensor("1000000", ",'strides':[0]")) + "," +
                           args(tensor("4000000000,4000000000,4000000000")));
  check_memory(cases[0], true, 404);
  EXPECT_ERROR(check_memory(cases[0], true, 403), "input[0]", "404 B");
  EXPECT_ERROR(check_memory(cases[1], true, available_memory_bytes()), "input[1]", "available");
}

TEST(OpsConfig, ResumeIsInclusiveAndStopExclusive) {
  const auto cases = sweep(args(range("[1,5]")));
  EXPECT_EQ(select_cases(cases, "op|0|0|0_1", "op|0|0|0_3"), (std::vector<std::size_t>{1, 2}));
  EXPECT_ERROR(select_cases(cases, "op|0|0|9", ""), "resume id", "op|0|0|0_0");
  EXPECT_ERROR(select_cases(cases, "", "op|0|0|9"), "stop id");
  EXPECT_ERROR(select_cases(cases, "op|0|0|0_3", "op|0|0|0_1"), "no case");
}

TEST(OpsConfig, NamesFollowContentAlone) {
  const auto name = [](const std::string& inputs) {
    return content_name(read(config(entry("torch.add", inputs))).back());
  };
  const std::string plain = name(args(tensor("2,3"), "'a':1,'b':2"));
  EXPECT_EQ(plain, "add_2x3_15d9d141aa");  // Stored baselines depend on this.
  EXPECT_EQ(plain, name(args("7") + "," +
                        args("{'name':'x','dtype':'float32','shape':[2,3.0],'type':'tensor',"
                             "'requires_grad':true}",
                             "'b':{'type':'long','value':2},'a':1")));
  EXPECT_NE(plain, name(args(tensor("2,3"), "'a':1,'b':3")));
  EXPECT_NE(plain, name(args(tensor("2,3", ",'strides':[1,2]"), "'a':1,'b':2")));
}

TEST(OpsCatalogue, EveryRowHasFourDifferentInputs) {
  const auto rows = catalogue_rows({});
  std::set<std::string> operators;
  for (const CatalogueRow& row : rows) {
    if (row.name.find('+') == std::string::npos) {
      EXPECT_TRUE(operators.insert(row.name).second) << row.name;
    }
  }
  EXPECT_GE(operators.size(), 150U);
  std::set<std::string> names;
  for (const Case& one : read(catalogue_config({{}, {"all"}, "", {}}))) {
    names.insert(content_name(one));
  }
  EXPECT_EQ(names.size(), 4 * rows.size());
}

TEST(OpsCatalogue, AShapeAndADtypeReachEveryTensorThatDependsOnThem) {
  EXPECT_EQ(lines(read(catalogue_config({{"mm", "nll_loss"}, {"small"}, "float64", {}}))),
            (Lines{"aten::mm|0|0|0 double[8,12], double[12,10]",
                   "aten::nll_loss|0|0|0 double[4,10], long[4]"}));
  EXPECT_EQ(lines(read(catalogue_config({{"dense"}, {}, "", {2, 3, 5}}))),
            Lines{"aten::linear|0|0|0 float[2,3], float[5,3], float[5]"});
  EXPECT_ERROR(catalogue_config({{"mm"}, {}, "", {2, 3}}), "M,K,N");
  EXPECT_ERROR(catalogue_config({{"sofmax"}, {}, "", {}}), "softmax", "pooling");
  EXPECT_ERROR(catalogue_config({{}, {"huge"}, "", {}}), "skewed");
  EXPECT_ERROR(catalogue_config({{}, {}, "real", {}}), "bfloat16");
}

TEST(OpsTools, ArgumentsSplitAtWhiteSpaceOutsideQuotes) {
  EXPECT_EQ(split_words("\xEF\xBB\xBF--set full\r\n -k=\"a 'b\" '' $(x);\r\n", "f"),
            (Lines{"--set", "full", "-k=a 'b", "", "$(x);"}));
  EXPECT_ERROR(split_words("'open", "args.txt"), "args.txt", "never closed");
}

}  // namespace
}  // namespace perfgate::ops
