#include "io/text.h"
#include "report/export/formats.h"
#include "report/phrases.h"
#include "report/remark_text.h"

namespace perfgate {
namespace {

/// A leading apostrophe keeps a spreadsheet from taking the text for a formula.
std::string cell(const std::string& text) {
  const std::string line = one_line(text);
  const std::size_t first = line.find_first_not_of(' ');
  const bool formula = first != std::string::npos && line.find_first_of("=+-@") == first;
  std::string quoted = formula ? "\"'" : "\"";
  for (const char letter : line) {
    quoted.append(letter == '"' ? 2 : 1, letter);
  }
  return quoted + '"';
}

std::string number(std::optional<double> value) { return value ? format_exact(*value) : ""; }

std::string metric_cells(const Metric& metric) {
  return join(
      std::vector<std::string>{
          cell(metric.name), cell(to_text(metric.unit) + (metric.at_least ? ", at least" : "")),
          to_text(metric.verdict), metric.shown_only ? "true" : "false", number(metric.baseline),
          number(metric.current), number(metric.ratio), number(metric.low), number(metric.high),
          number(metric.threshold), number(metric.limit)},
      ",");
}

}  // namespace

std::string to_csv(const Runs& runs) {
  std::string text =
      "case,binary,environment,verdict,message,metric,unit,metric_verdict,advice,baseline,current,"
      "ratio,low,high,threshold,limit\r\n";
  for (const CaseResult& result : runs.back().cases) {
    const std::string start = fmt::format(
        "{},{},{},{},{},", cell(result.name), cell(result.binary), cell(result.environment),
        outcome_name(result),
        cell(result.message.empty() ? join(describe(result.cause), "; ") : result.message));
    for (const Metric& metric : result.metrics) {
      text += fmt::format("{}{}\r\n", start, metric_cells(metric));
    }
    if (result.metrics.empty()) {
      text += start + ",,,,,,,,,,\r\n";
    }
  }
  return text;
}

}  // namespace perfgate
