#include "privacy/randomness.h"

#include <ATen/ops/tensor.h>
#include <openssl/rand.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "kernels/apply.h"
#include "kernels/floats.h"
#include "kernels/gaussian.h"
#include "kernels/parallel.h"

namespace dpnn::privacy {
namespace {

/// So many values and their bits stay in the caches, and repay a call of the generator.
constexpr std::int64_t kNoiseBlock = 8192;
constexpr int kGridBits = 10;

template <class Word>
void fill_securely(std::span<Word> words) {
  TORCH_CHECK(RAND_priv_bytes(reinterpret_cast<unsigned char*>(words.data()),
                              static_cast<int>(words.size_bytes())) == 1,
              "dpnn: OpenSSL's random generator failed");
}

template <class Word>
class SecureWords {
 public:
  Word operator()() {
    if (left_ == 0) {
      fill_securely<Word>(words_);
      left_ = words_.size();
    }
    return words_.at(--left_);
  }

 private:
  std::array<Word, 256> words_{};
  std::size_t left_ = 0;
};

/// Gives `use` the standard normal values for each block of [0, count), with the block's start.
void for_normal_blocks(std::int64_t count,
                       c10::function_ref<void(std::int64_t, std::span<const float>)> use) {
  cpu::parallel_for(count, 4 * kNoiseBlock, [&](std::int64_t begin, std::int64_t end) {
    const std::function<std::uint32_t()> another_word = SecureWords<std::uint32_t>();
    std::vector<std::uint32_t> words(std::min(kNoiseBlock, end - begin + 1) / 2 * 2);
    std::vector<float> normals(words.size());
    for (std::int64_t first = begin; first < end; first += kNoiseBlock) {
      fill_securely<std::uint32_t>(words);
      cpu::standard_normals(words, normals, another_word);
      use(first, std::span(normals).first(std::min(kNoiseBlock, end - first)));
    }
  });
}

}  // namespace

double secure_name() { return static_cast<double>(SecureWords<std::uint64_t>()() >> 12); }

at::Tensor poisson_sample(std::int64_t size, double rate) {
  SecureWords<std::uint64_t> words;
  // The gaps between rows are geometric, so the cost follows the batch and not the data set.
  const auto gap = [&] {
    const double uniform = (static_cast<double>(words()) + 0.5) * 0x1p-64;
    return std::llround(
        std::min(std::floor(std::log(uniform) / std::log1p(-rate)), static_cast<double>(size)));
  };
  std::vector<std::int64_t> rows;
  for (std::int64_t row = gap(); row < size; row += 1 + gap()) {
    rows.push_back(row);
  }
  return at::tensor(rows, at::kLong);
}

void add_noise(const at::Tensor& total, double deviation, double divisor) {
  if (deviation == 0) {
    total.div_(divisor);
    return;
  }
  const double grid = std::ldexp(1.0, std::ilogb(deviation) - kGridBits);
  const cpu::Snap snap{.grid = grid, .spread = deviation / grid, .unit = grid / divisor};
  if (cpu::kernels_apply(cpu::Work::kLoops, total)) {
    auto* const values = total.data_ptr<float>();
    for_normal_blocks(total.numel(), [&](std::int64_t first, std::span<const float> normals) {
      cpu::add_and_snap({values + first, normals.size()}, normals.data(), snap);
    });
    return;
  }
  const at::Tensor noise = cpu::empty_floats(total.sizes());
  for_normal_blocks(total.numel(), [&](std::int64_t first, std::span<const float> normals) {
    std::ranges::copy(normals, noise.data_ptr<float>() + first);
  });
  total.copy_(total.to(at::kDouble)
                  .div_(grid)
                  .add_(noise.to(total.device()), snap.spread)
                  .round_()
                  .mul_(snap.unit));
}

}  // namespace dpnn::privacy
