// Uses what the loader and the unwinder must get right, and prints where its code lies.

#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <thread>

#include "library.h"

namespace {

thread_local int own_number = 7;
alignas(64) std::array<char, 100'000> zeros;
std::array words{"zero", "one", "two"};

[[gnu::noinline]] void fail() { throw std::runtime_error(words.at(zeros.back() + 1)); }

std::uintptr_t place_in_page(const void* code) {
  return reinterpret_cast<std::uintptr_t>(code) % 4096;
}

}  // namespace

int main() {
  std::thread([] { std::cout << own_number++ << ' '; }).join();
  try {
    fail();
  } catch (const std::exception& error) {
    std::cout << error.what() << ' ';
  }
  const auto beside = std::filesystem::canonical("/proc/self/exe").parent_path();
  std::cout << std::ifstream(beside / "../data/word").rdbuf() << ' ' << e2e_work() << '\n'
            << place_in_page(reinterpret_cast<void*>(fail)) << '\n'
            << place_in_page(dlsym(RTLD_NEXT, "e2e_divide")) << '\n';
}
