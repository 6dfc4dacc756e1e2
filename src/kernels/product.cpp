#include "kernels/product.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/lanes.h"
#include "kernels/vectorize.h"

namespace dpnn::cpu {
namespace {

using std::int64_t;

/// A tile's sums, as 4 x 3 or 6 x 2 vectors, and their operands fill AVX2's sixteen registers.
constexpr int kTileSums = 12;
constexpr int kMostTileRows = 6;
/// This much of a packed panel takes under half of a 32 KiB L1 cache, where it stays for a block of
/// rows.
constexpr int64_t kBlockDepth = 160;
constexpr int64_t kBlockRows = 96;

int64_t row_offset(const Matrix& left, int64_t row) { return row * left.row_stride; }
int64_t row_offset(const Gathered& left, int64_t row) { return left.row_offsets[row]; }
int64_t column_offset(const Matrix& left, int64_t column) { return column * left.column_stride; }
int64_t column_offset(const Gathered& left, int64_t column) { return left.column_offsets[column]; }

/// A few of the right operand's columns, and their part of the output.
struct Panel {
  Dense<const float> right;
  int64_t columns;
  Output output;
};

/// `start` is read only if `Adds`. The last vector ends with the row and may overlap the one
/// before, so all are read before any is written.
template <bool Adds, int Vectors, class V>
void write_row(const V (&sums)[Vectors], const float* start, float* to, int64_t columns) {
  constexpr int64_t kCount = kLanesOf<V>;
  if (Vectors == 1 && columns < kLanes) {
    unrolled<kLanes - 1>([&](int lane) {
      if (lane < columns) {
        to[lane] = Adds ? start[lane] + sums[0][lane] : sums[0][lane];
      }
    });
    return;
  }
  const auto place = [&](int at) { return at + 1 < Vectors ? at * kCount : columns - kCount; };
  V values[Vectors];
  unrolled<Vectors>(
      [&](int at) { values[at] = Adds ? load<V>(start + place(at)) + sums[at] : sums[at]; });
  unrolled<Vectors>([&](int at) { store(to + place(at), values[at]); });
}

/// The micro-kernel.
template <int Rows, int Vectors, class V, class Left>
void multiply_tile(const Left& left, int64_t first_row, const Panel& panel) {
  std::array<const float*, Rows> rows{};
  unrolled<Rows>([&](int row) { rows[row] = left.data + row_offset(left, first_row + row); });
  V sums[Rows][Vectors] = {};
  const float* right = panel.right.data;
  for (int64_t step = 0; step < left.columns; ++step, right += panel.right.row_stride) {
    const int64_t offset = column_offset(left, step);
    V factors[Vectors];
    unrolled<Vectors>([&](int at) { factors[at] = load<V>(right + at * kLanesOf<V>); });
    unrolled<Rows>([&](int row) {
      const float factor = rows[row][offset];
      unrolled<Vectors>([&](int at) { sums[row][at] += factor * factors[at]; });
    });
  }
  const Output& out = panel.output;
  float* to = out.data + first_row * out.row_stride;
  if (out.start == nullptr) {
    unrolled<Rows>([&](int row) {
      write_row<false>(sums[row], nullptr, to, panel.columns);
      to += out.row_stride;
    });
  } else {
    const float* start = out.start + first_row * out.start_stride;
    unrolled<Rows>([&](int row) {
      write_row<true>(sums[row], start, to, panel.columns);
      start += out.start_stride;
      to += out.row_stride;
    });
  }
}

/// Calls `before_tile(first_row, rows)` ahead of each tile.
template <int Vectors, class V = Vec, class Left, class BeforeTile>
void multiply_panel(Left left, Panel panel, const BeforeTile& before_tile) {
  constexpr int kRows = std::min(kMostTileRows, kTileSums / Vectors);
  for (int64_t row = 0; row < left.rows;) {
    // The last two tiles share their rows, as a few sums cannot hide an FMA's latency.
    const int64_t rest = left.rows - row;
    const int64_t count = rest <= kRows ? rest : std::min<int64_t>(kRows, (rest + 1) / 2);
    before_tile(row, count);
    [&]<int... Rows>(std::integer_sequence<int, Rows...>) {
      ((count == Rows + 1 ? multiply_tile<Rows + 1, Vectors, V>(left, row, panel) : void()), ...);
    }(std::make_integer_sequence<int, kRows>());
    row += count;
  }
}

Output part_of(const Output& output, int64_t row, int64_t column) {
  return {output.data + row * output.row_stride + column, output.row_stride,
          output.start == nullptr ? nullptr : output.start + row * output.start_stride + column,
          output.start_stride};
}

/// Takes panels of so many vectors, from the column `first` on, while there are whole ones. These
/// products are so small that blocks would cost more than they save.
template <int Vectors, class V, class Left>
void multiply_panels(Left left, InPlace right, Output output, int64_t& first,
                     const auto& before_tile) {
  constexpr int64_t kWidth = Vectors * kLanesOf<V>;
  for (; right.columns - first >= kWidth; first += kWidth) {
    multiply_panel<Vectors, V>(
        left, {{right.data + first, right.row_stride}, kWidth, part_of(output, 0, first)},
        before_tile);
  }
}

/// A panel is whole cache lines wide, so that no line is fetched for two.
template <class Left>
void multiply_in_place(const Left& left, const InPlace& right, const Output& output,
                       const auto& before_tile) {
  int64_t first = 0;
  try_with_avx512([&] { multiply_panels<2, WideVec>(left, right, output, first, before_tile); });
  vectorized([&] {
    multiply_panels<2, Vec>(left, right, output, first, before_tile);
    multiply_panels<1, Vec>(left, right, output, first, before_tile);
  });
}

template <int Vectors>
void multiply_packed_panel(const Matrix& left, const float* right, int64_t columns,
                           const Output& output, Prefetcher& prefetcher) {
  vectorized([=, &prefetcher] {
    multiply_panel<Vectors>(
        left, {{right, Vectors * kLanes}, columns, output}, [&](int64_t row, int64_t count) {
          prefetcher.advance();
          prefetch_row_ends(
              {output.data + row * output.row_stride, count, columns, output.row_stride});
        });
  });
}

/// `left` meets the rows of `right` from `done` on.
void multiply_block(const Matrix& left, const PackedMatrix& right, int64_t done,
                    const Output& output, Prefetcher& prefetcher) {
  for (int64_t first = 0; first < right.columns;) {
    const int64_t width = PackedMatrix::panel_width(right.columns - first);
    const auto multiply_one = width == 3 * kLanes   ? multiply_packed_panel<3>
                              : width == 2 * kLanes ? multiply_packed_panel<2>
                                                    : multiply_packed_panel<1>;
    multiply_one(left, right.data + first * right.depth + done * width,
                 std::min(width, right.columns - first), part_of(output, 0, first), prefetcher);
    first += width;
  }
}

}  // namespace

void multiply(const Matrix& left, const PackedMatrix& right, const Output& output,
              std::initializer_list<Upcoming> upcoming) {
  const int64_t blocks = ceil_div(right.depth, kBlockDepth);
  const int64_t step = ceil_div(right.depth, blocks);
  Prefetcher prefetcher(upcoming, left.rows * ceil_div(right.columns, kLanes) / kTileSums * blocks);
  for (int64_t row = 0; row < left.rows; row += kBlockRows) {
    const int64_t rows = std::min(kBlockRows, left.rows - row);
    prefetch_distant_rows(left.part(row, 0, rows, right.depth));
    Output to = part_of(output, row, 0);
    for (int64_t done = 0; done < right.depth; done += step) {
      multiply_block(left.part(row, done, rows, std::min(step, right.depth - done)), right, done,
                     to, prefetcher);
      to = output_to(to.data, to.row_stride, /*add=*/true);
    }
  }
}

void multiply(const Matrix& left, const InPlace& right, const Output& output) {
  multiply_in_place(left, right, output, [](int64_t /*row*/, int64_t /*count*/) {});
}

void multiply(const Gathered& left, const InPlace& right, const Output& output,
              std::initializer_list<Upcoming> upcoming) {
  Prefetcher prefetcher(upcoming, left.rows / kMostTileRows);
  multiply_in_place(left, right, output,
                    [&](int64_t /*row*/, int64_t /*count*/) { prefetcher.advance(); });
}

void add_axis(std::vector<int64_t>& offsets, int64_t count, int64_t stride) {
  for (const int64_t offset : std::exchange(offsets, {})) {
    for (int64_t index = 0; index < count; ++index) {
      offsets.push_back(offset + index * stride);
    }
  }
}

int64_t columns_in_a_pass() { return 2 * (has_avx512() ? kLanesOf<WideVec> : kLanes); }

}  // namespace dpnn::cpu
