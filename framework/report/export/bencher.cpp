#include "io/json_writer.h"
#include "report/export/formats.h"

namespace perfgate {
namespace {

JsonValue measure(const Metric& metric) {
  JsonValue json = JsonValue::object();
  json.set("value", JsonValue(metric.current));
  if (metric.baseline && metric.low && metric.high) {
    json.set("lower_value", JsonValue(*metric.baseline * *metric.low));
    json.set("upper_value", JsonValue(*metric.baseline * *metric.high));
  }
  return json;
}

}  // namespace

std::string to_bencher(const Runs& runs) {
  const std::vector<CaseResult>& cases = runs.back().cases;
  const std::vector<std::string> names = distinct_names(cases);
  JsonValue file = JsonValue::object();
  for (std::size_t index = 0; index < cases.size(); ++index) {
    const Metric* const time = cases[index].find(metric::kTime);
    const Metric* const memory = cases[index].find(metric::kPeakMemory);
    JsonValue measures = JsonValue::object();
    if (time != nullptr) {
      measures.set("latency", measure(*time));  // Bencher's own measure, in nanoseconds.
    }
    if (memory != nullptr) {
      measures.set("peak-memory", measure(*memory));
    }
    // The first is Bencher's own too.
    for (const auto& [key, name] : {std::pair("throughput", metric::kItemRate),
                                    {"bytes-per-second", metric::kByteRate},
                                    {"cpu-time", metric::kCpuTime},
                                    {"page-faults", metric::kPageFaults},
                                    {"resident-memory", metric::kResidentMemory},
                                    {"load-time", metric::kLoadTime},
                                    {"resource-leak", metric::kResourceLeak}}) {
      if (const Metric* const other = cases[index].find(name)) {
        measures.set(key, measure(*other));
      }
    }
    if (time != nullptr || memory != nullptr) {
      file.set(names[index], measures);
    }
  }
  return file.to_document();
}

}  // namespace perfgate
