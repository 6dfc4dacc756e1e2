#include <cmath>

#include "fuzz/targets.h"
#include "io/codec.h"
#include "io/files.h"
#include "judge/judge.h"
#include "report/results_output.h"
#include "report/text_report.h"

namespace perfgate::fuzz {
namespace {

bool accepts_evidence(const std::string& bytes) {
  Evidence evidence;
  try {
    evidence = decode_versioned<Evidence>(JsonNode::parse(to_utf8(bytes, "fuzz"), "fuzz"));
  } catch (const Error& error) {
    require(std::string_view(error.what()).starts_with("fuzz: "), "an error names no file");
    return false;
  }
  const CaseResult result = judge_again(evidence).result;
  for (const Metric& metric : result.metrics) {
    require(!std::isnan(metric.current + metric.ratio.value_or(0) + metric.high.value_or(0)),
            "a verdict rests on NaN");
  }
  require(describe_case(result).find('\x1b') == std::string::npos, "evidence drives the terminal");
  decode_results(JsonNode::parse(format_results({.cases = {result}}), "results"));
  return true;
}

}  // namespace

Target evidence_target() {
  Target target{{}, accepts_evidence};
  for (const char* name :
       {"stall200-1/Main.linear", "own_slow10-1/Own.sorting", "compare5-1/Main.tiny_add"}) {
    target.seeds.push_back(read_file(
        fmt::format("{}/../../judge/corpus/{}.json", FORMAT_V1_FOLDER, name), kMaxJsonBytes));
  }
  return target;
}

}  // namespace perfgate::fuzz
