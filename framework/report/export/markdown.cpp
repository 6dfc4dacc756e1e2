// Users' text stands only in code spans and blocks, where markup and mentions mean nothing.

#include <algorithm>
#include <span>

#include "io/text.h"
#include "report/export/formats.h"
#include "report/phrases.h"
#include "report/remark_text.h"
#include "report/text_report.h"

namespace perfgate {
namespace {

constexpr std::size_t kMaxRows = 60;
constexpr std::size_t kMaxDetails = 10;
constexpr std::size_t kMaxCellBytes = 200;
constexpr std::size_t kMaxDetailBytes = 3000;
/// For each of the two tables and for the details, which leaves room for the lines between them.
constexpr std::size_t kPartBytes = kMaxMarkdownBytes / 3 - 1000;

/// Cuts between characters.
std::string shorten(const std::string& text, std::size_t bytes) {
  if (text.size() <= bytes) {
    return text;
  }
  while (bytes > 0 && (static_cast<unsigned char>(text[bytes]) & 0xC0U) == 0x80U) {
    --bytes;
  }
  return text.substr(0, bytes) + "...";
}

/// More backticks than `text` has in a row.
std::string fence_for(const std::string& text, std::string fence) {
  while (text.find(fence) != std::string::npos) {
    fence += '`';
  }
  return fence;
}

std::string code(const std::string& text) {
  if (text.empty()) {
    return "";
  }
  std::string inner;
  for (const char letter : shorten(one_line(text), kMaxCellBytes)) {
    // A bar ends a table's cell even inside a span, and a backslash before it would undo its own.
    if (letter == '|') {
      inner += inner.ends_with('\\') ? " \\" : "\\";
    }
    inner += letter;
  }
  const std::string fence = fence_for(inner, "`");
  const char* const gap = fence.size() > 1 ? " " : "";
  return fmt::format("{}{}{}{}{}", fence, gap, inner, gap, fence);
}

std::string remark(const CaseResult& result) {
  if (!result.message.empty()) {
    return code(result.message);
  }
  if (!result.cause.empty()) {
    return code(describe(result.cause.front()));
  }
  if (!result.advisory.empty()) {
    return "time is advisory: " + code(result.advisory);
  }
  return result.launch_bound ? "launch-bound" : code(to_text(result.change));
}

std::string row(const CaseResult& result, bool with_throughput) {
  const Metric* const time = headline_time(result);
  const char* const bold = exit_code(result) == kExitPassed ? "" : "**";
  // An absurd number is written out in full, and is as long as any text.
  const auto figures = [](const std::string& text) { return shorten(text, kMaxCellBytes); };
  return fmt::format(
      "| {}{}{} | {} | {} | {} | {} | {}{} |\n", bold, outcome_name(result), bold,
      code(result.name), figures(old_and_new(time)), figures(change_and_interval(time)),
      figures(old_and_new(result.find(metric::kPeakMemory))),
      with_throughput ? figures(describe_throughput(result)) + " | " : "", remark(result));
}

/// As many rows as fit. The other cases go to `left_out`.
std::string table(std::span<const CaseResult> cases, std::vector<CaseResult>& left_out) {
  const bool with_throughput = any_has_throughput(cases);
  std::string text = fmt::format(
      "| Verdict | Case | Time | Change | Peak memory | {}Note |\n|---|---|--:|--:|--:|{}---|\n",
      with_throughput ? "Throughput | " : "", with_throughput ? "--:|" : "");
  std::size_t shown = 0;
  for (; shown < std::min(cases.size(), kMaxRows); ++shown) {
    const std::string line = row(cases[shown], with_throughput);
    if (text.size() + line.size() > kPartBytes) {
      break;
    }
    text += line;
  }
  std::ranges::copy(cases.subspan(shown), std::back_inserter(left_out));
  return text;
}

std::string folded(const std::string& summary, const std::string& body) {
  return fmt::format("\n<details><summary>{}</summary>\n\n{}\n</details>\n", summary, body);
}

std::string failure_details(const std::vector<CaseResult>& cases) {
  const auto failures = static_cast<std::size_t>(std::ranges::count_if(
      cases, [](const CaseResult& result) { return exit_code(result) != kExitPassed; }));
  std::string text;
  std::size_t shown = 0;
  for (; shown < std::min(failures, kMaxDetails); ++shown) {
    std::string lines = shorten(describe_case(cases[shown]), kMaxDetailBytes);
    lines += lines.ends_with('\n') ? "" : "\n";
    const std::string fence = fence_for(lines, "```");
    const std::string block = fmt::format("{}text\n{}{}\n", fence, lines, fence);
    if (text.size() + block.size() > kPartBytes) {
      break;
    }
    text += block;
  }
  return failures == 0
             ? ""
             : folded(fmt::format("Causes and commands{}",
                                  shown == failures
                                      ? ""
                                      : fmt::format(", for the worst {} of {}", shown, failures)),
                      text);
}

}  // namespace

std::string to_markdown(const Runs& runs) {
  const Results& run = runs.back();
  const std::vector<CaseResult> cases = worst_first(run.cases);
  std::vector<CaseResult> notable;
  std::vector<CaseResult> clean;
  for (const CaseResult& result : cases) {
    (result.verdict == Verdict::kPass && remark(result).empty() ? clean : notable)
        .push_back(result);
  }
  std::string text = fmt::format("### perfgate: {}\n\n{}{}{}\n",
                                 describe_exit_code(exit_code(cases)), describe_totals(cases),
                                 run.run.commit.empty() ? "" : ", at ", code(run.run.commit));
  std::vector<CaseResult> left_out;
  if (!notable.empty()) {
    text += "\n" + table(notable, left_out) + failure_details(cases);
  }
  if (!clean.empty()) {
    text += folded(fmt::format("{} passed", clean.size()), table(clean, left_out));
  }
  if (!left_out.empty()) {
    text += fmt::format(
        "\nLeft out for length, {}. The page of `perfgate report --html` has them all.\n",
        describe_totals(left_out));
  }
  return text;
}

}  // namespace perfgate
