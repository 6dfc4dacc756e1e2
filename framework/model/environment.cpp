#include "model/environment.h"

#include <array>
#include <cctype>

#include "io/text.h"

namespace perfgate {
namespace {

std::string slug(std::string_view text) {
  std::string words;
  for (const unsigned char letter : text.substr(0, 48)) {
    const bool kept = letter < 128 && (std::isalnum(letter) != 0 || letter == '.');
    words += kept ? static_cast<char>(std::tolower(letter)) : ' ';
  }
  return join(split(words, ' '), "-");
}

/// Under these two, LibTorch counts a GPU's memory in another way, or not at all.
std::pair<bool, bool> way_of_counting(const Environment& environment) {
  const auto has = [&](const char* word) {
    return environment.device == "cuda" && environment.allocator.find(word) != std::string::npos;
  };
  return {has("cudaMallocAsync"), has("PYTORCH_NO_CUDA_MEMORY_CACHING")};
}

}  // namespace

bool is_same_kind_of_device(const Environment& one, const Environment& other) {
  return one.device == other.device && (one.gpu == kMockGpu) == (other.gpu == kMockGpu);
}

bool counts_memory_alike(const Environment& one, const Environment& other) {
  return way_of_counting(one) == way_of_counting(other);
}

Scope scope_between(const Environment& stored, const Environment& current) {
  if (!is_same_kind_of_device(stored, current) || stored.torch != current.torch) {
    return Scope::kNothing;
  }
  if (stored.torch_build != current.torch_build || stored.kernels != current.kernels ||
      stored.gpu != current.gpu || !counts_memory_alike(stored, current)) {
    return Scope::kCounts;
  }
  return stored == current ? Scope::kTime : Scope::kMemory;
}

std::string environment_key(const Environment& environment) {
  const auto& [device, torch, torch_build, kernels, cpu, gpu, build_type, allocator] = environment;
  const std::array parts{device, torch, torch_build, kernels, cpu, gpu, build_type, allocator};
  const std::string hardware = gpu.empty() ? cpu.substr(0, cpu.find(", ")) : gpu;
  return fmt::format("{}{}-{}-{}", slug(device), torch.empty() ? "" : "-torch" + slug(torch),
                     slug(hardware), stable_hash(join(parts, "\n")).substr(8));
}

bool is_key_of_mock_gpu(const std::string& key) {
  return key.find(slug(kMockGpu)) != std::string::npos;
}

}  // namespace perfgate
