#include "judge/schedule.h"

#include <algorithm>
#include <array>

namespace perfgate {
namespace {

struct InterimTest {
  std::int64_t processes = 0;
  double share_of_false_alarms = 0;
};
/// A few processes in a row can all meet one odd neighbour, so the early tests ask for more.
constexpr std::array<InterimTest, 6> kInterimTests{{{kFirstTest, 0.05},
                                                    {kSecondTest, 0.1},
                                                    {kThirdTest, 0.25},
                                                    {24, 0.35},
                                                    {48, 0.15},
                                                    {Evidence::kMostProcesses, 0.1}}};

}  // namespace

bool is_test(std::int64_t processes) {
  return std::ranges::count(kInterimTests, processes, &InterimTest::processes) > 0;
}

double share_of_false_alarms(std::int64_t processes) {
  return std::ranges::lower_bound(kInterimTests.begin(), std::prev(kInterimTests.end()), processes,
                                  {}, &InterimTest::processes)
      ->share_of_false_alarms;
}

bool is_final_test(const Evidence& evidence, const Standing& standing) {
  const std::int64_t processes = std::ssize(evidence.processes);
  if (processes < evidence.policy.least_processes) {
    return false;
  }
  if (standing.has_failed || standing.is_hopeless) {
    // A case that has failed is only measured on to say whether its time has failed too.
    return processes >= (standing.has_failed && standing.is_suspect ? kSecondTest : kFirstTest);
  }
  // The third test is the usual end. More pairs keep narrowing an interval, where a baseline's own
  // error sets a floor to it.
  const bool has_open_pairs = standing.has_open_clock && !evidence.others.empty();
  const int reasons = (evidence.policy.strict ? 1 : 0) + (standing.is_suspect ? 1 : 0);
  const auto last =
      std::min<std::size_t>(reasons + (has_open_pairs ? 4 : 2), kInterimTests.size() - 1);
  // Stopping between two tests would be a test of its own.
  return processes >= kInterimTests.at(last).processes && is_test(processes);
}

}  // namespace perfgate
