// A C interface to the layer steps and to perfgate's tensor memory counter, for native.py.
// A function that returns text returns null on failure; last_error() then says why.

#include <map>
#include <memory>
#include <string>

#include "io/codec.h"
#include "layers/per_sample.h"
#include "layers/steps.h"
#include "layers/whole_steps.h"
#include "libtorch/runtime.h"
#include "measure/host.h"

namespace {

using layers::StepKind;

/// A contiguous tensor that Python may copy.
struct Exported {
  std::string dtype;
  std::vector<std::int64_t> sizes;
  std::int64_t address = 0;

  static void fields(auto& self, auto& field) {
    field("dtype", self.dtype);
    field("sizes", self.sizes);
    field("address", self.address);
  }
};

struct State {
  std::unique_ptr<perfgate::Device> device = perfgate::open_device(c10::kCPU);
  std::vector<layers::Step> steps;
  layers::Tensors exported;
  std::string text;
};

State& state() {
  static State instance;
  return instance;
}

const char* answer(const std::function<std::string()>& action) {
  try {
    state().text = action();
    return state().text.c_str();
  } catch (const std::exception& error) {
    state().text = error.what();
    return nullptr;
  }
}

/// `model` is a torch::nn layer's name, or "simple_cnn".
layers::LayerConfig dpnn_config(const std::string& model) {
  return model == "simple_cnn" ? layers::simple_cnn()
                               : layers::read_layer_config(layers::opacus_config_file(),
                                                           layers::with_grad_samples(model));
}

layers::StepSpec spec_of(const std::string& model, const std::string& side, std::int64_t batch) {
  const auto config = dpnn_config(model);
  const std::map<std::string, layers::StepSpec> sides{
      {"dpnn", {config, StepKind::kTrainStep, batch}},
      {"dpnn_sparse", {config, StepKind::kSparseTrainStep, batch}},
      {"torch_nn", {config.twin(), StepKind::kTrainStep, batch}},
      {"vmap", {config.twin(), StepKind::kGradsByVmap, batch}},
      {"loop", {config.twin(), StepKind::kGradsByLoop, batch}}};
  return sides.at(side);
}

Exported export_tensor(const at::Tensor& tensor) {
  const auto& kept = state().exported.emplace_back(tensor.detach().contiguous());
  return {std::string(c10::getDtypeNames(kept.scalar_type()).first), kept.sizes().vec(),
          reinterpret_cast<std::intptr_t>(kept.const_data_ptr())};
}

}  // namespace

extern "C" {

const char* last_error() { return state().text.c_str(); }

/// Gives the whole process the gate's allocator settings, and returns the environment as JSON.
const char* set_up() {
  return answer([] {
    perfgate::apply_allocator_policy();
    auto environment = perfgate::describe_environment(*state().device);
    environment.build_type = LAYERS_BUILD_TYPE;
    return perfgate::encode(environment).to_line();
  });
}

const char* config_file() {
  return answer([] { return layers::opacus_config_file().string(); });
}

/// Returns the step's number.
const char* add_step(const char* model, const char* side, std::int64_t batch) {
  return answer([&] {
    perfgate::seed_generators(0);
    state().steps.push_back(layers::make_step(spec_of(model, side, batch), c10::kCPU));
    return std::to_string(state().steps.size() - 1);
  });
}

/// The same for a whole training step. `side` is "plain", "private", "stock" or "first".
const char* add_whole_step(const char* model, const char* side) {
  return answer([&] {
    using enum layers::Training;
    const std::map<std::string, layers::Training> sides{{"plain", kPlain},
                                                        {"private", kPrivate},
                                                        {"stock", kPrivateStock},
                                                        {"first", kFirstEachTime}};
    perfgate::seed_generators(0);
    state().steps.push_back({layers::make_whole_step(model, sides.at(side), c10::kCPU), {}});
    return std::to_string(state().steps.size() - 1);
  });
}

const char* run_step(std::int64_t number, std::int64_t times) {
  return answer([&] {
    const auto& run = state().steps.at(number).run;
    for (; times > 0; --times) {
      run();
    }
    return std::string();
  });
}

/// JSON with the data and weights that add_step() draws, and dpnn's per-sample gradients for them.
const char* export_example(const char* model, std::int64_t batch) {
  return answer([&] {
    perfgate::seed_generators(0);
    layers::Workload workload(dpnn_config(model), batch, c10::kCPU);
    const auto& inputs = workload.model().inputs;
    std::map<std::string, std::map<std::string, Exported>> groups;
    groups["data"]["labels"] = export_tensor(workload.labels());
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      groups["data"][workload.model().input_names[index]] = export_tensor(inputs[index]);
    }
    const auto rows = layers::grads_by_dpnn(workload);
    const auto names = workload.parameter_names();
    for (std::size_t index = 0; index < rows.size(); ++index) {
      groups["weights"][names[index]] = export_tensor(workload.parameters()[index]);
      groups["rows"][names[index]] = export_tensor(rows[index]);
    }
    return perfgate::encode(groups).to_line();
  });
}

/// Frees the steps and the exported tensors.
void release() {
  state().steps.clear();
  state().exported.clear();
}

void set_counting(bool counting) { state().device->set_counting(counting); }
void reset_peak() { state().device->reset_peak(); }
std::int64_t live_bytes() { return state().device->memory().live_bytes; }
std::int64_t peak_bytes() { return state().device->memory().peak_bytes; }

}  // extern "C"
