#include "sources/ops/engine/calls.h"

#include <c10/core/GradMode.h>
#include <torch/csrc/jit/frontend/function_schema_parser.h>

#include <algorithm>

#include "io/text.h"
#include "libtorch/runtime.h"
#include "sources/ops/config/near_matches.h"
#include "sources/ops/engine/modules.h"

namespace perfgate::ops {
namespace {

constexpr std::string_view kFunctional = "torch.nn.functional.";

/// How Python's spellings start, and what stands there in the dispatcher's. The first match holds.
const std::vector<std::pair<std::string, std::string>>& spellings() {
  static const std::vector<std::pair<std::string, std::string>> kSpellings{
      {"torch.ops.aten.", "aten::"}, {std::string(kFunctional), "aten::"},
      {"torch.Tensor.", "aten::"},   {"torch.linalg.", "aten::linalg_"},
      {"torch.fft.", "aten::fft_"},  {"torch.special.", "aten::special_"},
      {"torch.", "aten::"}};
  return kSpellings;
}

struct AtenName {
  std::string name;                     ///< "aten::add".
  std::optional<std::string> overload;  ///< Empty for the one that has no name.
};

AtenName to_aten_name(std::string name) {
  if (name == fmt::format("{}cross_entropy", kFunctional)) {
    name += "_loss";
  }
  for (const auto& [python, aten] : spellings()) {
    if (name.starts_with(python)) {
      name.replace(0, python.size(), aten);
      break;
    }
  }
  const std::size_t dot = name.find('.');
  if (dot == std::string::npos) {
    return {name, std::nullopt};
  }
  return {name.substr(0, dot), name.substr(dot) == ".default" ? "" : name.substr(dot + 1)};
}

[[noreturn]] void refuse_name(const std::string& name) {
  std::vector<std::string> known;
  for (const auto& [registered, builder] : registry().operators) {
    known.push_back(registered);
  }
  for (const auto& [module, kind] : module_kinds()) {
    known.push_back(module);
  }
  const std::vector<std::string> modules = known;
  for (const std::string& operator_name : operator_names()) {
    known.push_back(operator_name);
    for (const auto& [python, aten] : spellings()) {
      if (name.starts_with(python) && operator_name.starts_with(aten)) {
        known.push_back(python + operator_name.substr(aten.size()));
      }
    }
  }
  std::string hint = suggest(name, known);
  if (hint.empty()) {
    hint = name.starts_with("torch.nn.") && !name.starts_with(kFunctional)
               ? "; the modules are " + join(modules, ", ")
               : suggest("aten::" + name, known);
  }
  throw NameError(fmt::format("there is no operator \"{}\"{}", one_line(name), hint));
}

/// The overloads that the name leaves open.
std::vector<const Overload*> candidates(const std::string& written, const AtenName& aten) {
  std::vector<const Overload*> found;
  std::vector<std::string> names;
  for (const Overload& overload : find_overloads(aten.name)) {
    const std::string& name = overload.schema->overload_name();
    names.push_back(name.empty() ? "default" : name);
    if (!aten.overload || *aten.overload == name) {
      found.push_back(&overload);
    }
  }
  if (names.empty()) {
    refuse_name(written);
  }
  if (found.empty()) {
    throw NameError(fmt::format("{} has no overload \"{}\"; it has {}", aten.name,
                                one_line(*aten.overload), join(names, ", ")));
  }
  return found;
}

/// PARAM gives an ATen operator its schema as a build argument. Schemas change between releases,
/// so only the overload's name is taken from it.
void apply_schema(const Arguments& build, AtenName& aten) {
  if (build.args.empty() && build.kwargs.empty()) {
    return;
  }
  if (build.args.size() != 1 || !build.args[0].isString() || !build.kwargs.empty()) {
    throw BuildError(aten.name + " takes no build arguments but its schema");
  }
  const std::string& schema = build.args[0].toStringRef();
  const AtenName named = to_aten_name(schema.substr(0, schema.find('(')));
  if (named.name != aten.name) {
    throw BuildError(
        fmt::format("this is the schema of {}, not of {}", one_line(named.name), aten.name));
  }
  aten.overload = named.overload.value_or("");
}

/// torch.nn.functional's `inplace` chooses between two ATen operators.
void apply_inplace(AtenName& aten, Arguments& input) {
  c10::IValue inplace = false;
  if (const auto keyword = input.kwargs.extract("inplace")) {
    inplace = keyword.mapped();
  } else if (aten.name == "aten::relu" && input.args.size() == 2) {
    inplace = input.args.back();
    input.args.pop_back();
  }
  if (!inplace.isBool()) {
    throw Error("inplace must be true or false");
  }
  aten.name += inplace.toBool() ? "_" : "";
}

Binding choose_overload(const std::string& name, const std::vector<const Overload*>& overloads,
                        const Arguments& input, c10::Device device) {
  std::vector<const c10::FunctionSchema*> schemas;
  schemas.reserve(overloads.size());
  for (const Overload* overload : overloads) {
    schemas.push_back(overload->schema);
  }
  // A trace gives every argument by position, and "aten::sum" there is the overload with no name.
  const bool as_traced = name.starts_with("aten::") && input.kwargs.empty() &&
                         input.args.size() == schemas[0]->arguments().size();
  if (as_traced && schemas.size() > 1 && schemas[0]->overload_name().empty()) {
    try {
      return bind_arguments({schemas[0]}, input, device);
    } catch (const Error&) {
      return bind_arguments(schemas, input, device);
    }
  }
  const bool pinned = name.find('.') != std::string::npos;
  return bind_arguments(schemas, input, device, as_traced && pinned);
}

BoundCall bind_aten(const std::string& name, const Arguments& build, Arguments input,
                    c10::Device device) {
  AtenName aten = to_aten_name(name);
  apply_schema(build, aten);
  if (name.starts_with(kFunctional)) {
    apply_inplace(aten, input);
  }
  const std::vector<const Overload*> overloads = candidates(name, aten);
  Binding binding = choose_overload(name, overloads, input, device);
  const Overload& overload = *overloads[binding.overload];
  const c10::FunctionSchema& schema = *overload.schema;
  if (!(device.is_cuda() ? overload.runs_on_cuda : overload.runs_on_cpu)) {
    throw Unavailable(fmt::format("this LibTorch has no {} kernel for {}",
                                  device.is_cuda() ? "CUDA" : "CPU", aten.name));
  }
  BoundCall call{std::move(binding.stack),
                 overload.call,
                 overload.writes,
                 !schema.returns().empty() && schema.returns()[0].alias_info() != nullptr,
                 {}};
  if (std::ranges::any_of(schema.arguments(), &c10::Argument::is_out)) {
    call.returns_first = false;
    call.run = [run = overload.call](Stack& stack) {
      const c10::NoGradGuard no_grad;  // Autograd refuses out=.
      run(stack);
    };
  }
  return call;
}

const c10::FunctionSchema* parse_signature(const std::string& name, const std::string& arguments) {
  static std::map<std::string, c10::FunctionSchema> cache;
  const std::string text = fmt::format("{}({}) -> ()", name.substr(name.rfind('.') + 1), arguments);
  const auto found = cache.find(text);
  return found != cache.end() ? &found->second
                              : &cache.emplace(text, torch::jit::parseSchema(text)).first->second;
}

BuildArguments bind_constructor(const std::string& name, const ModuleKind& kind,
                                const Arguments& build, c10::Device device) {
  std::vector<const c10::FunctionSchema*> schemas;
  schemas.reserve(kind.constructors.size());
  for (const std::string& own : kind.constructors) {
    schemas.push_back(
        parse_signature(name, fmt::format("{}{}Device? device=None, ScalarType? dtype=None", own,
                                          own.empty() ? "" : ", ")));
  }
  try {
    const Binding binding = bind_arguments(schemas, build, device);
    BuildArguments named;
    for (std::size_t at = 0; at < binding.stack.size(); ++at) {
      named[schemas[binding.overload]->arguments()[at].name()] = binding.stack[at];
    }
    return named;
  } catch (const Unavailable&) {
    throw;
  } catch (const Error& error) {
    throw BuildError(error.what());
  }
}

BoundCall bind_module(const std::string& name, const Arguments& build, const Arguments& input,
                      c10::Device device, bool rehearsal) {
  const ModuleKind& kind = module_kinds().at(name);
  const BuildArguments named = bind_constructor(name, kind, build, device);
  const c10::FunctionSchema* const forward = parse_signature("forward", kind.forward);
  BoundCall call;
  call.arguments = bind_arguments({forward}, input, device).stack;
  call.returns_first = named.contains("inplace") && named.at("inplace").toBool();
  call.writes = {call.returns_first};
  if (!rehearsal) {
    const Layer layer = kind.make(named);
    call.parameters = place_layer(layer, named);
    call.run = layer.forward;
  }
  return call;
}

BoundCall bind_registered(const Operator& op, const Arguments& input) {
  if (!op.forward) {
    throw Error("the registered operator has no forward");
  }
  BoundCall call{input.args, nullptr, {op.in_place}, op.in_place, op.parameters};
  for (const auto& [keyword, value] : input.kwargs) {
    call.arguments.push_back(value);
  }
  // The values pass through the stack, where a sequence or a restore may replace them.
  call.run = [forward = op.forward, arguments = Arguments(input)](Stack& stack) mutable {
    const auto exchange = [&] {
      auto slot = std::swap_ranges(arguments.args.begin(), arguments.args.end(), stack.begin());
      for (auto& [keyword, value] : arguments.kwargs) {
        std::swap(value, *slot++);
      }
    };
    exchange();
    const c10::IValue result = forward(arguments);
    exchange();
    stack.assign(1, result);
  };
  return call;
}

}  // namespace

BoundCall bind_call(const std::string& name, const Arguments& build, const Arguments& input,
                    c10::Device device, bool rehearsal) {
  if (const auto own = registry().operators.find(name); own != registry().operators.end()) {
    return rehearsal ? BoundCall() : bind_registered(own->second(build, device), input);
  }
  if (const std::string reason = why_absent(name); !reason.empty()) {
    throw Unavailable(reason);
  }
  return module_kinds().contains(name) ? bind_module(name, build, input, device, rehearsal)
                                       : bind_aten(name, build, input, device);
}

void check_name(const std::string& name) {
  if (!registry().operators.contains(name) && !module_kinds().contains(name) &&
      why_absent(name).empty()) {
    candidates(name, to_aten_name(name));
  }
}

std::string why_absent(const std::string& name) {
  for (const std::string_view start :
       {"SplitTableBatchedEmbeddingBags", "fbgemm::", "torchvision::", "torchaudio::"}) {
    if (name.starts_with(start) && !registry().operators.contains(name) &&
        find_overloads(to_aten_name(name).name).empty()) {
      const std::size_t colons = start.find("::");
      return fmt::format("it needs {}, which this program does not have",
                         colons == std::string::npos ? "fbgemm" : start.substr(0, colons));
    }
  }
  return "";
}

}  // namespace perfgate::ops
