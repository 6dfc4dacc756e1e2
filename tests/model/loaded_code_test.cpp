#include "model/loaded_code.h"

#include "gate/builds/separate.h"
#include "io/text.h"
#include "support/expect.h"
#include "support/temp_folder.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

class LoadedCodeTest : public testing::Test {
 protected:
  LoadedCode load(const std::string& program, const std::vector<std::string>& libraries) {
    LoadedCode code;
    for (const std::string& library : libraries) {
      const fs::path path = folder.path() / library;
      code.libraries.push_back(fs::exists(path) ? path : folder.write(library, ""));
      fs::last_write_time(path, fs::file_time_type::clock::now() - std::chrono::days(1));
    }
    code.program = folder.write(program, "");
    return code;
  }

  TempFolder folder;
};

TEST_F(LoadedCodeTest, WhatCameWithLibTorchOrTheSystemIsNotTheBuildsOwn) {
  folder.write("packages/torch/__init__.py", "");
  const LoadedCode code = load(
      "build/my_perf", {"build/libtext.so", "packages/torch/lib/libc10.so",
                        "packages/nvidia/lib/libcufft.so", "system/libc.so.6", "system/libz.so"});
  EXPECT_EQ(code.own_libraries(), std::vector{folder.path() / "build/libtext.so"});
  EXPECT_EQ(code.runtime_folders(),
            (std::vector<std::string>{folder.path() / "packages/torch/lib",
                                      folder.path() / "packages/nvidia/lib"}));
}

TEST_F(LoadedCodeTest, AFolderThatWouldHideALoadedLibraryIsNotSearched) {
  folder.write("packages/torch/__init__.py", "");
  const LoadedCode code =
      load("build/my_perf", {"toolkit/libcudart.so.13", "packages/torch/lib/libc10.so",
                             "packages/nvidia/lib/libcublas.so.13"});
  const auto names = [&] {
    std::vector<std::string> found;
    for (const fs::path one : code.runtime_folders()) {
      found.push_back(one.lexically_relative(folder.path()));
    }
    return join(found, " ");
  };
  folder.write("packages/nvidia/lib/libcudart.so.13", "");
  EXPECT_EQ(names(), "toolkit packages/torch/lib packages/nvidia/lib");
  folder.write("toolkit/libcublas.so.13", "");
  EXPECT_EQ(names(), "packages/torch/lib");
}

TEST_F(LoadedCodeTest, InOneFolderWithLibTorchTheyAreToldApartByName) {
  const LoadedCode code = load("all/my_perf", {"all/libtorch_cpu.so", "all/libtext.so"});
  EXPECT_EQ(code.own_libraries(), std::vector{folder.path() / "all/libtext.so"});
}

TEST_F(LoadedCodeTest, TwoBuildsMayShareAnothersLibraryButNotTheProjects) {
  const auto check = [&](const std::string& library) {
    require_separate_libraries(load("old/bin/my_perf", {library}),
                               load("new/bin/my_perf", {library}));
  };
  EXPECT_NO_THROW(check("opt/libcodec.so"));
  EXPECT_ERROR(check("new/bin/libtext.so"), "both builds load", "libtext.so");
  EXPECT_ERROR(check("new/lib/libtext.so"), "both builds load");
  folder.write("tree/CMakeCache.txt", "");
  EXPECT_ERROR(check("tree/deep/down/libtext.so"), "both builds load");

  const LoadedCode base = load("old/bin/my_perf", {"opt/libcodec.so"});
  const LoadedCode candidate = load("new/bin/my_perf", {"opt/libcodec.so"});
  fs::last_write_time(base.program, fs::file_time_type::clock::now() - std::chrono::days(2));
  EXPECT_ERROR(require_separate_libraries(base, candidate), "libcodec.so");
  EXPECT_NO_THROW(require_separate_libraries(base, base));
}

}  // namespace
}  // namespace perfgate
