#pragma once

#include "io/files.h"
#include "sandbox.h"
#include "store/baseline_file.h"

namespace perfgate::e2e {

inline constexpr const char* kNoBuild = "no reference build ran, so stored times decided";

/// A project whose code is in a shared library, which is rebuilt in place.
class OwnLibrary : public testing::Test {
 protected:
  OwnLibrary() { build(LIBRARY); }

  void build(const std::filesystem::path& library) const {
    create_directories(box.folder() / "project/lib");
    for (const char* name : {"libown.so", "plugin.so"}) {
      remove(box.folder() / "project/lib" / name);
      copy_file(library, box.folder() / "project/lib" / name);
    }
  }

  /// The same code, in a file that differs.
  void rebuild_unchanged() const {
    write_file_atomically(box.folder() / "rebuilt.so", read_file(LIBRARY, 1 << 24) + "unrelated");
    build(box.folder() / "rebuilt.so");
  }

  /// Gives the folder of the kept build's files.
  std::filesystem::path record(const char* test) {
    EXPECT_TRUE(box.perfgate("record", test).exited(kExitPassed));
    return box.folder() / "cache/builds" / read_baseline(box.baseline(test)).build / "files";
  }

  Sandbox box{FIXTURE_BINARY, FIXTURE_LIST};
};

}  // namespace perfgate::e2e
