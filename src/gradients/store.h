#pragma once

// The layers' side of dpnn::grad_sample. The store lives on the parameter and not on a layer, so
// tied layers share it and it dies with the parameter.

#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include <cstdint>

#include "gradients/backward_pass.h"
#include "gradients/lookups.h"

namespace dpnn::detail {

enum class WriteMode : std::uint8_t {
  kOverwrite,  ///< First use in this backward: the rows are uninitialised.
  kAdd,        ///< The rows hold the earlier uses.
};

at::DimVector row_sizes(std::int64_t batch, const at::Tensor& parameter);

/// Puts one use's gradients into `rows`, a contiguous [batch, *parameter.sizes()] tensor.
using RowWriter = c10::function_ref<void(at::Tensor& rows, WriteMode mode)>;

/// Records one use of `parameter`. Call it from a backward node, once for each edge that the node
/// has to the parameter. `write` runs with gradients off, and not at all if this pass leaves .grad
/// alone, as torch::autograd::grad does.
void write_grad_sample(const at::Tensor& parameter, std::int64_t batch, RowWriter write);

/// The same for rows that are already computed and that nothing else will write to. Large ones
/// should use write_grad_sample, which frees the previous backward's before it allocates.
void keep_grad_sample(const at::Tensor& parameter, const at::Tensor& rows);

/// The same for one use of a table. Nothing else may write to the tensors of `lookups`.
void keep_lookups(const at::Tensor& table, std::int64_t batch, Lookups lookups);

class Factors;

/// Not null during a private backward. A node then gives its use of the parameter to this, in place
/// of the above, and returns an undefined gradient for it.
Factors* collector_of(const at::Tensor& parameter);
void set_collector(const at::Tensor& parameter, Factors* factors);

/// Gives such rows to the collector, or else keeps them, and returns what the node must.
at::Tensor keep_and_sum(const at::Tensor& parameter, const at::Tensor& rows);

}  // namespace dpnn::detail
