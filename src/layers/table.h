#pragma once

// What Embedding and EmbeddingBag do alike with their table.

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>

#include "gradients/lookups.h"

namespace dpnn::detail {

inline constexpr std::int64_t kNoPadding = -1;

/// A table, and how its lookups become gradients.
struct Table {
  at::Tensor weight;
  std::int64_t padding_id = kNoPadding;
  bool divide_by_repeats = false;
  bool sparse_grad = false;
  bool keep_grad_samples = false;
};

/// `padding_idx` counts from the end if it is negative.
std::int64_t padding_id(const at::Tensor& table, std::optional<std::int64_t> padding_idx);

template <class Options>
Table describe_table(const at::Tensor& weight, const Options& options, bool keep_grad_samples) {
  return {weight, padding_id(weight, options.padding_idx()), options.scale_grad_by_freq(),
          options.sparse(), keep_grad_samples};
}

/// Rescales, in place, every row whose norm is over `max_norm`. Rescaling only the rows in use
/// would leave in the weights a record of which ids the data holds.
void limit_norms(const at::Tensor& table, std::optional<double> max_norm, double norm_type);

/// Returns the table's gradient, and stores the per-sample ones if it keeps them. The ids and the
/// values may be the user's own tensors, with any leading axes: they are copied.
at::Tensor table_backward(const Table& table, std::int64_t batch, Lookups lookups);

/// at::embedding, with the gradients that `table` asks for. A sample is an index of axis 0.
at::Tensor look_up(const Table& table, const at::Tensor& ids);

/// The numbers that at::embedding_bag takes.
enum BagMode : std::uint8_t { kSum, kMean, kMax };

/// A flat list of ids, where each bag starts in it, and the ids' weights if there are any.
struct Bags {
  at::Tensor ids;
  at::Tensor starts;
  at::Tensor weights;
};

/// The same for at::embedding_bag. A sample is a bag.
at::Tensor look_up(const Table& table, const Bags& bags, BagMode mode);

}  // namespace dpnn::detail
