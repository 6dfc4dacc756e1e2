#include "report/bisection_text.h"

#include "io/table.h"
#include "io/text.h"
#include "report/phrases.h"

namespace perfgate {

std::string describe_bisection(const Bisection& found) {
  std::string text;
  const auto add = [&](const std::string& line) { text += one_line(line) + "\n"; };
  if (found.outcome == Bisection::kNoChange) {
    add(
        fmt::format("No change between {:.12} and {:.12} is confirmed. A lower --threshold looks "
                    "for a smaller one.",
                    found.good, found.bad));
    for (const std::string& line : found.cause) {
      add("  " + line);
    }
    return text;
  }
  std::vector<Row> rows{{"commit", found.change.name, "change", "subject"}};
  for (const Bisection::Level& level : found.levels) {
    rows.push_back({level.commit.substr(0, 12), format_value(found.change.unit, level.current),
                    level.ratio ? format_change(*level.ratio) : "", level.subject});
  }
  text = format_table(rows) + "\n";
  add(found.commit.empty()
          ? fmt::format("The change in {} is spread over several commits", found.name)
          : fmt::format("{} changed in {}: {}", found.name, found.commit, found.subject));
  if (!found.untested.empty()) {
    add("  or just before it, in what could not be measured: " + join(found.untested, ", "));
  }
  if (!found.merge.empty()) {
    add("  merged by " + found.merge);
  }
  add(fmt::format("  {}: {} {}", found.change.name, old_and_new(&found.change),
                  change_and_interval(&found.change)));
  for (const std::string& line : found.cause) {
    add("  cause: " + line);
  }
  for (const std::string& line : found.notes) {
    add("  note: " + line);
  }
  if (!found.other_cases.empty()) {
    add("These regressed too, and were not bisected: " + join(found.other_cases, ", "));
  }
  return text;
}

}  // namespace perfgate
