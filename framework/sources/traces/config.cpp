#include "sources/traces/config.h"

#include <ATen/core/function_schema.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "io/error.h"
#include "io/text.h"
#include "libtorch/contents.h"
#include "libtorch/dtypes.h"
#include "libtorch/operators.h"
#include "sources/ops/config/describe.h"

namespace perfgate::replay {
namespace {

using ops::Value;
using Kind = Value::Kind;

/// Longer lists of offsets or lengths would swamp the file, and are left as zeros.
constexpr std::size_t kMaxWrittenValues = 4096;
constexpr const char* kArgsKey = "\"args\"";

/// `kind` is an Argument's, in the singular.
Value scalar(std::string_view kind, const std::string& text) {
  if (const auto whole = parse_number<std::int64_t>(text); whole && kind != "float") {
    return {.kind = kind == "bool" ? Kind::kBool : Kind::kInt, .integer = *whole};
  }
  const double number = parse_number<double>(text).value_or(0);
  return {.kind = Kind::kFloat,
          .real = std::isnan(number) ? NAN : number};  // A config has no "-nan".
}

Value tensor(const TensorType& type, const Input& contents) {
  if (type.number) {
    return scalar(type.dtype == "long" ? "int" : "float", fmt::to_string(contents.values.front()));
  }
  const char* const dtype = find_stored_dtype(type.dtype)->name;
  if (dtype == nullptr) {
    throw Error("a config has no dtype " + type.dtype);
  }
  Value value{.kind = Kind::kTensor,
              .dtype = dtype,
              .shape = type.sizes,
              .device = type.on_host ? "cpu" : "",
              .requires_grad = false};
  if (type.strides != contiguous_strides(type.sizes)) {
    value.strides = type.strides;
  }
  if (const std::size_t listed = contents.values.size();
      listed > 0 && listed <= kMaxWrittenValues && static_cast<double>(listed) == type.extent()) {
    for (const double element : contents.values) {
      value.items.push_back({.kind = Kind::kInt, .integer = static_cast<std::int64_t>(element)});
    }
  } else if (is_integer(type)) {
    value.range = {contents.low, contents.high};
  }
  return value;
}

/// `perfgate ops` puts what has no device on the one that it was asked to run on.
Value device(const Trace& trace, const Call& call, const c10::Argument& parameter,
             const std::string& name) {
  const bool transfer = std::ranges::any_of(
      call.inputs(), [&](std::int64_t tensor) { return trace.tensors[tensor].on_host; });
  if (name != "cpu" && parameter.type()->str().ends_with('?') && !transfer) {
    return {};
  }
  return {.kind = Kind::kDevice, .text = name == "host" ? "cpu" : name};
}

/// Throws an Error if a config cannot express them.
ops::Spec arguments(const Plan& plan, std::size_t call_index) {
  const Call& call = plan.trace.calls[call_index];
  auto parameter = find_operator(call.op).schema->arguments().begin();
  auto contents = plan.call_contents[call_index].begin();
  const auto item = [&](std::string_view kind, const std::string& text) {
    if (!kind.ends_with("tensor")) {
      return scalar(kind, text);
    }
    const std::int64_t index = parse_number<std::int64_t>(text).value_or(kNoTensor);
    if (index == kNoTensor && !parameter->type()->str().starts_with("Tensor?")) {
      throw Error("a config cannot give an undefined tensor for " + parameter->name());
    }
    return index == kNoTensor ? Value() : tensor(plan.trace.tensors[index], *contents++);
  };
  ops::Spec spec;
  for (const auto& [kind, text] : call.args) {
    Value& value = spec.args.emplace_back();
    if (kind == "str") {
      value = {.kind = Kind::kString, .text = text};
    } else if (kind == "device") {
      value = device(plan.trace, call, *parameter, text);
    } else if (kind.ends_with('s')) {
      value.kind = Kind::kList;
      for (const std::string_view piece : split(text, ',')) {
        value.items.push_back(item(kind.substr(0, kind.size() - 1), std::string(piece)));
      }
    } else if (kind != "none") {
      value = item(kind, text);
    }
    ++parameter;
  }
  return spec;
}

/// Gives the first input a name that holds a hash of the rest. PARAM's format has no other place
/// for one.
std::string with_checksum(std::string text) {
  if (const std::size_t first = text.find(kArgsKey); first != std::string::npos) {
    text.insert(first, fmt::format(R"("name":"perfgate replay {}",)", stable_hash(text)));
  }
  return text;
}

}  // namespace

Config make_config(Plan& plan) {
  std::map<std::string, std::vector<std::string>> inputs;
  std::set<std::string> seen;
  std::map<std::int64_t, std::string> problems;
  for (std::int64_t index = 0; index < std::ssize(plan.trace.calls); ++index) {
    const Call& call = plan.trace.calls[index];
    if (call.opaque) {
      continue;
    }
    try {
      const std::string input = ops::to_json(arguments(plan, index));
      if (seen.insert(call.op + input).second) {
        inputs[call.op].push_back(input);
      }
    } catch (const Error& error) {
      problems[index] = error.what();
    }
  }
  for (std::size_t step = 0; step < plan.operators.size(); ++step) {
    if (const auto found = problems.find(plan.trace.steps[step].call); found != problems.end()) {
      plan.operators[step].problem = found->second;
    }
  }
  std::vector<std::string> entries;
  entries.reserve(inputs.size());
  for (const auto& [op, cases] : inputs) {
    entries.push_back(
        fmt::format("  \"{}\": {{\"config\": [{{\"build\": [], \"input\": [\n    {}\n  ]}}]}}", op,
                    join(cases, ",\n    ")));
  }
  return {with_checksum(fmt::format("{{\n{}\n}}\n", join(entries, ",\n"))), std::ssize(seen)};
}

bool is_made_config(const std::string& text) {
  const std::size_t start = text.find("\"name\"");
  const std::size_t end = text.find(kArgsKey, start);
  return end != std::string::npos &&
         with_checksum(std::string(text).erase(start, end - start)) == text;
}

}  // namespace perfgate::replay
