#include "report/export/formats.h"
#include "report/results_output.h"

namespace perfgate {

const std::vector<Format>& report_formats() {
  static const std::vector<Format> kFormats{
      {"--html", "Write one page that works offline", to_html},
      {"--markdown", "Write a summary that fits a pull-request comment", to_markdown},
      {"--junit", "Write JUnit XML", to_junit},
      {"--csv", "Write a row for each metric of each case", to_csv},
      {"--google-benchmark", "Write Google Benchmark's JSON", to_google_benchmark},
      {"--bencher", "Write the Bencher Metric Format", to_bencher},
      {"--json", "Write the merged results",
       [](const Runs& runs) { return format_results(runs.back()); }},
  };
  return kFormats;
}

}  // namespace perfgate
