#include "measure/host_memory.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <map>
#include <vector>

#include "measure/mappings.h"
#include "support/temp_folder.h"

namespace perfgate {
namespace {

/// On a machine with 1 MiB available and these other files.
std::int64_t free_bytes_with(const std::map<std::string, std::string>& files) {
  TempFolder root;
  root.write("proc/meminfo", "MemTotal: 4096 kB\nMemAvailable:    1024 kB\n");
  for (const auto& [name, text] : files) {
    root.write(name, text);
  }
  return available_memory_bytes(root.path());
}

TEST(FreeMemory, IsTheLeastOfTheHostAndEveryEnclosingCgroup) {
  EXPECT_EQ(free_bytes_with({}), 1 << 20);
  EXPECT_EQ(free_bytes_with(
                {{"proc/self/cgroup", "0::/jobs/one\n"},
                 {"sys/fs/cgroup/jobs/one/memory.max", "max\n"},
                 {"sys/fs/cgroup/jobs/memory.max", "9000\n"},
                 {"sys/fs/cgroup/jobs/memory.current", "5000\n"},
                 {"sys/fs/cgroup/jobs/memory.stat", "inactive_file 1500\nactive_file 500\n"}}),
            6000);
  EXPECT_EQ(free_bytes_with({{"proc/self/cgroup", "5:cpu:/\n4:memory:/hidden/by/a/container\n"},
                             {"sys/fs/cgroup/memory/memory.limit_in_bytes", "3000\n"},
                             {"sys/fs/cgroup/memory/memory.usage_in_bytes", "1000\n"}}),
            2000);
}

TEST(MemoryCap, RefusesALargeAllocationOnlyWhileItLives) {
  const auto reserve = [](std::size_t bytes) { std::vector<char>().reserve(bytes); };
  {
    const MemoryCap cap(16 << 20);
    EXPECT_NO_THROW(reserve(1 << 20));
    EXPECT_THROW(reserve(256 << 20), std::bad_alloc);
  }
  EXPECT_NO_THROW(reserve(256 << 20));
}

TEST(MappedBytes, LeaveOutAThreadsHeapButNoOtherMappingAtSuchAnAddress) {
  constexpr std::size_t kBlock = 64 << 20;
  constexpr std::size_t kUsed = 32 << 10;
  auto* const room =
      static_cast<char*>(mmap(nullptr, 3 * kBlock, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_NE(room, MAP_FAILED);
  char* const block = room + kBlock - reinterpret_cast<std::uintptr_t>(room) % kBlock;
  const std::int64_t before = mapped_bytes();
  mprotect(block, kUsed, PROT_READ | PROT_WRITE);
  EXPECT_EQ(mapped_bytes(), before);
  munmap(block + kUsed, kUsed);
  EXPECT_EQ(mapped_bytes() - before, kUsed);
  munmap(room, 3 * kBlock);
}

}  // namespace
}  // namespace perfgate
