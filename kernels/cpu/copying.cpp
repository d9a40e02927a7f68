#include "copying.h"

#include "halves.h"
#include "strided.h"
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

Strided untyped(const Input& array) {
  return {array, reinterpret_cast<char*>(const_cast<float*>(array.data)), {sizeof(float), 'f'}};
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
  copy_elements(untyped(source), untyped(target));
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

}  // namespace typedtensor
