#include <map>

#include "io/text.h"
#include "report/export/formats.h"
#include "report/phrases.h"
#include "report/remark_text.h"
#include "report/text_report.h"

namespace perfgate {
namespace {

/// XML 1.0 has no way to write most control characters, nor U+FFFE and U+FFFF.
std::string escape(std::string_view text) {
  static const std::map<std::string_view, std::string_view> kEscapes{
      {"&", "&amp;"},   {"<", "&lt;"},         {">", "&gt;"},
      {"\"", "&quot;"}, {"\xEF\xBF\xBE", " "}, {"\xEF\xBF\xBF", " "}};
  const std::string line = one_line(text);
  std::string escaped;
  for (std::string_view rest = line; !rest.empty();) {
    const std::string_view next = rest.substr(0, rest.front() == '\xEF' ? 3 : 1);
    const auto found = kEscapes.find(next);
    escaped += found == kEscapes.end() ? next : found->second;
    rest.remove_prefix(next.size());
  }
  return escaped;
}

/// The child that marks the outcome as ctest would, or none for a pass.
std::string_view element_for(const CaseResult& result) {
  if (exit_code(result) != kExitPassed) {
    return result.verdict == Verdict::kError ? "error" : "failure";
  }
  return counts_as_skipped(result) || result.verdict == Verdict::kSkipped ? "skipped" : "";
}

std::string test_case(const CaseResult& result, const std::string& name) {
  const std::string description = describe_case(result);
  std::string body;
  for (const std::string_view line : split(description, '\n')) {
    body += escape(line) + "\n";
  }
  std::string text =
      fmt::format("    <testcase classname=\"{}\" name=\"{}\" time=\"{}\">\n",
                  escape(result.binary), escape(name), format_fixed(result.seconds, 3));
  if (const std::string_view element = element_for(result); element.empty()) {
    text += fmt::format("      <system-out>{}</system-out>\n", body);
  } else {
    const std::string why = result.cause.empty() ? result.message : describe(result.cause.front());
    text += fmt::format("      <{} message=\"{}{}{}\">{}</{}>\n", element, outcome_name(result),
                        why.empty() ? "" : ": ", escape(why), body, element);
  }
  return text + "    </testcase>\n";
}

}  // namespace

std::string to_junit(const Runs& runs) {
  const std::vector<CaseResult>& cases = runs.back().cases;
  const std::vector<std::string> names = distinct_names(cases);
  std::map<std::string_view, int> counts;
  double seconds = 0;
  std::string body;
  for (std::size_t index = 0; index < cases.size(); ++index) {
    ++counts[element_for(cases[index])];
    seconds += cases[index].seconds;
    body += test_case(cases[index], names[index]);
  }
  const std::string totals =
      fmt::format("name=\"perfgate\" tests=\"{}\" failures=\"{}\" errors=\"{}\" time=\"{}\"",
                  cases.size(), counts["failure"], counts["error"], format_fixed(seconds, 3));
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {}>\n  <testsuite {} "
      "skipped=\"{}\">\n{}  </testsuite>\n</testsuites>\n",
      totals, totals, counts["skipped"], body);
}

}  // namespace perfgate
