#pragma once

#include "sandbox.h"

namespace perfgate::e2e {

/// For a test that follows one case of its fixture.
class OneCase : public testing::Test {
 protected:
  void record(const std::string& name) {
    test = name;
    ASSERT_TRUE(box.perfgate("record", test).exited(0));
  }

  Outcome check_with(const std::string& changes, const Words& flags = {}) {
    box.variables["E2E_CHANGES"] = changes;
    return box.perfgate("check", test, flags);
  }

  Sandbox box{FIXTURE_BINARY, FIXTURE_LIST};
  std::string test;
};

}  // namespace perfgate::e2e
