// The registrations of <perfgate/ops.h>, and its two ways to run a config in this process.

#include "io/error.h"
#include "io/text.h"
#include "measure/host_memory.h"
#include "sources/ops/engine/calls.h"
#include "sources/ops/engine/runner.h"
#include "sources/ops/engine/workload.h"

namespace perfgate::ops {
namespace {

template <class Function>
bool add(std::map<std::string, Function>& known, const std::string& name, Function function) {
  if (!function) {
    throw Error(fmt::format("\"{}\" cannot be registered as an empty function", one_line(name)));
  }
  if (!known.emplace(name, std::move(function)).second) {
    throw Error(fmt::format("\"{}\" is already registered", one_line(name)));
  }
  return true;
}

std::vector<Result> run_all(const JsonNode& config, const RunOptions& options) {
  Runner runner(options);
  const std::vector<Case> cases = load_cases(config, runner.torch_device());
  const std::int64_t available_bytes = available_memory_bytes();
  for (const Case& one : cases) {
    check_memory(one, runner.torch_device().is_cpu(), available_bytes);
  }
  std::vector<Result> results;
  results.reserve(cases.size());
  for (const Case& one : cases) {
    results.push_back(runner.run(one));
  }
  return results;
}

}  // namespace

Registry& registry() {
  static Registry known;
  return known;
}

bool register_operator(const std::string& name, OperatorBuilder builder) {
  return add(registry().operators, name, std::move(builder));
}

bool register_iterator(const std::string& name, Iterator iterator) {
  return add(registry().iterators, name, std::move(iterator));
}

bool register_data_generator(const std::string& name, DataGenerator generator) {
  return add(registry().generators, name, std::move(generator));
}

std::vector<Result> run_file(const std::filesystem::path& config, const RunOptions& options) {
  return run_all(JsonNode::read_file(config), options);
}

std::vector<Result> run_json(const std::string& config, const RunOptions& options) {
  return run_all(JsonNode::parse(config, "config"), options);
}

}  // namespace perfgate::ops
