#include "store/store.h"

#include <set>

#include "support/expect.h"
#include "support/samples.h"
#include "support/temp_folder.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

constexpr bool kCommitted = false;
constexpr bool kLocal = true;

Environment here() { return sample_baseline().environment; }

Environment here_but(std::string Environment::* member, const std::string& value) {
  Environment environment = here();
  environment.*member = value;
  return environment;
}

fs::path path_of(const BaselinePtr& baseline) { return baseline ? baseline->path : "none"; }

class StoreTest : public testing::Test {
 protected:
  fs::path save(const Environment& environment, bool local, const std::string& year = "2025",
                const std::string& reason = "") {
    Baseline baseline = sample_baseline();
    baseline.environment = environment;
    baseline.recorded = year + "-01-01T00:00:00Z";
    baseline.reason = reason;
    if (environment.device == "cuda") {
      for (const char* const probe : series::kDeviceProbes) {
        baseline.time.series_ns[probe] = 1000;
        baseline.iterations[probe] = 1;
      }
    }
    return Store(folder.path(), environment).save(baseline, local);
  }

  Baselines find(const Environment& environment = here()) {
    return Store(folder.path(), environment).find(sample_baseline().id);
  }

  TempFolder folder;
};

TEST_F(StoreTest, EachPartOfABaselineBindsOnlyWhereItHolds) {
  save(here(), kCommitted);
  const auto binding = [&](std::string Environment::* changed) {
    const Baselines found = find(here_but(changed, "other"));
    return std::string(found.time ? "time " : "") + (found.memory ? "memory " : "") +
           (found.work ? "counts " : "") + (found.nearest ? "nearest" : "");
  };
  EXPECT_TRUE(find().time);
  EXPECT_EQ(binding(&Environment::cpu), "memory counts nearest");
  EXPECT_EQ(binding(&Environment::build_type), "memory counts nearest");
  EXPECT_EQ(binding(&Environment::allocator), "memory counts nearest");
  EXPECT_EQ(binding(&Environment::kernels), "counts nearest");
  EXPECT_EQ(binding(&Environment::gpu), "counts nearest");
  EXPECT_EQ(binding(&Environment::torch_build), "counts nearest");
  EXPECT_EQ(binding(&Environment::torch), "nearest");
  EXPECT_EQ(binding(&Environment::device), "");
}

TEST_F(StoreTest, TheMockGpuAndARealOneShareNothingAndOnlyTheRealOneCommits) {
  Environment real = here_but(&Environment::device, "cuda");
  Environment mock = real;
  real.gpu = "NVIDIA H100";
  mock.gpu = kMockGpu;
  const fs::path misplaced = save(mock, kCommitted);
  EXPECT_EQ(path_of(find(mock).time), misplaced);
  EXPECT_FALSE(find(real).work || find(real).nearest);
  fs::remove(misplaced);
  save(real, kCommitted);
  EXPECT_FALSE(find(mock).work || find(mock).nearest);
  EXPECT_TRUE(Store(folder.path(), real).commits());
  EXPECT_FALSE(Store(folder.path(), mock).commits());
}

TEST_F(StoreTest, ALocalBaselineGivesTheTimeButDoesNotHideCommittedCounts) {
  const fs::path committed = save(here_but(&Environment::cpu, "Chip B"), kCommitted);
  const fs::path local = save(here(), kLocal, "2026");
  EXPECT_EQ(path_of(find().time), local);
  EXPECT_EQ(path_of(find().memory), committed);
  EXPECT_EQ(path_of(find().work), committed);
  EXPECT_EQ(text_of(folder.path() / "local/.gitignore"), "*\n");
}

TEST_F(StoreTest, ALocalBaselineWithAReasonStandsUntilANewerOneIsCommitted) {
  const Environment runner = here_but(&Environment::cpu, "Chip B");
  save(runner, kCommitted);
  const fs::path local = save(here(), kLocal, "2026", "a wider layer");
  EXPECT_EQ(path_of(find().work), local);
  const fs::path newer = save(runner, kCommitted, "2027");
  EXPECT_EQ(path_of(find().work), newer);
}

