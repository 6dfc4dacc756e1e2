#include "store/build_cache.h"

#include <atomic>
#include <future>

#include "io/error.h"
#include "io/text.h"
#include "support/expect.h"
#include "support/temp_folder.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

class BuildCacheTest : public testing::Test {
 protected:
  KeptBuildPtr obtain(const std::string& name, std::size_t bytes = 100) {
    return cache.obtain(stable_hash(name), [&](const fs::path& files) {
      ++builds;
      write_file_atomically(files / "program", std::string(bytes, 'x'));
      return BuildManifest{.hashes = {{"program", hash_file(files / "program")}}};
    });
  }

  /// Without counting as a use.
  [[nodiscard]] bool has(const std::string& name) const {
    return fs::exists(cache.folder() / stable_hash(name));
  }

  void last_used(const std::string& name, int days_ago) const {
    fs::last_write_time(cache.folder() / stable_hash(name) / "build.json",
                        fs::file_time_type::clock::now() - std::chrono::days(days_ago));
  }

  TempFolder folder;
  BuildCache cache{folder.path(), 250};
  std::atomic<int> builds = 0;
};

TEST_F(BuildCacheTest, ABuildWithAManifestOfVersion1OpensWhole) {
  write_file_atomically(obtain("one")->files / "../build.json",
                        R"({"schema_version": 1, "bytes": 100, "hashes": {}, "program": "cases",
                            "originals": {"cases": "0123"}, "library_folders": ["/opt/torch"]})");
  const BuildManifest manifest = cache.find(stable_hash("one"))->manifest;
  EXPECT_EQ(manifest.originals.at(manifest.program), "0123");
  EXPECT_EQ(manifest.library_folders.at(0), "/opt/torch");
}

TEST_F(BuildCacheTest, ABuildIsMadeOnceAndFoundByItsNameOrAnAlias) {
  EXPECT_EQ(cache.find(stable_hash("one")), nullptr);
  obtain("one");
  cache.link(stable_hash("alias"), stable_hash("one"));
  EXPECT_EQ(text_of(obtain("one")->files / "program"), std::string(100, 'x'));
  EXPECT_NE(cache.find(stable_hash("alias")), nullptr);
  EXPECT_EQ(builds, 1);
  EXPECT_EQ(cache.find("../builds/" + stable_hash("one")), nullptr);
}

TEST_F(BuildCacheTest, ADamagedBuildIsNeverGivenOutAndIsMadeAgain) {
  const fs::path files = obtain("one")->files;
  write_file_atomically(files / "program", std::string(100, 'y'));
  EXPECT_ERROR(cache.find(stable_hash("one")), "program: has changed since it was kept");
  obtain("one");
  write_file_atomically(files / "../build.json", "{");
  EXPECT_ERROR(cache.find(stable_hash("one")), "build.json");
  EXPECT_EQ(text_of(obtain("one")->files / "program"), std::string(100, 'x'));
  EXPECT_EQ(builds, 3);
}

TEST_F(BuildCacheTest, AFailedBuildLeavesNothing) {
  const auto fail = [](const fs::path& files) -> BuildManifest {
    write_file_atomically(files / "half", "");
    throw Error("no compiler");
  };
  EXPECT_ERROR(cache.obtain(stable_hash("one"), fail), "no compiler");
  EXPECT_FALSE(has("one"));
}

TEST_F(BuildCacheTest, TheOneUsedLongestAgoMakesRoomUnlessAJobHoldsIt) {
  const fs::path foreign = folder.write("builds/notes/mine.txt", "mine");
  obtain("old");
  obtain("used");
  last_used("old", 2);
  last_used("used", 3);
  ASSERT_NE(cache.find(stable_hash("used")), nullptr);
  obtain("new");
  EXPECT_FALSE(has("old"));

  const KeptBuildPtr held = cache.find(stable_hash("used"));
  last_used("used", 3);
  last_used("new", 1);
  obtain("newest");
  EXPECT_TRUE(has("used") && has("newest"));
  EXPECT_FALSE(has("new"));
  EXPECT_EQ(text_of(foreign), "mine");
}

TEST_F(BuildCacheTest, OneOverTheLimitServesItsJobAndPushesNoOtherOut) {
  obtain("small");
  KeptBuildPtr large = obtain("large", 1000);
  EXPECT_TRUE(has("large"));
  large.reset();
  EXPECT_FALSE(has("large"));
  EXPECT_TRUE(has("small"));
}

TEST_F(BuildCacheTest, JobsThatWantOneBuildAllHoldItWhole) {
  std::vector<std::future<KeptBuildPtr>> jobs(8);
  std::ranges::generate(
      jobs, [&] { return std::async(std::launch::async, [&] { return obtain("one"); }); });
  std::vector<KeptBuildPtr> held;
  for (auto& job : jobs) {
    EXPECT_EQ(text_of(held.emplace_back(job.get())->files / "program").size(), 100);
  }
  EXPECT_EQ(builds, 1);
}

}  // namespace
}  // namespace perfgate
