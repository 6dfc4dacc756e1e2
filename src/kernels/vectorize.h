#pragma once

// Lets a plain loop use wide instructions where they exist, in a library built for any x86-64.

namespace dpnn::cpu {

/// Whether LibTorch's own kernels use AVX2 or better. ATEN_CPU_CAPABILITY can forbid it.
bool has_avx2();
bool has_avx512();

#ifdef __x86_64__
template <class Kernel>
[[gnu::target("avx2,fma"), gnu::flatten]] void run_with_avx2(const Kernel& kernel) {
  kernel();
}

template <class Kernel>
[[gnu::target("avx512f,avx512dq,avx512vl,avx2,fma"), gnu::flatten]] void run_with_avx512(
    const Kernel& kernel) {
  kernel();
}
#endif

/// For a kernel of sixteen lanes. Gives false, having done nothing, where there are fewer.
template <class Kernel>
bool try_with_avx512([[maybe_unused]] const Kernel& kernel) {
#ifdef __x86_64__
  if (has_avx512()) {
    run_with_avx512(kernel);
    return true;
  }
#endif
  return false;
}

/// Calls `kernel()`, compiled with all that it inlines for the best instructions at hand.
template <class Kernel>
void vectorized(const Kernel& kernel) {
#ifdef __x86_64__
  if (has_avx2()) {
    run_with_avx2(kernel);
    return;
  }
#endif
  kernel();
}

}  // namespace dpnn::cpu
