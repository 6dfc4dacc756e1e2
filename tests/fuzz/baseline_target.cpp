#include <cmath>

#include "fuzz/targets.h"
#include "io/codec.h"
#include "io/files.h"
#include "judge/judge.h"
#include "report/results_output.h"
#include "report/text_report.h"
#include "store/store.h"
#include "store/upgrade.h"
#include "support/samples.h"

namespace perfgate::fuzz {
namespace {

CaseResult judge_sample_against(const Baseline& baseline) {
  static const Baseline kToday = sample_baseline();
  const auto stored = std::make_shared<StoredBaseline>(StoredBaseline{baseline, {}});
  Process seen{.memory = kToday.memory,
               .work = kToday.work,
               .controlled = {steady_rounds()},
               .profile = kToday.profile};
  if (baseline.environment.device != "cpu") {
    for (const char* probe : series::kDeviceProbes) {
      seen.controlled.rounds[probe] = seen.controlled.rounds.at(series::kCase);
    }
    seen.controlled.kernel_rounds = seen.controlled.host_rounds = seen.controlled.rounds;
    seen.controlled.kernels = kToday.profile;
  }
  return judge_again({.reference = reference_in_terms_of(kToday, Baselines(stored)),
                      .outline = outline_of(kToday),
                      .processes = {seen, seen, seen}})
      .result;
}

bool accepts_baseline(const std::string& bytes) {
  Baseline baseline;
  try {  // Without the check of the trace's hash, which a stranger can make hold.
    baseline = decode_versioned<Baseline>(JsonNode::parse(to_utf8(bytes, "fuzz"), "fuzz"));
  } catch (const Error& error) {
    require(std::string_view(error.what()).starts_with("fuzz: "), "an error names no file");
    return false;
  }
  const std::string written = encode(baseline).to_document();
  const auto reread = decode<Baseline>(JsonNode::parse(written, "written"));
  require(encode(reread).to_document() == written, "a baseline changes on a round trip");
  const std::string name = baseline_file_name(baseline.id) + environment_key(baseline.environment);
  require(name.find_first_of(std::string("/\0", 2)) == std::string::npos && !name.starts_with('.'),
          "a baseline's path leaves its folder");

  const CaseResult result = judge_sample_against(baseline);
  for (const Metric& metric : result.metrics) {
    require(!std::isnan(metric.current + metric.ratio.value_or(0) + metric.high.value_or(0)),
            "a verdict rests on NaN");
  }
  require(describe_case(result).find('\x1b') == std::string::npos,
          "a baseline drives the terminal");
  decode_results(JsonNode::parse(format_results({.cases = {result}}), "results"));
  return true;
}

}  // namespace

Target baseline_target() {
  return {{read_file(FORMAT_V1_FOLDER "/baseline.json", kMaxJsonBytes),
           read_file(FORMAT_V1_FOLDER "/../format_v2/baseline.json", kMaxJsonBytes),
           encode(sample_baseline()).to_document()},
          accepts_baseline};
}

}  // namespace perfgate::fuzz
