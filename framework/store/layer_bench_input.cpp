#include <algorithm>
#include <map>

#include "io/codec.h"
#include "model/case_info.h"
#include "model/environment.h"
#include "store/inputs.h"

namespace perfgate {
namespace {

constexpr const char* kProgram = "layer_bench";

std::string setting_text(const JsonNode& node) {
  if (node.is_string() || node.is_null()) {
    return node.is_null() ? "null" : node.as_string();
  }
  if (node.is_array()) {
    std::vector<std::string> items;
    for (const JsonNode& item : node.items()) {
      items.push_back(setting_text(item));
    }
    return fmt::format("[{}]", join(items, ","));
  }
  return node.is_bool() ? fmt::to_string(node.as_bool()) : format_exact(node.as_double());
}

CaseId identify(const JsonNode& root) {
  CaseId id;
  id.test = fmt::format("{}{}", root.at("forward_only").as_bool() ? "Forward/" : "TrainStep/",
                        root.at("layer").as_string());
  const JsonNode config = root.at("config");
  for (const std::string& key : config.keys()) {
    id.params[key] = setting_text(config.at(key));
  }
  id.params["batch"] = fmt::to_string(decode<std::int64_t>(root.at("batch_size"), Rule::kPositive));
  if (const std::int64_t threads = root.at("threads").as_int(); threads != 1) {
    id.params["threads"] = fmt::to_string(threads);
  }
  if (const std::string timer = root.at("timer").as_string(); timer != "host") {
    id.params["timer"] = timer;
  }
  return id;
}

}  // namespace

Results decode_layer_bench(const JsonNode& root) {
  require_first_version(root);
  const CaseId id = identify(root);
  CaseResult result{.name = case_name(id),
                    .test = id.test,
                    .params = id.params,
                    .binary = kProgram,
                    .environment = environment_key(decode<Environment>(root.at("environment")))};
  std::vector<double> times_ns;
  double peak_bytes = 0;
  for (const JsonNode& run : root.at("results").items()) {
    times_ns.push_back(decode<double>(run.at("runtime"), Rule::kPositive) * 1e9);
    peak_bytes = decode<double>(run.at("memory_stats").at("max_memory"), Rule::kNonNegative);
  }
  if (times_ns.empty()) {
    root.at("results").fail("it holds no run");
  }
  set_measurement(times_ns, peak_bytes, result);
  result.notes.push_back({Remark::kPeakHasInputs});
  return {.run = {.command = kProgram}, .cases = {result}};
}

void pair_layer_twins(std::vector<CaseResult>& cases) {
  const auto layer_of = [](const CaseResult* result) {
    return std::string_view(result->test).substr(result->test.find('/') + 1);
  };
  std::map<std::string, std::vector<CaseResult*>> alike;
  for (CaseResult& result : cases) {
    if (result.ungated && result.binary == kProgram && result.step_ns &&
        result.find(metric::kPeakMemory) != nullptr) {
      const std::string step = result.test.substr(0, result.test.find('/'));
      alike[case_name({step, "", result.params}) + result.environment].push_back(&result);
    }
  }
  for (auto& [settings, layers] : alike) {
    std::ranges::sort(layers, {}, [](const CaseResult* result) { return result->test.size(); });
    for (CaseResult* const result : layers) {
      // At the latest it finds itself.
      const CaseResult& twin = **std::ranges::find_if(layers, [&](const CaseResult* other) {
        return layer_of(result).ends_with(layer_of(other));
      });
      if (!result->twin && twin.test != result->test) {
        result->twin = {*twin.step_ns, twin.find(metric::kPeakMemory)->current};
        result->notes.push_back({Remark::kTwinIs, {twin.test}});
        result->metrics.push_back({.name = metric::kOverhead,
                                   .unit = Unit::kTimes,
                                   .shown_only = true,
                                   .current = *result->step_ns / *twin.step_ns});
      }
    }
  }
}

}  // namespace perfgate
