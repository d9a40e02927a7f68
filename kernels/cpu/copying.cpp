#include "copying.h"

#include "halves.h"
#include "kernels.h"
#include "runs.h"
#include "threads.h"

namespace typedtensor {
namespace {

template <class T>
[[gnu::always_inline]] inline void transpose_square(const T* source, Index source_stride,
                                                    Index rows, Index columns, float* target,
                                                    Index target_stride) {
  Vector square[lanes];
#pragma GCC unroll 16
  for (Index row = 0; row < lanes; ++row) {
    square[row] = row < rows ? load(source + row * source_stride, columns) : Vector{};
  }
  transpose(square);
#pragma GCC unroll 16
  for (Index column = 0; column < lanes; ++column) {
    if (column < columns) store(target + column * target_stride, square[column], rows);
  }
}

int contiguous_dim(const Layout& layout) {
  for (int dim = layout.rank() - 1; dim >= 0; --dim) {
    if (layout.shape[dim] > 1 && layout.strides[dim] == 1) return dim;
  }
  return -1;
}

// Grows `dim` over every dim that continues it in both layouts. Those are left with size 1.
void absorb_into(int dim, Layout& first, Layout& second) {
  for (int other = 0; other < first.rank(); ++other) {
    const Index size = first.shape[dim];
    if (other != dim && first.shape[other] > 1 &&
        first.strides[other] == size * first.strides[dim] &&
        second.strides[other] == size * second.strides[dim]) {
      first.shape[dim] = second.shape[dim] = size * first.shape[other];
      first.shape[other] = second.shape[other] = 1;
      other = -1;
    }
  }
}

// For a source that is contiguous along `column_dim` and a target that is along `row_dim`.
void copy_transposing(Input source, Output target, int row_dim, int column_dim) {
  absorb_into(row_dim, source, target);
  absorb_into(column_dim, source, target);
  const Index rows = source.shape[row_dim], columns = source.shape[column_dim];
  const Dims others = source.shape.with(row_dim, 1).with(column_dim, 1);
  const Axis from = Axis::spanning({others, source.strides}, 0, others.rank);
  const Axis to = Axis::spanning({others, target.strides}, 0, others.rank);
  const Index source_stride = source.strides[row_dim], target_stride = target.strides[column_dim];
  constexpr Index side = 128;
  const Index across = divide_up(columns, side), blocks = divide_up(rows, side) * across;
  const Index cost = 2 * std::min(rows, side) * std::min(columns, side);
  parallel_for(from.size() * blocks, cost, [&](Range range) {
    for (Index item = range.start; item < range.stop; ++item) {
      const Index matrix = item / blocks, block = item % blocks;
      const Index row = block / across * side, column = block % across * side;
      transpose_matrix(source.data + from.offset(matrix) + row * source_stride + column,
                       source_stride, std::min(side, rows - row), std::min(side, columns - column),
                       target.data + to.offset(matrix) + column * target_stride + row,
                       target_stride);
    }
  });
}

}  // namespace

template <class T>
void transpose_matrix(const T* source, Index source_stride, Index rows, Index columns,
                      float* target, Index target_stride) {
  for (Index row = 0; row < rows; row += lanes) {
    for (Index column = 0; column < columns; column += lanes) {
      const T* from = source + row * source_stride + column;
      float* to = target + column * target_stride + row;
      if (row + lanes <= rows && column + lanes <= columns) {
        transpose_square(from, source_stride, lanes, lanes, to, target_stride);
      } else {
        transpose_square(from, source_stride, rows - row, columns - column, to, target_stride);
      }
    }
  }
}

template void transpose_matrix(const float*, Index, Index, Index, float*, Index);
template void transpose_matrix(const BFloat16*, Index, Index, Index, float*, Index);
template void transpose_matrix(const Float16*, Index, Index, Index, float*, Index);

void copy(const Input& source, const Output& target) {
  require(source.shape == target.shape, "the arrays differ in shape");
  if (target.size() == 0) return;
  const int row_dim = contiguous_dim(target), column_dim = contiguous_dim(source);
  if (row_dim >= 0 && column_dim >= 0 && row_dim != column_dim && source.strides[row_dim] != 0) {
    return copy_transposing(source, target, row_dim, column_dim);
  }
  const Layout layouts[] = {target, source};
  const Runs runs(layouts, 2);
  const Index target_step = runs.steps[0], source_step = runs.steps[1];
  runs.for_each(1, [&](const Index* offsets, Index length) {
    float* to = target.data + offsets[0];
    const float* from = source.data + offsets[1];
    if (target_step == 1 && source_step == 1) {
      for_each_vector({0, length}, [&](Index at, Index count) {
        store(to + at, load(from + at, count), count);
      });
    } else if (target_step == 1 && source_step == 0) {
      std::fill_n(to, length, *from);
    } else {
      for (Index at = 0; at < length; ++at) to[at * target_step] = from[at * source_step];
    }
  });
}

bool may_overlap(const Input& first, const Input& second) {
  const auto bytes = [](const Input& array) {
    Range range{reinterpret_cast<Index>(array.data), reinterpret_cast<Index>(array.data + 1)};
    for (int dim = 0; dim < array.rank(); ++dim) {
      const Index reach = (array.shape[dim] - 1) * array.strides[dim] * Index{sizeof(float)};
      (reach < 0 ? range.start : range.stop) += reach;
    }
    return range;
  };
  return bytes(first).start < bytes(second).stop && bytes(second).start < bytes(first).stop;
}

void fill_with_zeros(const Output& target) {
  parallel_for(target.size(), 1,
               [&](Range range) { std::fill_n(target.data + range.start, range.size(), 0.0f); });
}

Input laid_out(const Input& array, const Layout& layout) {
  if (array.matches(layout)) return array.viewed(layout);
  const Output result = Output::empty(layout);
  copy(array, result);
  return result;
}

Input vector_of(const MaybeInput& vector, Index size) {
  if (!vector) return {};
  require(vector->size() == size, "a vector of weights has the wrong size");
  return row_major(*vector);
}

bool copy_over(const Output& target, const Input& source) {
  if (!target.matches(target.compacted()) || may_overlap(target, source)) return false;
  copy(source.viewed(source.broadcast_to(target.shape)), target);
  return true;
}

}  // namespace typedtensor
