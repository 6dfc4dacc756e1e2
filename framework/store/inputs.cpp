#include "store/inputs.h"

#include <sys/stat.h>

#include <algorithm>

#include "io/codec.h"
#include "io/files.h"
#include "io/system.h"
#include "judge/summary.h"
#include "store/journal.h"

namespace perfgate {
namespace {

std::string modified(const std::filesystem::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    throw_errno(path.string() + ": cannot read");
  }
  return utc_text(std::chrono::system_clock::from_time_t(status.st_mtime));
}

/// A case for each row of `perfgate replay`, with its time in one pass.
Results decode_replay(const JsonNode& root) {
  require_first_version(root);
  Results results{.run = {.command = "perfgate replay"}};
  const auto add = [&](const JsonNode& row, const std::string& detail) -> CaseResult& {
    const std::string op = row.at("operator").as_string();
    return results.cases.emplace_back(CaseResult{
        .name = fmt::format("{} ({})", op, detail),
        .verdict = Verdict::kSkipped,
        .test = op,
        .binary = "perfgate-replay",
        .environment = fmt::format("{}, LibTorch {}, threads {}", root.at("device").as_string(),
                                   root.at("torch").as_string(), root.at("threads").as_int()),
        .ungated = true});
  };
  for (const JsonNode& row : root.at("times").items()) {
    constexpr std::size_t kShown = 100;  // An optimizer's operators take hundreds of tensors.
    std::string inputs = join(decode<std::vector<std::string>>(row.at("inputs")), ", ");
    if (inputs.size() > kShown) {
      inputs.replace(kShown, inputs.size(), "... " + stable_hash(inputs).substr(0, 8));
    }
    set_measurement({decode<double>(row.at("total_ns"), Rule::kNonNegative)}, std::nullopt,
                    add(row, inputs));
  }
  for (const JsonNode& row : root.at("left_out").items()) {
    add(row, "left out").message = row.at("reason").as_string();
  }
  return results;
}

Results decode_any(const std::filesystem::path& path) {
  const std::string text = to_utf8(read_file(path, kMaxJsonBytes), path);
  const std::string_view whole = text;
  const std::string_view first_line = whole.substr(0, whole.find('\n', whole.find('{')));
  if (first_line.find("\"run_options\":") != std::string_view::npos) {
    return decode_ops(text, path);
  }
  const JsonNode root = JsonNode::parse(text, path);
  if (root.find("layer")) {
    return decode_layer_bench(root);
  }
  if (root.find("trace_schema")) {
    return decode_replay(root);
  }
  if (!root.find("cases") && !root.find("run")) {
    root.fail("these are not the results of perfgate, its `ops` or `replay`, or layer_bench");
  }
  return decode_results(root);
}

}  // namespace

InputFile read_input(const std::filesystem::path& path) {
  InputFile input{path, decode_any(path)};
  add_from_journal(path, input.results);
  if (input.results.run.started.empty()) {
    input.results.run.started = modified(path);
  }
  return input;
}

void set_measurement(std::vector<double> times_ns, std::optional<double> peak_bytes,
                     CaseResult& result) {
  constexpr std::size_t kMaxSamples = 101;
  constexpr int kDigits = 5;
  Metric time{.name = metric::kTime, .unit = Unit::kNanoseconds, .current = central_mean(times_ns)};
  std::ranges::sort(times_ns);
  const std::size_t kept = std::min(times_ns.size(), kMaxSamples);
  for (std::size_t rank = 0; rank < kept; ++rank) {  // All of them, or their percentiles.
    const std::size_t index = rank * (times_ns.size() - 1) / std::max<std::size_t>(kept - 1, 1);
    time.samples.push_back(times_ns[index] > 0 ? round_to_digits(times_ns[index], kDigits) : 0);
  }
  result.verdict = Verdict::kNoBaseline;
  result.ungated = true;
  result.step_ns = time.current;
  result.metrics = {time};
  if (peak_bytes) {
    result.metrics.push_back(
        {.name = metric::kPeakMemory, .unit = Unit::kBytes, .current = *peak_bytes});
  }
}

void require_first_version(const JsonNode& object) {
  if (object.find("schema_version")) {
    require_known_version(object, 1);
  }
}

}  // namespace perfgate
