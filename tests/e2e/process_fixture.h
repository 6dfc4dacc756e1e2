#pragma once

#include "sandbox.h"

namespace perfgate::e2e {

class E2eProcess : public testing::Test {
 protected:
  Outcome run_with(const std::string& changes, const char* command, const Words& flags = {}) {
    box.variables["E2E_CHANGES"] = changes;
    return box.perfgate(command, test, flags);
  }

  Outcome compare_with(const std::string& change, const char* without = "stacks") {
    const auto copy = box.folder() / ("cases-" + change);
    std::filesystem::copy_file(FIXTURE_BINARY, copy);
    return box.cli({"compare", FIXTURE_BINARY, copy, "--filter", test, "--without", without});
  }

  testing::AssertionResult fails_by(const Outcome& outcome, const char* name,
                                    Remark::Kind first_cause) const {
    return testing::AssertionResult(outcome.code == kExitRegressed &&
                                    outcome.metric(test, name).fails() &&
                                    outcome.at(test).cause.at(0).kind == first_cause)
           << outcome.output;
  }

  Sandbox box{FIXTURE_BINARY, FIXTURE_LIST};
  std::string test;
};

}  // namespace perfgate::e2e