TEST_F(StoreTest, TheEnvironmentsOwnCommittedBaselineOutranksNewerOnes) {
  const fs::path own = save(here(), kCommitted);
  save(here(), kLocal, "2026", "a wider layer");
  save(here_but(&Environment::cpu, "Chip B"), kCommitted, "2027");
  EXPECT_EQ(path_of(find().time), own);
  EXPECT_EQ(path_of(find().work), own);
}

TEST_F(StoreTest, AmongLocalBaselinesTheEnvironmentsOwnOutranksNewerOnes) {
  const fs::path own = save(here(), kLocal);
  save(here_but(&Environment::build_type, "Debug"), kLocal, "2026");
  EXPECT_EQ(path_of(find().memory), own);
}

TEST_F(StoreTest, ThePredecessorIsTheLatestEarlierVersionOrElseTheFirstLaterOne) {
  const auto save_version = [&](const char* version) {
    return save(here_but(&Environment::torch, version), kCommitted);
  };
  save_version("2.15.0");
  const fs::path later = save_version("2.14.0");
  EXPECT_EQ(path_of(find().nearest), later);
  save_version("2.9.1");
  const fs::path earlier = save_version("2.11.0");
  EXPECT_EQ(path_of(find().nearest), earlier);
}

TEST_F(StoreTest, TheSuiteCountsEachOfThisEnvironmentsCasesOnce) {
  save(here(), kCommitted);
  save(here(), kLocal);
  save(here_but(&Environment::cpu, "Chip B"), kCommitted);
  Baseline labelled = sample_baseline();
  labelled.id = {"Conv.Step", "forward", {}};
  const fs::path path = Store(folder.path(), here()).save(labelled, kLocal);
  write_file_atomically(path.parent_path() / "notes.txt", "");
  const Store store(folder.path(), here());
  EXPECT_EQ(store.suite_size(), 2);
  EXPECT_TRUE(store.has_test("Conv.Step"));
  EXPECT_FALSE(store.has_test("Conv.Ste"));
}

TEST_F(StoreTest, ACorruptBaselineIsAnErrorAndNotAMissingOne) {
  const fs::path path = save(here(), kCommitted);
  write_file_atomically(path, "{");
  EXPECT_ERROR(find(), path.native(), "not valid JSON");
}

TEST_F(StoreTest, ABaselineUnderAnotherCasesNameIsAnError) {
  const fs::path path = save(here(), kCommitted);
  fs::rename(path, path.parent_path() / "Other.Step.json");
  EXPECT_ERROR(Store(folder.path(), here()).find({"Other.Step", "", {}}),
               "belongs in Linear.Step.json");
}

TEST(BaselineFileName, IsTheTestsOwnNameWhereThatIsPlain) {
  EXPECT_EQ(baseline_file_name({"Sizes/Linear.Step/0", "", {}}), "Sizes-Linear.Step-0.json");
}

TEST(BaselineFileName, IsSafeAndDistinctForOddNames) {
  const std::string long_name(400, 'a');
  const std::vector<CaseId> ids{{"A/B.C", "", {}},
                                {"", "", {}},
                                {"A-B.C", "", {}},
                                {"A_B.C", "", {}},
                                {"A B.C", "", {}},
                                {"../../A.B", "", {}},
                                {"\u00E9\n:*\\.B", "", {}},
                                {long_name, "", {}},
                                {long_name + "a", long_name, {}},
                                {long_name + "b", long_name, {}},
                                {"A.B", "../x", {}},
                                {"A.B", "", {{"a", "bc"}}},
                                {"A.B", "", {{"ab", "c"}}}};
  std::set<std::string> names;
  for (const CaseId& id : ids) {
    const std::string name = baseline_file_name(id);
    EXPECT_TRUE(names.insert(name).second) << name;
    EXPECT_EQ(name.find_first_of("/\\:* \n\xC3"), std::string::npos) << name;
    EXPECT_NE(name.front(), '.');
    EXPECT_LE(name.size(), 255U);
  }
}

}  // namespace
}  // namespace perfgate
