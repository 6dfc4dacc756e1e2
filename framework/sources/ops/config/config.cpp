#include "sources/ops/config/config.h"

#include <algorithm>
#include <numeric>

#include "io/error.h"
#include "io/text.h"
#include "sources/ops/config/spec_reader.h"
#include "sources/ops/config/tensor_spec.h"

namespace perfgate::ops {
namespace {

using Variants = std::vector<std::shared_ptr<const Variant>>;

/// The "build" or the "input" of one item of an entry's "config".
struct Sweep {
  JsonNode parent;
  std::vector<JsonNode> specs;
  bool macros = false;
  const Iterator* iterator = nullptr;  ///< A registered one, which comes after the macros.
  bool unread = false;                 ///< It belongs to an operator that this build lacks.
};

struct Block {
  std::shared_ptr<const Entry> entry;
  std::size_t index;
  Sweep build;
  Sweep input;
  std::string skip_reason;
};

void check_limit(double cases, const JsonNode& node) {
  if (cases > kMaxCases) {
    node.fail(fmt::format("this brings the config to at least {} cases, past the limit of {}",
                          format_exact(cases), kMaxCases));
  }
}

/// Roughly what a config's expanded arguments take.
class Weight {
 public:
  /// Throws an Error at `node` past the limit.
  void add(const Spec& spec, double copies, const JsonNode& node) {
    std::size_t bytes = 0;
    for (const auto& [keyword, value] : spec.kwargs) {
      bytes += keyword.size();
    }
    for_each_value(spec, [&](const Value& value) {
      const std::size_t elements = value.kind == Value::Kind::kTensor ? value.items.size() : 0;
      bytes += sizeof(Value) * (1 + elements) + value.name.size() + value.text.size() +
               value.device.size() +
               sizeof(std::int64_t) * (value.shape.size() + value.strides.size());
    });
    bytes_ += static_cast<double>(bytes) * copies;
    if (bytes_ > kMaxExpandedBytes) {
      node.fail("this expands the config past the limit of " + format_bytes(kMaxExpandedBytes));
    }
  }

