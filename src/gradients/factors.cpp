#include "gradients/factors.h"

#include <ATen/OpMathType.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/isin.h>

#include <algorithm>
#include <map>
#include <utility>

namespace dpnn::detail {
namespace {

/// Writing a value of a row and reading it twice takes about as long as so many of a Gram matrix's
/// multiply-adds.
constexpr std::int64_t kCostOfRowValue = 48;

bool pays(const Outer& outer) {
  return factors_pay(outer.positions(), outer.height(), outer.width(),
                     outer.positions() * (outer.height() + outer.width()));
}

}  // namespace

bool factors_pay(std::int64_t positions, std::int64_t height, std::int64_t width,
                 std::int64_t kept) {
  const std::int64_t size = height * width;
  const std::int64_t pairs = positions * positions;
  return 2 * pairs < size && (pairs * (height + width) < kCostOfRowValue * size || 2 * kept < size);
}

at::ScalarType working_type(const at::Tensor& parameter) {
  return at::toOpMathType(parameter.scalar_type());
}

Factors::Factors(at::Tensor parameter, std::int64_t batch)
    : parameter_(std::move(parameter)), batch_(batch) {}

std::int64_t Factors::rows_per_sample(std::int64_t batch) const {
  TORCH_INTERNAL_ASSERT(batch % batch_ == 0);
  return parameter_.numel() > 0 ? batch / batch_ : 0;
}

void Factors::add(Outer outer) {
  const std::int64_t each = rows_per_sample(outer.left.size(0));
  if (each == 0 || outer.positions() == 0) {
    return;
  }
  outer.left = outer.left.to(working_type(parameter_));
  outer.right = outer.right.to(working_type(parameter_));
  if (each > 1) {
    outer.left = outer.left.reshape({batch_, -1, outer.height()});
    outer.right = outer.right.unflatten(0, {batch_, each});
  }
  if (each > 1 && !pays(outer)) {
    add_to_own_rows(outer);
  } else {
    outers_.push_back(std::move(outer));
  }
}

void Factors::add_cheapest(const Outer& outer) {
  if (rows_per_sample(outer.left.size(0)) == 0 || outer.positions() == 0) {
    return;
  }
  if (rows_.defined() || !pays(outer)) {
    add_to_own_rows(outer);
  } else {
    add(outer);
  }
}

void Factors::add_to_own_rows(const Outer& outer) {
  if (!rows_.defined()) {
    rows_ = bulk_zeros(row_sizes(batch_, parameter_), parameter_.options());
  }
  add_as_rows(rows_, outer);
}

void Factors::add(std::int64_t batch, Lookups lookups) {
  const std::int64_t each = rows_per_sample(batch);
  if (each == 0 || lookups.ids.numel() == 0) {
    return;
  }
  if (each > 1) {
    lookups.samples = lookups.samples.div(each, "floor");
  }
  lookups.values = lookups.values.to(working_type(parameter_));
  lookups_.push_back(std::move(lookups));
}

void Factors::add_rows(const at::Tensor& rows) {
  if (const std::int64_t each = rows_per_sample(rows.size(0)); each > 0) {
    const at::Tensor own = each == 1 ? rows : rows.unflatten(0, {batch_, each}).sum(1);
    rows_ = rows_.defined() ? rows_.add_(own) : own.to(parameter_.scalar_type()).contiguous();
  }
}

void Factors::write_rows(std::int64_t batch, RowWriter write) {
  if (const std::int64_t each = rows_per_sample(batch); each == 1 && rows_.defined()) {
    write(rows_, WriteMode::kAdd);
  } else if (each > 0) {
    at::Tensor rows = at::empty(row_sizes(batch, parameter_), parameter_.options());
    write(rows, WriteMode::kOverwrite);
    add_rows(rows);
  }
}

bool Factors::is_empty() const { return !rows_.defined() && outers_.empty() && lookups_.empty(); }

// Uses of one block are one use with more positions, whose Gram matrices have the cross terms.
bool Factors::join_outers() {
  std::map<std::int64_t, std::vector<Outer>> blocks;
  for (const Outer& outer : outers_) {
    const Outer& first = outers_.front();
    if (outer.height() != first.height() || outer.taps != first.taps ||
        outer.first_row % outer.height() != 0 ||
        (!lookups_.empty() && outer.height() != parameter_.size(0))) {
      return false;
    }
    blocks[outer.first_row].push_back(outer);
  }
  outers_.clear();
  bool all_pay = true;
  for (const auto& [first_row, uses] : blocks) {
    Outer& joined = outers_.emplace_back(uses.front());
    if (uses.size() > 1) {
      std::vector<at::Tensor> lefts;
      std::vector<at::Tensor> rights;
      for (const Outer& use : uses) {
        lefts.push_back(use.left);
        rights.push_back(use.rights(0, batch_));
      }
      joined.left = at::cat(lefts, 1);
      joined.right = at::cat(rights, 1);
      all_pay = all_pay && pays(joined);
    }
  }
  return all_pay;
}

void Factors::settle() {
  if (rows_.defined() || !join_outers()) {
    for (const Outer& outer : std::exchange(outers_, {})) {
      add_to_own_rows(outer);
    }
    rows_ = rows_.to(working_type(parameter_));
    for (const Lookups& use : std::exchange(lookups_, {})) {
      add_to_rows(rows_.flatten(0, 1), flat_rows(use, parameter_.size(0)), use.values);
    }
  } else if (!lookups_.empty()) {
    const at::Tensor sparse = to_sparse_rows(lookups_, row_sizes(batch_, parameter_));
    lookups_ = {{sparse.indices()[0], sparse.indices()[1], sparse.values()}};
  }
}

Squares Factors::squared_norms() const {
  if (rows_.defined()) {
    const at::Tensor values = squared_lines(rows_.view({batch_, -1}));
    return {values, values};
  }
  Squares squares;
  for (const Outer& outer : outers_) {
    squares.add(detail::squared_norms(outer));
  }
  for (const Lookups& use : lookups_) {
    const at::Tensor lines = squared_lines(use.values);
    const at::Tensor values = lines.new_zeros({batch_}).index_add_(0, use.samples, lines);
    squares.add({values, values});
    for (const Outer& outer : outers_) {
      squares.add(cross_terms(outer, use));
    }
  }
  return squares;
}

at::Tensor Factors::row(std::int64_t sample) const {
  if (rows_.defined()) {
    return rows_[sample].to(at::kDouble);
  }
  const at::Tensor rows =
      bulk_zeros(row_sizes(1, parameter_), parameter_.options().dtype(at::kDouble));
  for (const Outer& outer : outers_) {
    add_as_rows(rows, outer, sample);
  }
  for (const auto& [samples, ids, values] : lookups_) {
    const at::Tensor own = samples.eq(sample).nonzero().flatten();
    add_to_rows(rows[0], ids.index_select(0, own), values.index_select(0, own).to(at::kDouble));
  }
  return rows[0];
}

void Factors::drop(const at::Tensor& samples) {
  const at::Tensor here = samples.to(parameter_.device());
  if (rows_.defined()) {
    rows_.index_fill_(0, here, 0);
  }
  for (Outer& outer : outers_) {
    outer.left = outer.left.index_fill(0, here, 0);
    outer.right = outer.right.index_fill(0, here, 0);
  }
  for (Lookups& use : lookups_) {
    use.values = use.values.masked_fill(at::isin(use.samples, here).unsqueeze(1), 0);
  }
}

void Factors::add_weighted(const at::Tensor& total, const at::Tensor& weights) const {
  if (rows_.defined()) {
    total.view(-1).addmv_(rows_.view({batch_, -1}).t(), weights);
  }
  for (const Outer& outer : outers_) {
    detail::add_weighted(total, outer, weights);
  }
  for (const auto& [samples, ids, values] : lookups_) {
    add_to_rows(total, ids, values.mul(weights.index_select(0, samples).unsqueeze(1)));
  }
}

}  // namespace dpnn::detail
