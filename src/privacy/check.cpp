#include "privacy/check.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/isclose.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/minimum.h>
#include <ATen/ops/ones_like.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <mutex>
#include <numbers>
#include <utility>

#include "privacy/watch.h"

namespace dpnn::privacy {
namespace {

/// Mixing moves a loss most when few samples stay.
constexpr std::int64_t kFewSamples = 4;
/// So many random losses of a sound model are all above as many others once in 600 million times.
constexpr int kDraws = 16;

/// LibTorch's default generators for the devices in use, as they were at the start.
class Generators {
 public:
  explicit Generators(const Tensors& tensors) {
    std::vector<at::Device> devices{at::kCPU};
    for (const at::Tensor& tensor : tensors) {
      if (std::ranges::count(devices, tensor.device()) == 0) {
        devices.push_back(tensor.device());
      }
    }
    for (const at::Device device : devices) {
      at::Generator generator = at::globalContext().defaultGenerator(device);
      const std::scoped_lock lock(generator.mutex());
      states_.emplace_back(generator, generator.get_state());
    }
  }

  /// Gives whether any had been drawn from.
  bool rewind() {
    bool drawn = false;
    for (auto& [generator, state] : states_) {
      const std::scoped_lock lock(generator.mutex());
      drawn = drawn || !generator.get_state().equal(state);
      generator.set_state(state);
    }
    return drawn;
  }

 private:
  std::vector<std::pair<at::Generator, at::Tensor>> states_;
};

/// A batch that is made of these rows of the real one. Those in `kept` are at `places` in it.
struct Variation {
  const char* name;
  at::Tensor rows;
  at::Tensor kept;
  at::Tensor places;
};

/// Which of `after` differ from `before` by more than rounding does.
at::Tensor moved(const at::Tensor& before, const at::Tensor& after, double tolerance) {
  const auto typical = before.abs().nan_to_num(0, 0, 0).median().item<double>();
  return at::isclose(after, before, tolerance, tolerance * (typical + 1e-3), /*equal_nan=*/true)
      .logical_not();
}

class Check {
 public:
  Check(const Trainable& trainable, const PrivacyEngine::Losses& losses, const Tensors& batch)
      : trainable_(&trainable), losses_(&losses), batch_(&batch), generators_(trainable.tensors) {}

  void run() {
    const auto restore = c10::make_scope_exit([&] { generators_.rewind(); });
    // Steps of the golden ratio follow no period, and part most neighbours.
    const at::Tensor scattered = all_.to(at::kDouble).mul_(std::numbers::phi).frac_().lt(0.5);
    const at::Tensor others = scattered.logical_not();
    for (const at::Tensor& half : {scattered, others, all_.lt(all_.size(0) / 2)}) {
      require_own_rows(half);
    }

    const Forward base = seeded(all_);
    const bool draws = generators_.rewind();
    const at::Tensor again = seeded(all_).losses;
    loose_ = base.is_coarse ? 5e-2 : 1e-3;
    repeats_ = !moved(base.losses, again, 0).any().item<bool>();
    is_random_ = draws || moved(base.losses, again, loose_).any().item<bool>();
    for (const at::Tensor& kept :
         {all_.masked_select(scattered), all_.masked_select(others).slice(0, -kFewSamples)}) {
      const at::Tensor swapped =
          kept.slice(0, 0, 1).repeat(all_.sizes()).index_copy_(0, kept, kept);
      require_same_losses(base, {"swapped", swapped, kept, kept});
      require_same_losses(base, {"dropped", kept, kept, all_.slice(0, 0, kept.size(0))});
    }
  }

 private:
  [[nodiscard]] Tensors select(const at::Tensor& rows) const {
    Tensors tensors;
    for (const at::Tensor& tensor : *batch_) {
      tensors.push_back(tensor.index_select(0, rows.to(tensor.device())));
    }
    return tensors;
  }

  [[nodiscard]] Forward forward(const at::Tensor& rows) const {
    try {
      Forward result = watch_forward(*losses_, select(rows));
      result.losses = result.losses.detach().to(at::kCPU, at::kDouble);
      return result;
    } catch (const c10::Error& error) {
      TORCH_CHECK(false, kEngine, "the losses failed on ", rows.size(0), " of the batch's ",
                  all_.size(0), " samples. They must take any number, and get all the samples' ",
                  "data from their arguments. The error was: ", error.msg());
    }
  }

  Forward seeded(const at::Tensor& rows) {
    generators_.rewind();
    return forward(rows);
  }

