#include "io/json_writer.h"
#include "report/export/formats.h"

namespace perfgate {
namespace {

JsonValue repetition(const std::string& name, std::int64_t index, const std::vector<double>& times,
                     double busy_cores) {
  JsonValue entry = JsonValue::object();
  entry.set("name", JsonValue(name));
  entry.set("run_name", JsonValue(name));
  entry.set("run_type", JsonValue(std::string("iteration")));
  entry.set("repetitions", JsonValue(std::int64_t{std::ssize(times)}));
  entry.set("repetition_index", JsonValue(index));
  entry.set("threads", JsonValue(std::int64_t{1}));
  entry.set("iterations", JsonValue(std::int64_t{1}));
  entry.set("real_time", JsonValue(times[index]));
  entry.set("cpu_time", JsonValue(times[index] * busy_cores));
  entry.set("time_unit", JsonValue(std::string("ns")));
  return entry;
}

}  // namespace

std::string to_google_benchmark(const Runs& runs) {
  const Results& run = runs.back();
  const std::vector<std::string> names = distinct_names(run.cases);
  JsonValue benchmarks = JsonValue::array();
  for (std::size_t index = 0; index < names.size(); ++index) {
    const Metric* const time = run.cases[index].find(metric::kTime);
    if (time == nullptr) {
      continue;
    }
    const Metric* const memory = run.cases[index].find(metric::kPeakMemory);
    const Metric* const cores = run.cases[index].find(metric::kBusyCores);
    const auto times = time->samples.empty() ? std::vector<double>{time->current} : time->samples;
    for (std::int64_t sample = 0; sample < std::ssize(times); ++sample) {
      // compare.py needs a processor time, even where none was measured.
      JsonValue entry =
          repetition(names[index], sample, times, cores != nullptr ? cores->current : 1);
      for (const char* name : {metric::kPageFaults, metric::kResidentMemory, metric::kLoadTime,
                               metric::kResourceLeak}) {
        if (const Metric* const counter = run.cases[index].find(name)) {
          entry.set(name, JsonValue(counter->current));
        }
      }
      if (memory != nullptr) {
        entry.set("max_bytes_used", JsonValue(memory->current));
      }
      for (const char* name : {metric::kItemRate, metric::kByteRate}) {  // It has these names too.
        if (const Metric* const rate = run.cases[index].find(name)) {
          entry.set(name, JsonValue(rate->current * time->current / times[sample]));
        }
      }
      benchmarks.append(entry);
    }
  }
  JsonValue context = JsonValue::object();
  context.set("date", JsonValue(run.run.started));
  context.set("executable", JsonValue(run.run.command));
  context.set("json_schema_version", JsonValue(std::int64_t{1}));
  JsonValue file = JsonValue::object();
  file.set("context", context);
  file.set("benchmarks", benchmarks);
  return file.to_document();
}

}  // namespace perfgate
