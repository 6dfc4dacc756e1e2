#include "libtorch/runtime.h"

#include <ATen/ops/empty.h>
#include <c10/core/CPUAllocator.h>

#include <thread>

#include "support/expect.h"

namespace perfgate {
namespace {

at::Tensor allocate(std::int64_t bytes) { return at::empty({bytes}, at::kByte); }

class CpuMemory : public testing::Test {
 protected:
  CpuMemory() {
    device->set_counting(true);
    device->reset_peak();
  }
  ~CpuMemory() override { device->set_counting(false); }

  std::int64_t live() { return device->memory().live_bytes - start.live_bytes; }
  std::int64_t peak() { return device->memory().peak_bytes - start.live_bytes; }

  std::unique_ptr<Device> device = open_device(c10::kCPU);
  MemoryState start = device->memory();
};

TEST_F(CpuMemory, ThePeakIsExactlyTheBytesRequested) {
  const at::Tensor kept = allocate(1001);
  allocate(333);
  allocate(7);
  EXPECT_EQ(live(), 1001);
  EXPECT_EQ(peak(), 1334);
  EXPECT_EQ(device->memory().allocations - start.allocations, 3);
  device->reset_peak();
  EXPECT_EQ(peak(), 1001);
}

TEST_F(CpuMemory, OtherThreadsAllocationsAndFreesAreCounted) {
  at::Tensor tensor = allocate(100);
  std::thread([&] { tensor = allocate(50); }).join();
  EXPECT_EQ(live(), 50);
  EXPECT_EQ(peak(), 150);
}

TEST_F(CpuMemory, RawScratchIsCounted) {
  void* const scratch = c10::GetCPUAllocator()->raw_allocate(640);
  EXPECT_EQ(live(), 640);
  c10::GetCPUAllocator()->raw_deallocate(scratch);
  EXPECT_EQ(live(), 0);
}

TEST_F(CpuMemory, ABlockIsCountedOutOnlyIfItWasCountedIn) {
  at::Tensor counted = allocate(100);
  device->set_counting(false);
  at::Tensor uncounted = allocate(20);
  void* const scratch = c10::GetCPUAllocator()->raw_allocate(3);
  counted.reset();
  device->set_counting(true);
  uncounted.reset();
  c10::GetCPUAllocator()->raw_deallocate(scratch);
  EXPECT_EQ(live(), 0);
  EXPECT_EQ(peak(), 100);
}

TEST_F(CpuMemory, WhileTimingALargeBlockIsReusedButNeverSharedOrCounted) {
  constexpr std::int64_t kBytes = 1 << 20;
  device->set_counting(false);
  const void* const freed = allocate(kBytes).data_ptr();
  const at::Tensor other_size = allocate(kBytes - 64);
  const at::Tensor reused = allocate(kBytes);
  EXPECT_EQ(reused.data_ptr(), freed);
  EXPECT_NE(allocate(kBytes).data_ptr(), freed);
  EXPECT_EQ(peak(), 0);
}

TEST(SelectDevice, AnAbsentOrMisspeltDeviceIsAnErrorAndNotTheCpu) {
  EXPECT_TRUE(select_device("cpu").is_cpu());
  EXPECT_ERROR(select_device("cuda:99"), "cuda:99 was asked for");
  for (const char* name : {"cuda:-1", "cuda:x", "gpu"}) {
    EXPECT_ERROR(select_device(name), name, "auto, cpu, cuda, cuda:N");
  }
}

}  // namespace
}  // namespace perfgate
