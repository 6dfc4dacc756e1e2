#include "libtorch/switches.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <torch/version.h>
#ifdef PERFGATE_CUDA_DEVICE
#include <ATen/cuda/tunable/Tunable.h>
#endif

#include <algorithm>
#include <array>
#include <limits>

#include "io/error.h"
#include "io/system.h"
#include "io/text.h"

namespace perfgate {
namespace {

using at::Context;
using State = std::int64_t;
using Words = std::vector<std::string_view>;

constexpr State kMaxThreads = 1024;

/// The libraries read these once, so nothing can put them back.
constexpr std::array kSpeedVariables{"CUBLASLT_WORKSPACE_SIZE",
                                     "CUBLAS_WORKSPACE_CONFIG",
                                     "CUDA_LAUNCH_BLOCKING",
                                     "DISABLE_ADDMM_CUDA_LT",
                                     "DNNL_DEFAULT_FPMATH_MODE",
                                     "DNNL_PRIMITIVE_CACHE_CAPACITY",
                                     "GOMP_SPINCOUNT",
                                     "KMP_BLOCKTIME",
                                     "LRU_CACHE_CAPACITY",
                                     "MKL_CBWR",
                                     "NVIDIA_TF32_OVERRIDE",
                                     "OMP_WAIT_POLICY",
                                     "ONEDNN_DEFAULT_FPMATH_MODE",
                                     "ONEDNN_PRIMITIVE_CACHE_CAPACITY",
                                     "TORCH_CUDNN_USE_HEURISTIC_MODE_B",
                                     "TORCH_CUDNN_V8_API_DISABLED",
                                     "TORCH_CUDNN_V8_API_LRU_CACHE_LIMIT",
                                     "TORCH_MKLDNN_MATMUL_MIN_DIM",
                                     "TORCH_MKLDNN_MATMUL_MIN_SIZE"};

struct Switch {
  const char* name;
  State (*get)();
  void (*set)(State);
  Words words{"off", "on"};  ///< For each state from zero. A state with no word is a number.
};

Context& context() { return at::globalContext(); }

template <auto Get, auto Set, auto Owner = &context>
Switch member(const char* name, Words words = {"off", "on"}) {
  using Value = decltype((Owner().*Get)());
  return {name, [] { return static_cast<State>((Owner().*Get)()); },
          [](State state) { (Owner().*Set)(static_cast<Value>(state)); }, std::move(words)};
}

/// The older allowTF32 getters throw once a program has used the newer setters, and the older
/// setters change several of these at once.
template <at::Float32Backend Backend, at::Float32Op Op>
Switch precision(const char* name, Words words) {
  using enum at::Float32Precision;
  return {name,
          [] {
            const at::Float32Precision now = context().float32Precision(Backend, Op);
            return State{now == TF32} + 2 * State{now == BF16};
          },
          [](State state) {
            context().setFloat32Precision(Backend, Op, std::array{IEEE, TF32, BF16}.at(state));
          },
          std::move(words)};
}

template <auto Get, auto Set>
Switch reduction(const char* name) {
  return {name,
          [] { return static_cast<State>((context().*Get)()); },
          [](State state) { (context().*Set)(state == 0, state < 2); },
          {"on", "off", "off, without split-k"}};
}

/// A digit for each of at::SDPBackend, from 1, with the first choice leading.
State sdp_priority() {
  State digits = 0;
  for (const at::SDPBackend backend : context().sDPPriorityOrder()) {
    digits = 10 * digits + static_cast<State>(backend) + 1;
  }
  return digits;
}

void set_sdp_priority(State digits) {
  std::vector<std::int64_t> order;
  for (const char digit : fmt::to_string(digits)) {
    order.push_back(digit - '1');
  }
  context().setSDPPriorityOrder(order);
}

State flushes_denormals() {
  const volatile float smallest_normal = std::numeric_limits<float>::min();
  return State{smallest_normal / 2 == 0};
}

void set_threads(State threads) {
  if (threads < 1 || threads > kMaxThreads) {
    throw Error(fmt::format("it asks for {} threads, and the limit is {}", threads, kMaxThreads));
  }
  at::set_num_threads(static_cast<int>(threads));
}

#ifdef PERFGATE_CUDA_DEVICE
using Tuning = at::cuda::tunable::TuningContext;
Tuning& tuning() { return *at::cuda::tunable::getTuningContext(); }
#endif

const std::vector<Switch>& switches() {
  using C = Context;
  using enum at::Float32Backend;
  using enum at::Float32Op;
  static const std::vector<Switch> kSwitches{
      {"threads", [] { return State{at::get_num_threads()}; }, &set_threads, {}},
      {"flush_denormal", &flushes_denormals, [](State on) { C::setFlushDenormal(on != 0); }},
      {"deterministic", [] { return State{context().deterministicAlgorithms()}; },
       [](State on) {
         context().setDeterministicAlgorithms(on != 0, context().deterministicAlgorithmsWarnOnly());
       }},
      {"deterministic_warn_only", [] { return State{context().deterministicAlgorithmsWarnOnly()}; },
       [](State on) {
         context().setDeterministicAlgorithms(context().deterministicAlgorithms(), on != 0);
       }},
      member<&C::deterministicFillUninitializedMemory, &C::setDeterministicFillUninitializedMemory>(
          "deterministic_fill"),
      {"sparse_checks", [] { return State{context().checkSparseTensorInvariants() == true}; },
       [](State on) { context().setCheckSparseTensorInvariants(on != 0); }},

      member<&C::userEnabledMkldnn, &C::setUserEnabledMkldnn>("mkldnn"),
      member<&C::deterministicMkldnn, &C::setDeterministicMkldnn>("mkldnn_deterministic"),
      precision<MKLDNN, MATMUL>("mkldnn_fp32_matmul", {"ieee", "tf32", "bf16"}),
      precision<MKLDNN, CONV>("mkldnn_fp32_conv", {"ieee", "tf32", "bf16"}),
      precision<MKLDNN, RNN>("mkldnn_fp32_rnn", {"ieee", "tf32", "bf16"}),
      member<&C::userEnabledNNPACK, &C::setUserEnabledNNPACK>("nnpack"),
      member<&C::allowFP16ReductionCPU, &C::setAllowFP16ReductionCPU>("cpu_fp16_reduction"),
      member<&C::qEngine, &C::setQEngine>("quantized_engine",
                                          {"none", "fbgemm", "qnnpack", "onednn", "x86"}),

      member<&C::userEnabledCuDNN, &C::setUserEnabledCuDNN>("cudnn"),
      member<&C::benchmarkCuDNN, &C::setBenchmarkCuDNN>("cudnn_benchmark"),
      member<&C::benchmarkLimitCuDNN, &C::setBenchmarkLimitCuDNN>("cudnn_benchmark_limit", {}),
      member<&C::deterministicCuDNN, &C::setDeterministicCuDNN>("cudnn_deterministic"),
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 13
      member<&C::cudnnDepthwiseKernel, &C::setCuDNNDepthwiseKernel>("cudnn_depthwise",
                                                                    {"auto", "cudnn", "native"}),
#endif
      precision<CUDA, MATMUL>("tf32_matmul", {"off", "on"}),
      precision<CUDA, CONV>("tf32_cudnn", {"off", "on"}),
      precision<CUDA, RNN>("tf32_rnn", {"off", "on"}),
      reduction<&C::allowFP16ReductionCuBLAS, &C::setAllowFP16ReductionCuBLAS>("fp16_reduction"),
      reduction<&C::allowBF16ReductionCuBLAS, &C::setAllowBF16ReductionCuBLAS>("bf16_reduction"),
      member<&C::allowFP16AccumulationCuBLAS, &C::setAllowFP16AccumulationCuBLAS>(
          "fp16_accumulation"),
      member<&C::blasPreferredBackend, &C::setBlasPreferredBackend>(
          "blas_backend", {"default", "cublas", "cublaslt", "ck"}),
      member<&C::linalgPreferredBackend, &C::setLinalgPreferredBackend>(
          "linalg_backend", {"default", "cusolver", "magma"}),
      {"sm_carveout",
       [] { return State{context()._SMCarveout_EXPERIMENTAL().value_or(0)}; },
       [](State count) {
         context()._setSMCarveout_EXPERIMENTAL(
             count == 0 ? std::nullopt : std::optional(static_cast<std::int32_t>(count)));
       },
       {}},
#ifdef PERFGATE_CUDA_DEVICE
      member<&Tuning::IsTunableOpEnabled, &Tuning::EnableTunableOp, &tuning>("tunable_op"),
      member<&Tuning::IsTuningEnabled, &Tuning::EnableTuning, &tuning>("tunable_op_tuning"),
#endif

      member<&C::userEnabledFlashSDP, &C::setSDPUseFlash>("sdp_flash"),
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 11
      member<&C::userEnabledFA3SDP, &C::setSDPUseFA3>("sdp_fa3"),
#endif
      member<&C::userEnabledMemEfficientSDP, &C::setSDPUseMemEfficient>("sdp_efficient"),
      member<&C::userEnabledMathSDP, &C::setSDPUseMath>("sdp_math"),
      member<&C::userEnabledCuDNNSDP, &C::setSDPUseCuDNN>("sdp_cudnn"),
      member<&C::userEnabledOverrideableSDP, &C::setSDPUseOverrideable>("sdp_overrideable"),
      member<&C::allowFP16BF16ReductionMathSDP, &C::setAllowFP16BF16ReductionMathSDP>(
          "sdp_math_reduction"),
      {"sdp_priority", &sdp_priority, &set_sdp_priority, {}},
  };
  return kSwitches;
}

std::string word_for(const Switch& entry, State state) {
  return state >= 0 && state < std::ssize(entry.words) ? std::string(entry.words[state])
                                                       : fmt::to_string(state);
}

[[noreturn]] void refuse(std::string_view name, std::string_view stored, std::string_view now,
                         std::string_view why) {
  throw Error(fmt::format("the setting {} has changed from {} to {}, and cannot be put back: {}",
                          name, one_line(stored), now, why));
}

}  // namespace

GlobalSettings read_switches() {
  GlobalSettings settings;
  for (const Switch& entry : switches()) {
    settings[entry.name] = word_for(entry, entry.get());
  }
  std::vector<std::string> variables;
  for (const char* name : kSpeedVariables) {
    if (const std::string value = environment_variable(name); !value.empty()) {
      variables.push_back(fmt::format("{}={}", name, one_line(value)));
    }
  }
  settings["variables"] = variables.empty() ? "none" : join(variables, " ");
  return settings;
}

SwitchStates::SwitchStates(const GlobalSettings& settings) {
  GlobalSettings stored = settings;
  // In older baselines, which lack the second, one switch stood for both.
  if (const auto both = stored.find("tf32_cudnn");
      both != stored.end() && both->second != read_switches().at(both->first)) {
    stored.emplace("tf32_rnn", both->second);
  }
  for (std::size_t index = 0; index < switches().size(); ++index) {
    const Switch& entry = switches()[index];
    const auto found = stored.find(entry.name);
    if (found == stored.end()) {
      continue;
    }
    const auto word = std::ranges::find(entry.words, found->second);
    const auto number = parse_number<State>(found->second);
    if (word == entry.words.end() && !(number && entry.words.empty())) {
      refuse(entry.name, found->second, word_for(entry, entry.get()), "it has no such value");
    }
    states.emplace_back(index, number ? *number : word - entry.words.begin());
  }
}

SwitchGuard::SwitchGuard(const SwitchStates& wanted) {
  for (const auto& [index, state] : wanted.states) {
    const Switch& entry = switches()[index];
    const State now = entry.get();
    if (now == state) {
      continue;
    }
    std::string why = "LibTorch keeps its own value";
    try {
      entry.set(state);
    } catch (const std::exception& error) {
      why = split(error.what(), '\n').at(0);
    }
    const State reached = entry.get();
    if (reached != now) {
      previous_.states.emplace_back(index, now);
    }
    if (reached != state) {
      put_back();
      refuse(entry.name, word_for(entry, state), word_for(entry, now), why);
    }
  }
}

void SwitchGuard::put_back() {
  for (const auto& [index, state] : previous_.states) {
    switches()[index].set(state);
  }
}

void require_restorable(const GlobalSettings& stored, const Trace& trace, c10::Device device) {
  const GlobalSettings now = read_switches();
  const auto require_same = [&](const std::string& name, const char* why) {
    if (stored.contains(name) && now.contains(name) && stored.at(name) != now.at(name)) {
      refuse(name, stored.at(name), now.at(name), why);
    }
  };
  require_same("variables", "the libraries read them only once");
  if (stored.contains("threads") && stored.at("threads") != "1") {
    require_same("flush_denormal", "each of LibTorch's threads has its own");
  }
  if (!device.is_cuda()) {
    return;
  }
  require_same("tunable_op_tuning", "the replay would use the kernels that the case has tuned");
  if (std::ranges::any_of(trace.calls, [](const Call& call) {
        return !call.opaque && call.op.find("conv") != std::string::npos;
      })) {
    for (const char* name : {"cudnn_benchmark", "cudnn_benchmark_limit"}) {
      require_same(name, "the replay would use the plans that cuDNN has chosen for the case");
    }
  }
}

}  // namespace perfgate
