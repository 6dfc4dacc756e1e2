#include "store/input_files.h"

#include "io/text.h"
#include "store/input_copy.h"
#include "support/expect.h"
#include "support/temp_folder.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;
using Files = std::vector<ReadFile>;

const Files kRead{{"/elsewhere/weights", "w"}, {"/project/./a.cfg", "1"}, {"/project/b.cfg", "2"}};

Files changed_since(const Files& before, const Files& now) {
  return find_changed(describe_inputs(before, "/project"), now, "/project");
}

TEST(InputFiles, ABaselineHasNoPathFromOutsideTheProject) {
  EXPECT_EQ(describe_inputs(kRead, "/project"), (Inputs{{{"a.cfg", "1"}, {"b.cfg", "2"}}, {"w"}}));
  EXPECT_TRUE(describe_inputs(kRead, "").files.empty());
}

TEST(InputFiles, OneThatHasMovedOrIsNoLongerReadHasNotChanged) {
  EXPECT_EQ(changed_since(kRead, {{"/other/weights", "w"}, {"/project/c.cfg", "1"}}), Files{});
}

TEST(InputFiles, OneThatTakesAnothersContentsHas) {
  const Files swapped{{"/project/a.cfg", "2"}, {"/project/b.cfg", "1"}};
  EXPECT_EQ(changed_since(kRead, swapped), swapped);
  EXPECT_EQ(changed_since(kRead, {{"/elsewhere/weights", "2"}, {"/project/b.cfg", "2"}}),
            (Files{{"/elsewhere/weights", "2"}}));
}

TEST(InputFiles, OneThatIsSpelledTwiceDoesNotMakeUpForOneThatHasGone) {
  const Inputs known = describe_inputs(kRead, "/project");
  EXPECT_FALSE(lacks_some(known, kRead));
  EXPECT_TRUE(lacks_some(known, {kRead[0], kRead[1], {"/project/a.cfg", "1"}}));
}

TEST(InputFiles, ASmallOnesHashIsTooShortToGiveItAway) {
  TempFolder folder;
  const Files files = hash_inputs(
      {folder.write("password", "hunter2"), folder.write("model", std::string(4096, 'x'))});
  EXPECT_EQ(files.at(0).hash.size(), 4U);
  EXPECT_EQ(files.at(1).hash.size(), 16U);
}

TEST(InputFiles, ADataSetStaysSmallInABaselineAndItsLastFileStillCounts) {
  Files images;
  for (int image = 0; image < 5000; ++image) {
    images.push_back({fmt::format("/project/{}.png", image), fmt::to_string(image)});
  }
  EXPECT_EQ(describe_inputs(images, "/project").files.size(), 100U);
  EXPECT_EQ(changed_since(images, images), Files{});
  Files edited = images;
  edited.back().hash = "another";
  EXPECT_EQ(changed_since(images, edited).back(), edited.back());
}

TEST(InputFiles, TheProjectIsTheRepositoryOrElseTheFolderAboveTheBaselines) {
  TempFolder folder;
  const fs::path top = fs::canonical(folder.path());
  EXPECT_EQ(place_in(find_project(top / "perf/baselines"), top / "perf/model.pt"), "model.pt");
  folder.write(".git", "");
  EXPECT_EQ(place_in(find_project(top / "perf/baselines"), top / "perf/model.pt"), "perf/model.pt");
}

TEST(InputCopy, TheSmallestAreKeptForTheirOwnerAndSwappedInWhereverTheProjectIsNow) {
  TempFolder folder;
  const fs::path old = folder.path() / "old";
  const KeptBuild code{
      folder.write("code/files/cases", "").parent_path(), {.program = "cases"}, Descriptor()};
  const Files files = hash_inputs({folder.write("old/large", "123456"),
                                   folder.write("old/small", "1"), folder.write("old/same", "12")});
  KeptBuild kept{folder.path() / "kept", {}, Descriptor()};
  kept.manifest = copy_inputs(code, old / "bin/cases", files, old, /*limit_bytes=*/8, kept.files);
  EXPECT_EQ(fs::status(kept.files).permissions(), fs::perms::owner_all);
  EXPECT_EQ(text_of((kept.files / kept.manifest.program).parent_path() / "../large"), "123456");
  EXPECT_TRUE(list_swaps(kept, old).empty());

  folder.write("new/large", "changed");
  folder.write("new/same", "12");
  const fs::path changed = folder.write("new/small", "changed");
  const auto swaps = list_swaps(kept, folder.path() / "new");
  EXPECT_EQ(swaps.size(), 1U);
  EXPECT_EQ(text_of(swaps.at(changed)), "1");
}

}  // namespace
}  // namespace perfgate
