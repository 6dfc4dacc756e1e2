#include "gate/builds/moved_code.h"

#include <set>

#include "io/text.h"
#include "support/expect.h"
#include "support/temp_folder.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

class MovedCodeTest : public testing::Test {
 protected:
  MovedCodeTest() {
    folder.write("data/word", "beside");
    create_directories(program.parent_path());
    fs::copy_file(MOVED_PROGRAM, program);
  }

  TempFolder folder;
  fs::path program = folder.path() / "bin/program";
  LoadedCode code{.program = program, .libraries = {LIBRARY}};
};

TEST_F(MovedCodeTest, AProgramAndItsLibraryRunAsBeforeInEveryPlace) {
  const std::string before = hash_file(program) + hash_file(LIBRARY);
  std::set<std::string> own_places;
  std::set<std::string> library_places;
  const MovedCode moved(program, code);
  for (std::size_t turn = 0; turn < 64; ++turn) {
    moved.move(turn);
    Program copy{.command = {program}};
    moved.redirect(copy);
    Supervisor process(copy);
    ASSERT_EQ(process.wait(), 0) << turn << process.output();
    const std::vector<std::string_view> lines = split(process.output(), '\n');
    EXPECT_EQ(lines.at(0), "7 one beside 1");
    own_places.emplace(lines.at(1));
    library_places.emplace(lines.at(2));
  }
  EXPECT_EQ(own_places.size(), 64);
  EXPECT_EQ(library_places.size(), 64);
  EXPECT_EQ(hash_file(program) + hash_file(LIBRARY), before);
}

TEST_F(MovedCodeTest, WhatAScriptStartsOrIsNoCodeStaysWhereItIs) {
  const fs::path script = folder.write("script", "#!/bin/sh\n");
  EXPECT_TRUE(MovedCode(script, code).empty());
  EXPECT_TRUE(MovedCode(script, {.program = script}).empty());
  fs::resize_file(program, file_size(program) / 2);
  EXPECT_TRUE(MovedCode(program, {.program = program}).empty());
}

TEST_F(MovedCodeTest, ANamesakeOfALibraryIsRefused) {
  const MovedCode moved(program, code);
  EXPECT_NO_THROW(moved.verify(code));
  EXPECT_ERROR(moved.verify({.libraries = {SLOW_LIBRARY}}), "another libown.so");
}

}  // namespace
}  // namespace perfgate
