#include "layers/table.h"

#include <ATen/ops/_unique2.h>
#include <ATen/ops/embedding_backward.h>
#include <c10/core/GradMode.h>

#include <utility>

#include "gradients/factors.h"
#include "gradients/private_call.h"
#include "kernels/table_rows.h"

namespace dpnn::detail {
namespace {

/// [count, 1]: how often each lookup's id occurs in its sample.
at::Tensor count_repeats(const Lookups& lookups, std::int64_t table_rows) {
  const auto [distinct, position, counts] =
      at::_unique2(flat_rows(lookups, table_rows), /*sorted=*/true, /*return_inverse=*/true,
                   /*return_counts=*/true);
  return counts.index_select(0, position).unsqueeze(1);
}

void copy_as_list(const at::Tensor& table, Lookups& lookups) {
  auto& [samples, ids, values] = lookups;
  const std::int64_t count = ids.numel();
  if (cpu::is_plain(values, ids) && values.dtype() == table.dtype() && !values.requires_grad()) {
    ids = cpu::copy_as(ids, {count});
    values = cpu::copy_as(values, {count, table.size(1)});
  } else {
    ids = ids.flatten().to(at::kLong, /*non_blocking=*/false, /*copy=*/true);
    values = values.reshape({count, table.size(1)})
                 .to(table.scalar_type(), /*non_blocking=*/false, /*copy=*/true);
  }
}

at::Tensor sum_lookups(const Table& table, const Lookups& lookups) {
  if (table.sparse_grad || !table.weight.is_cpu() || c10::GradMode::is_enabled()) {
    // A sparse gradient would share these tensors, and its owner may change it in place.
    const auto own = [&](const at::Tensor& tensor) {
      return table.sparse_grad ? tensor.clone() : tensor;
    };
    return at::embedding_backward(own(lookups.values), own(lookups.ids), table.weight.size(0),
                                  table.padding_id, /*scale_grad_by_freq=*/false,
                                  table.sparse_grad);
  }
  auto total = bulk_zeros(table.weight.sizes(), table.weight.options());
  add_to_rows(total, lookups.ids, lookups.values);
  return total;
}

}  // namespace

std::int64_t padding_id(const at::Tensor& table, std::optional<std::int64_t> padding_idx) {
  if (!padding_idx) {
    return kNoPadding;
  }
  const std::int64_t rows = table.size(0);
  TORCH_CHECK(*padding_idx >= -rows && *padding_idx < rows, "dpnn: padding_idx is ", *padding_idx,
              ", but the table has ", rows, " rows");
  return *padding_idx < 0 ? *padding_idx + rows : *padding_idx;
}

void limit_norms(const at::Tensor& table, std::optional<double> max_norm, double norm_type) {
  if (max_norm) {
    const c10::NoGradGuard no_grad;
    // No data enters it, so the engine need not undo it.
    const c10::impl::ExcludeDispatchKeyGuard unwatched(kWatchKey);
    table.renorm_(norm_type, 0, *max_norm);
  }
}

at::Tensor table_backward(const Table& table, std::int64_t batch, Lookups lookups) {
  copy_as_list(table.weight, lookups);
  if (table.divide_by_repeats && lookups.samples.defined()) {
    lookups.values = lookups.values.div(count_repeats(lookups, table.weight.size(0)));
  }
  if (table.padding_id != kNoPadding) {
    lookups.values.masked_fill_(lookups.ids.eq(table.padding_id).unsqueeze(1), 0);
  }
  if (Factors* const factors = table.keep_grad_samples ? collector_of(table.weight) : nullptr) {
    factors->add(batch, std::move(lookups));
    return {};
  }
  auto total = sum_lookups(table, lookups);
  if (table.keep_grad_samples) {
    if (lookups.values.requires_grad()) {
      lookups.values = lookups.values.detach();
    }
    keep_lookups(table.weight, batch, std::move(lookups));
  }
  return total;
}

}  // namespace dpnn::detail
