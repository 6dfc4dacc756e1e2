// Stands in for a profiler, through NVTX's interface for tools that are linked into the program.

#define NVTX_STATIC_INJECTION_IMPL
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <string>
#include <vector>

#include "measure/sampler.h"
#include "needs_gpu.h"

namespace perfgate::e2e {
namespace {

std::vector<std::string> calls;

int on_push(const char* name) {
  calls.push_back(std::string("push ") + name);
  return 0;
}

int on_pop() {
  calls.emplace_back("pop");
  return 0;
}

int attach(NvtxGetExportTableFunc_t get_table) {
  NvtxFunctionTable hooks = nullptr;
  unsigned int size = 0;
  static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS))
      ->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &hooks, &size);
  *hooks[NVTX_CBID_CORE_RangePushA] = reinterpret_cast<NvtxFunctionPointer>(&on_push);
  *hooks[NVTX_CBID_CORE_RangePop] = reinterpret_cast<NvtxFunctionPointer>(&on_pop);
  return 1;
}

using GpuNvtx = NeedsGpu;

TEST_F(GpuNvtx, EachTimedSliceIsARangeNamedForItsSeries) {
  const auto device = make_cuda_device(0);
  SystemClock clock;
  Sampler sampler(*device, clock, /*flush_cache=*/false);
  sampler.add("case", {.loop = [](std::int64_t /*iterations*/) {}}, 0);
  calls.clear();
  sampler.sample({.series = {"case"}, .min_rounds = 2});
  EXPECT_EQ(calls, (std::vector<std::string>{"push case", "pop", "push case", "pop"}));
}

}  // namespace
}  // namespace perfgate::e2e

extern "C" {
// NOLINTNEXTLINE(readability-identifier-naming): NVTX finds it by this name.
NvtxInitializeInjectionNvtxFunc_t InitializeInjectionNvtx2_fnptr = &perfgate::e2e::attach;
}
