#include "sources/ops/engine/bound_case.h"

#include "io/codec.h"
#include "libtorch/runtime.h"
#include "sources/ops/engine/data.h"
#include "sources/ops/engine/workload.h"

namespace perfgate::ops {
namespace {

/// Gives each kind of fault its place in the config.
auto locate_faults(const JsonNode& name, const JsonNode& build, const JsonNode& input,
                   const auto& action) {
  try {
    return action();
  } catch (const Unavailable&) {
    throw;
  } catch (const NameError& error) {
    name.fail(error.what());
  } catch (const BuildError& error) {
    build.fail(error.what());
  } catch (const Error& error) {
    input.fail(error.what());
  }
}

Arguments generate(const std::string& generator, const Variant& variant,
                   const DataContext& context) {
  if (!variant.spec) {
    return {};
  }
  const auto own = registry().generators.find(generator);
  return locate_faults(variant.node, variant.node, variant.node, [&] {
    return own == registry().generators.end() ? make_arguments(*variant.spec, context)
                                              : own->second(*variant.spec, context.device);
  });
}

BoundCase bind_sequence(const Case& one, const Arguments& input, DataContext context) {
  if (!input.kwargs.empty()) {
    one.input->node.fail("a sequence takes only \"args\", which its steps refer to by number");
  }
  BoundCase bound;
  context.resolve = [&](const Value& reference) -> c10::IValue {
    const auto index = static_cast<std::size_t>(reference.integer);
    if (reference.kind == Value::Kind::kOutput) {
      bound.promises.push_back(
          {make_placeholder(), index, static_cast<std::size_t>(reference.item)});
      return bound.promises.back().placeholder;
    }
    if (index >= input.args.size()) {
      throw Error(fmt::format("there is no input {}: the case {} has {}, counted from 0",
                              reference.integer, one.id, input.args.size()));
    }
    return input.args[index];
  };
  for (const Step& step : one.entry->sequence) {
    bound.calls.push_back(locate_faults(step.node, step.node, step.node, [&] {
      const Arguments build = make_arguments(step.build, context);
      return bind_call(step.op, build, make_arguments(step.input, context), context.device,
                       context.rehearsal);
    }));
  }
  return bound;
}

void check_names(const Entry& entry) {
  if (entry.sequence.empty()) {
    codec::at_node(entry.node, [&] { check_name(entry.name); });
  }
  for (const Step& step : entry.sequence) {
    codec::at_node(step.node.at("op"), [&] { check_name(step.op); });
  }
}

}  // namespace

BoundCase bind_case(const Case& one, c10::Device device, bool rehearsal) {
  const Entry& entry = *one.entry;
  const DataContext context{device, rehearsal, nullptr};
  const Arguments build = generate(entry.build_generator, *one.build, context);
  const Arguments input = generate(entry.input_generator, *one.input, context);
  if (!entry.sequence.empty()) {
    return bind_sequence(one, input, context);
  }
  return {{locate_faults(entry.node, one.build->node, one.input->node,
                         [&] { return bind_call(entry.name, build, input, device, rehearsal); })},
          {}};
}

std::vector<Case> load_cases(const JsonNode& config, c10::Device device) {
  Vocabulary vocabulary{registry().iterators, {}, &why_absent};
  for (const auto& [name, generator] : registry().generators) {
    vocabulary.generators.push_back(name);
  }
  std::vector<Case> cases = read_cases(config, vocabulary);
  const Entry* checked = nullptr;
  for (Case& one : cases) {
    const Entry& entry = *one.entry;
    if (std::exchange(checked, &entry) != &entry) {
      check_names(entry);
    }
    // What a registered generator gives is known only by running it.
    if (one.skip_reason.empty() && !registry().generators.contains(entry.build_generator) &&
        !registry().generators.contains(entry.input_generator)) {
      try {
        bind_case(one, device, true);
      } catch (const Unavailable& absence) {
        one.skip_reason = absence.what();
      }
    }
  }
  return cases;
}

}  // namespace perfgate::ops