 private:
  double bytes_ = 0;
};

/// The first of `valid` stands for a missing key.
std::string read_choice(const JsonNode& entry, const std::string& key,
                        const std::vector<std::string>& valid) {
  const auto node = entry.find(key);
  if (!node || node->is_null()) {
    return valid.front();
  }
  if (std::ranges::find(valid, node->as_string()) == valid.end()) {
    node->fail_expecting("one of " + join(valid, ", "));
  }
  return node->as_string();
}

/// Refuses references, unless they are to one of `steps` earlier steps or to the case's input.
Spec read_checked(const JsonNode& node, Odometer* odometer, std::optional<std::int64_t> steps) {
  Spec spec = read_spec(node, odometer);
  for_each_value(spec, [&](const Value& value) {
    const bool output = value.kind == Value::Kind::kOutput;
    if ((output || value.kind == Value::Kind::kInput) && !steps) {
      node.fail("the types \"input\" and \"output\" belong in the arguments of a sequence's steps");
    }
    if (output && (value.integer < 0 || value.integer >= *steps || value.item < 0)) {
      node.fail(fmt::format("there is no item {} of an earlier step number {}", value.item,
                            value.integer));
    }
  });
  return spec;
}

std::vector<Step> read_sequence(const JsonNode& node) {
  std::vector<Step> steps;
  for (const JsonNode& step : node.items()) {
    step.allow_only({"op", "build", "args", "kwargs"});
    const auto build = step.find("build");
    if (build) {
      build->allow_only({"args", "kwargs"});
    }
    steps.push_back({step.at("op").as_string(),
                     build ? read_checked(*build, nullptr, std::nullopt) : Spec(),
                     read_checked(step, nullptr, std::ssize(steps)), step});
  }
  if (steps.empty()) {
    node.fail("a sequence needs a step");
  }
  return steps;
}

Sweep read_sweep(const JsonNode& entry, const JsonNode& item, const std::string& key,
                 const Vocabulary& vocabulary, bool unread) {
  const auto list = key == "input" ? item.at(key) : item.find(key);
  Sweep sweep{.parent = item, .specs = {}, .unread = unread};
  if (list && !list->is_null()) {
    // The batch form has one build, and no list round it.
    sweep.specs = key == "build" && list->is_object() ? std::vector{*list} : list->items();
  }
  if (key == "input" && sweep.specs.empty()) {
    list->fail("expected at least one input");
  }
  if (!unread) {
    std::vector<std::string> names{"DefaultConfigIterator", "DummyConfigIterator",
                                   "RangeConfigIterator"};
    for (const auto& [name, iterator] : vocabulary.iterators) {
      names.push_back(name);
    }
    const std::string name = read_choice(entry, key + "_iterator", names);
    const auto registered = vocabulary.iterators.find(name);
    sweep.iterator = registered == vocabulary.iterators.end() ? nullptr : &registered->second;
    sweep.macros = sweep.iterator != nullptr || name == "RangeConfigIterator";
  }
  return sweep;
}

void read_entry(const std::string& name, const JsonNode& node, const Vocabulary& vocabulary,
                std::vector<Block>& blocks) {
  node.allow_only({"build_iterator", "input_iterator", "build_data_generator",
                   "input_data_generator", "sequence", "config"});
  const auto sequence = node.find("sequence");
  const std::string absent = !sequence && vocabulary.why_absent ? vocabulary.why_absent(name) : "";
  std::vector<std::string> generators{kDefaultGenerator};
  generators.insert(generators.end(), vocabulary.generators.begin(), vocabulary.generators.end());
  const auto generator = [&](const char* key) {
    const auto given = node.find(key);  // PARAM's example of the batch form doubles the colon.
    const bool doubled =
        given && given->is_string() && given->as_string() == "PyTorch::DefaultDataGenerator";
    return absent.empty() && !doubled ? read_choice(node, key, generators) : kDefaultGenerator;
  };
  const auto entry = std::make_shared<const Entry>(
      Entry{name, generator("build_data_generator"), generator("input_data_generator"),
            sequence ? read_sequence(*sequence) : std::vector<Step>(), node});

  const std::vector<JsonNode> items = node.at("config").items();
  if (items.empty()) {
    node.at("config").fail("expected at least one item");
  }
  for (std::size_t index = 0; index < items.size(); ++index) {
    const JsonNode& item = items[index];
    item.allow_only({"build", "input"});
    blocks.push_back({entry, index, read_sweep(node, item, "build", vocabulary, !absent.empty()),
                      read_sweep(node, item, "input", vocabulary, !absent.empty()), absent});
    if (sequence && !blocks.back().build.specs.empty()) {
      item.at("build").fail("in a sequence, each step has its own \"build\"");
    }
  }
}

/// Before any registered iterator, which can be counted only by running it.
double count(const Sweep& sweep, Weight& estimate) {
  double total = 0;
  for (const JsonNode& node : sweep.specs) {
    Odometer odometer;
    if (sweep.macros) {
      const Spec first = read_spec(node, &odometer);
      check_limit(odometer.combinations(), sweep.parent);
      estimate.add(first, odometer.combinations(), node);
    }
    total += odometer.combinations();
  }
  return std::max(total, 1.0);
}

void expand_spec(const Sweep& sweep, std::size_t index, Weight& weight, Variants& variants) {
  const JsonNode& node = sweep.specs[index];
  const std::size_t first = variants.size();
  const auto emit = [&](const Spec& spec) {
    check_limit(static_cast<double>(variants.size() + 1), node);
    weight.add(spec, 1, node);
    const std::string id =
        sweep.macros ? fmt::format("{}_{}", index, variants.size() - first) : fmt::to_string(index);
    variants.push_back(std::make_shared<const Variant>(Variant{spec, id, node}));
  };
  const auto check_and_emit = [&](const Spec& spec) {
    for_each_value(spec, [&](const Value& value) {
      if (value.kind == Value::Kind::kTensor && !tensor_fault(value).empty()) {
        node.fail("the iterator gave a bad tensor: " + tensor_fault(value));
      }
    });
    emit(spec);
  };
  if (sweep.unread) {
    emit({});
    return;
  }
  node.allow_only({"args", "kwargs", "id", "name"});
  Odometer odometer;
  do {
    const Spec spec = read_checked(node, sweep.macros ? &odometer : nullptr, std::nullopt);
    if (sweep.iterator != nullptr) {
      (*sweep.iterator)(spec, check_and_emit);
    } else {
      emit(spec);
    }
  } while (odometer.advance());
}

Variants expand(const Sweep& sweep, Weight& weight) {
  if (sweep.specs.empty()) {
    return {std::make_shared<const Variant>(Variant{std::nullopt, "0", sweep.parent})};
  }
  Variants variants;
  for (std::size_t index = 0; index < sweep.specs.size(); ++index) {
    expand_spec(sweep, index, weight, variants);
  }
  return variants;
}

}  // namespace

bool is_batch_form(const JsonNode& config) {
  return config.find("op_name") && config.at("op_name").is_string();
}

std::vector<Case> read_cases(const JsonNode& config, const Vocabulary& vocabulary) {
  std::vector<Block> blocks;
  std::vector<std::string> names = config.keys();
  if (is_batch_form(config)) {
    config.allow_only({"op_name", "op_info", "build_id", "config_build_id", "run_options"});
    read_entry(config.at("op_name").as_string(), config.at("op_info"), vocabulary, blocks);
    names.clear();
  }
  for (const std::string& name : names) {
    if (name != "schema_version") {
      read_entry(name, config.at(name), vocabulary, blocks);
    } else if (config.at(name).as_int() != 1) {
      config.at(name).fail_expecting("1, the only version that this perfgate reads");
    }
  }
  double total = 0;
  Weight estimate;
  for (const Block& block : blocks) {
    total += count(block.build, estimate) * count(block.input, estimate);
    check_limit(total, block.input.parent);
  }

  std::vector<Case> cases;
  Weight weight;
  for (const Block& block : blocks) {
    const Variants builds = expand(block.build, weight);
    const Variants inputs = expand(block.input, weight);
    check_limit(static_cast<double>(cases.size() + builds.size() * inputs.size()),
                block.input.parent);
    for (const auto& build : builds) {
      for (const auto& input : inputs) {
        cases.push_back({block.entry, fmt::format("{}|{}|{}", block.index, build->id, input->id),
                         build, input, block.skip_reason});
      }
    }
  }
  if (cases.empty()) {
    config.fail("this config has no case");
  }
  return cases;
}

void check_memory(const Case& one, bool runs_on_host, std::int64_t available_bytes) {
  double bytes = 0;
  const auto add = [&](const Value& value) {
    if (value.kind == Value::Kind::kTensor &&
        (value.device.empty() ? runs_on_host : value.device == "cpu")) {
      bytes += storage_bytes(value);
    }
  };
  for (const auto& variant : {one.build, one.input}) {
    if (variant->spec) {
      for_each_value(*variant->spec, add);
    }
  }
  for (const Step& step : one.entry->sequence) {
    for_each_value(step.input, add);
  }
  if (bytes > static_cast<double>(available_bytes)) {
    one.input->node.fail(fmt::format(
        "the tensors of {} need {}, but only {} of memory is available", one_line(one.run_id()),
        format_bytes(bytes), format_bytes(static_cast<double>(available_bytes))));
  }
}

std::vector<std::size_t> select_cases(const std::vector<Case>& cases, const std::string& resume_id,
                                      const std::string& stop_id) {
  const auto index_of = [&](const std::string& id, const char* role) {
    const auto found = std::ranges::find(cases, id, &Case::run_id);
    if (found == cases.end()) {
      throw Error(fmt::format(
          "no case has the {} id \"{}\"; the first is \"{}\", and --list shows them all", role,
          one_line(id), one_line(cases.front().run_id())));
    }
    return static_cast<std::size_t>(found - cases.begin());
  };
  const std::size_t first = resume_id.empty() ? 0 : index_of(resume_id, "resume");
  const std::size_t end = stop_id.empty() ? cases.size() : index_of(stop_id, "stop");
  if (end <= first) {
    throw Error(fmt::format("the stop id \"{}\" leaves no case to run", one_line(stop_id)));
  }
  std::vector<std::size_t> indices(end - first);
  std::iota(indices.begin(), indices.end(), first);
  return indices;
}

}  // namespace perfgate::ops
