#pragma once

// Filters in GoogleTest's form, for tests whose names may hold its separators.

#include <string>
#include <vector>

namespace perfgate {

/// Those of `tests` that match. A filter that is a test's whole name selects that test alone. In
/// any other, "::" is no separator, and a pattern may leave out a name's first part, up to that.
std::vector<std::string> filter_tests(const std::vector<std::string>& tests,
                                      const std::string& filter);

/// What stands for a test among other patterns.
std::string pattern_of(std::string test);

}  // namespace perfgate
