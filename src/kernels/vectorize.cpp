#include "kernels/vectorize.h"

#include <ATen/Version.h>

namespace dpnn::cpu {

bool has_avx2() {
  static const bool answer = at::get_cpu_capability().starts_with("AVX");
  return answer;
}

bool has_avx512() {
  static const bool answer = at::get_cpu_capability() == "AVX512";
  return answer;
}

}  // namespace dpnn::cpu
