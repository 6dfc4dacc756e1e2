#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace perfgate {

/// The name of the simulated card in the project's tests. Nothing that is measured on it says
/// anything of a real one, so its baselines apply to no other and are never committed.
inline constexpr std::string_view kMockGpu = "perfgate mock GPU";

/// Where a measurement was taken. Host names and driver versions are no part of it.
struct Environment {
  std::string device;       ///< "cpu" or "cuda".
  std::string torch;        ///< LibTorch's version. Empty without it.
  std::string torch_build;  ///< Its maths library and CUDA version, such as "mkl+cu13.0".
  /// The CPU's instruction set and any cap on it, or cuDNN's version; then any interpreter, and
  /// LibTorch's threads where the program chooses them.
  std::string kernels;
  std::string cpu;  ///< Name, family, model and cache sizes.
  std::string gpu;
  std::string build_type;
  std::string allocator;

  bool operator==(const Environment&) const = default;
  static void fields(auto& self, auto& field) {
    field("device", self.device);
    field("torch", self.torch);
    field("torch_build", self.torch_build);
    field("kernels", self.kernels);
    field("cpu", self.cpu);
    field.sparse("gpu", self.gpu);
    field("build_type", self.build_type);
    field("allocator", self.allocator);
  }
};

/// How much of a baseline holds in another environment. Each level includes those before it.
enum class Scope : std::uint8_t {
  kNothing,
  kCounts,  ///< Work and the peak of operator outputs.
  kMemory,  ///< Peak memory with kernel scratch, and allocations.
  kTime,
};

/// Whether a baseline from one means anything in the other, if only as a figure to show.
bool is_same_kind_of_device(const Environment& one, const Environment& other);
bool counts_memory_alike(const Environment& one, const Environment& other);
Scope scope_between(const Environment& stored, const Environment& current);

/// The name of the environment's baseline folder, such as "cpu-torch2.13.0-amd-epyc-1a2b3c4d".
std::string environment_key(const Environment& environment);
bool is_key_of_mock_gpu(const std::string& key);

/// Switches and versions that affect speed but are no part of the key, by name.
using GlobalSettings = std::map<std::string, std::string>;

}  // namespace perfgate