  void require_own_rows(const at::Tensor& chosen) const {
    const at::Tensor losses = call_losses(*losses_, select(all_));
    const auto factors = collect(*trainable_, losses, chosen.to(losses.options()));
    const ExactMode exact;
    for (std::size_t index = 0; index < factors.size(); ++index) {
      if (factors[index].is_empty()) {
        continue;
      }
      // A sample that is not finite has NaN in its row, whichever losses are chosen.
      const at::Tensor squares = factors[index].squared_norms().values.cpu().nan_to_num(0, 0, 0);
      TORCH_CHECK(
          squares.masked_fill(chosen, 0).max().item<double>() <=
              1e-14 * squares.abs().max().item<double>(),
          kEngine, "in the layer of ", trainable_->describe(index),
          ", one sample's loss reaches another's row. Row i of each layer's input must be sample "
          "i, "
          "so transpose a time-first input, do not reorder the batch, and use "
          "dpnn::PositionEmbedding for positions. After the layer, nothing may mix samples, as "
          "BatchNorm or a mean over axis 0 does");
    }
  }

  void require_same_losses(const Forward& base, const Variation& variation) {
    const Forward varied = seeded(variation.rows);
    // With other shapes or places, the rounding and dropout's masks differ too.
    const bool alike = repeats_ && varied.shapes == base.shapes && !base.sorts;
    const at::Tensor before = base.losses.index_select(0, variation.kept);
    const at::Tensor after = varied.losses.index_select(0, variation.places);
    const at::Tensor changed = moved(before, after, alike ? 1e-5 : loose_);
    const auto are_many = [](const at::Tensor& flags) {
      return 4 * flags.sum().item<std::int64_t>() > flags.size(0);
    };
    bool mixes = alike ? changed.any().item<bool>() : are_many(changed);
    if (mixes && !alike) {
      mixes = is_random_ ? shifts_in_every_draw(variation)
                         : are_many(changed & ~after.sub(before).abs().le(20 * rounding_of(base)));
    }
    TORCH_CHECK(!mixes, kEngine, "a sample's loss changed when other samples were ", variation.name,
                ", so one sample could move the result by more than max_norm. Compute each loss "
                "from its own sample: divide by its own count of labels and not by the batch's "
                "count or size, and use no statistic of the batch, as BatchNorm in training does");
  }

  /// How far the losses move when the parameters' last bits do. Where large terms cancel, that is
  /// far.
  double rounding_of(const Forward& base) {
    Tensors saved;
    const auto restore = c10::make_scope_exit([&] {
      for (std::size_t index = 0; index < saved.size(); ++index) {
        trainable_->tensors[index].detach().copy_(saved[index]);
      }
    });
    for (const at::Tensor& parameter : trainable_->tensors) {
      saved.push_back(parameter.detach().clone());
      parameter.detach().mul_(1 + 1e-6);
    }
    return seeded(all_).losses.sub(base.losses).abs().nan_to_num(0, 0, 0).mean().item<double>();
  }

  /// Whether most kept samples' random losses have ranges that do not meet.
  [[nodiscard]] bool shifts_in_every_draw(const Variation& variation) const {
    at::Tensor least;
    at::Tensor most;
    at::Tensor varied_least;
    at::Tensor varied_most;
    for (int draw = 0; draw < kDraws; ++draw) {
      const at::Tensor own = forward(all_).losses.index_select(0, variation.kept);
      const at::Tensor varied = forward(variation.rows).losses.index_select(0, variation.places);
      least = draw == 0 ? own : at::minimum(least, own);
      most = draw == 0 ? own : at::maximum(most, own);
      varied_least = draw == 0 ? varied : at::minimum(varied_least, varied);
      varied_most = draw == 0 ? varied : at::maximum(varied_most, varied);
      const at::Tensor rose = varied_least.gt(most).logical_and(moved(most, varied_least, loose_));
      const at::Tensor fell = varied_most.lt(least).logical_and(moved(least, varied_most, loose_));
      if (2 * rose.logical_or(fell).sum().item<std::int64_t>() <= variation.kept.size(0)) {
        return false;
      }
    }
    return true;
  }

  const Trainable* trainable_;
  const PrivacyEngine::Losses* losses_;
  const Tensors* batch_;
  Generators generators_;
  at::Tensor all_ = at::arange(batch_->front().size(0), at::kLong);
  double loose_ = 0;      ///< How far a loss may move by rounding, when shapes differ.
  bool repeats_ = false;  ///< The same seed gives the same bits.
  bool is_random_ = false;
};

}  // namespace

void check_independence(const Trainable& trainable, const PrivacyEngine::Losses& losses,
                        const Tensors& batch) {
  Check(trainable, losses, batch).run();
}

}  // namespace dpnn::privacy
