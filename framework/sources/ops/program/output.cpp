#include "sources/ops/program/output.h"

#include <fmt/chrono.h>

#include <array>
#include <ctime>
#include <iostream>
#include <nlohmann/json.hpp>

#include "io/files.h"
#include "io/table.h"
#include "io/text.h"
#include "judge/summary.h"
#include "libtorch/runtime.h"
#include "sources/ops/config/describe.h"
#include "store/outputs.h"

namespace perfgate::ops {
namespace {

constexpr std::int64_t kSchemaVersion = 1;
constexpr std::array kStatuses{"ok", "skipped", "error"};

using Json = nlohmann::ordered_json;

/// Local time, as PARAM writes it.
std::string now() {
  const std::time_t seconds = std::time(nullptr);
  std::tm parts{};
  localtime_r(&seconds, &parts);
  return fmt::format("{:%FT%T}", parts);
}

/// Every member is an array, since PARAM's readers take them all for one.
Json describe_pass(const PassResult& pass) {
  std::vector<double> peak_mib;
  if (pass.peak_bytes) {
    peak_mib.push_back(static_cast<double>(*pass.peak_bytes) / (1 << 20));
  }
  return {{"warmup.time", pass.warmup.time_ms},
          {"warmup.gpu.memory", pass.warmup.gpu_memory_mib},
          {"measure.time", pass.measure.time_ms},
          {"measure.gpu.memory", pass.measure.gpu_memory_mib},
          {"peak.memory", peak_mib}};
}

std::string summarise_pass(const char* name, const PassResult& pass) {
  if (pass.measure.time_ms.empty()) {
    return "";
  }
  return fmt::format("  {} {}, {}", name, format_time(central_mean(pass.measure.time_ms) * 1e6),
                     format_bytes(static_cast<double>(pass.peak_bytes.value_or(0))));
}

/// An interrupted run may have left half a line.
bool ends_within_line(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) {
    return false;
  }
  std::ifstream file(path, std::ios::binary);
  return file.seekg(-1, std::ios::end) && file.get() != '\n';
}

Json describe_run(const Flags& flags, const Device& device) {
  const RunOptions& run = flags.run;
  const Json options{{"device", run.device},
                     {"pass_type", run.backward ? "backward" : "forward"},
                     {"warmup", run.warmup},
                     {"iteration", run.iterations},
                     {"op_exec_mode", to_string(run.mode)},
                     {"cuda_l2_cache", !run.flush_l2},
                     {"config", flags.config},
                     {"out_file_prefix", flags.output_prefix},
                     {"resume_op_run_id", flags.resume_id},
                     {"stop_op_run_id", flags.stop_id},
                     {"run_ncu", flags.ncu.enabled},
                     {"run_nsys", flags.nsys.enabled}};
  const Environment environment = describe_environment(device);
  Json system{{"perfgate_version", PERFGATE_VERSION},
              {"pytorch_version", environment.torch},
              {"pytorch_build", environment.torch_build},
              {"cpu_model", environment.cpu},
              {"gpu_model", environment.gpu},
              {"kernels", environment.kernels},
              {"allocator", environment.allocator},
              {"memory_total", physical_memory_bytes()}};
  system.update(read_global_settings(device));
  return {{"schema_version", kSchemaVersion},
          {"run_options", options},
          {"sys_info", system},
          {"start_time", now()}};
}

Json describe_case(const Case& one, const Result& result, bool backward) {
  Json json{{"op_name", one.entry->name},
            {"id", one.id},
            {"status", kStatuses.at(static_cast<std::size_t>(result.status))},
            {"metric", {{"forward", describe_pass(result.forward)}}}};
  if (backward) {
    json["metric"]["backward"] = describe_pass(result.backward);
  }
  if (!result.message.empty()) {
    json["message"] = result.message;
  }
  json["config"] = {{"build", Json::parse(to_json(one.build->spec))},
                    {"input", Json::parse(to_json(one.input->spec))}};
  return json;
}

}  // namespace

std::string to_line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string finish_line() { return to_line({{"finish_time", now()}}); }

std::string report_case(const Case& one, const Result& result, const Flags& flags) {
  std::string line = to_line(describe_case(one, result, flags.run.backward));
  const std::string id = one_line(one.run_id());
  if (result.status == Result::Status::kError) {
    std::cerr << fmt::format("{}  error: {}\n", id, one_line(result.message));
  } else if (result.status == Result::Status::kSkipped && flags.log_level <= LogLevel::kWarning) {
    std::cout << id << "  skipped: " << one_line(result.message) << '\n';
  } else if (flags.log_level <= LogLevel::kInfo) {
    const bool no_gradient =
        flags.run.backward && result.forward.peak_bytes && !result.backward.peak_bytes;
    std::cout << id << "  " << summarise(one) << summarise_pass("forward", result.forward)
              << summarise_pass("backward", result.backward) << (no_gradient ? "  no gradient" : "")
              << '\n';
  }
  if (flags.log_level == LogLevel::kDebug) {
    std::cout << line << '\n';
  }
  std::cout.flush();
  return line;
}

std::string list_cases(const std::vector<Case>& cases, const std::vector<std::size_t>& selected,
                       const Flags& flags) {
  std::map<std::string, CatalogueRow> about;
  if (flags.config.empty()) {
    for (const CatalogueRow& row : catalogue_rows({})) {
      about[row.name] = about["aten::" + row.name] = row;
    }
  }
  std::vector<Row> rows{{"id", "category", "shape", "inputs", "skipped because"}};
  for (const std::size_t index : selected) {
    const Case& one = cases[index];
    const CatalogueRow& row = about[one.entry->name];
    rows.push_back({one.run_id(), row.category, row.dimensions, summarise(one), one.skip_reason});
  }
  return format_table(rows);
}

std::string chrome_trace_path(const Flags& flags, std::size_t first) {
  return fmt::format("{}_trace{}.json", flags.output_prefix,
                     first == 0 ? "" : fmt::format("_{}", first));
}

OutputFile::OutputFile(const Flags& flags, const Device& device)
    : path_(flags.output_prefix + ".json") {
  require_output(path_, path_, "results of this `perfgate ops`",
                 starts_with_key(path_, "sys_info"));
  if (!flags.append && flags.resume_id.empty()) {
    set_aside(path_);
  }
  const std::string first =
      (ends_within_line(path_) ? "\n" : "") + to_line(describe_run(flags, device));
  stream_.open(path_, std::ios::app);
  write(first);
}

void OutputFile::write(const std::string& line) {
  if (!(stream_ << line << '\n').flush()) {
    throw_errno(path_ + ": cannot write");
  }
}

}  // namespace perfgate::ops
