// Moving elements from one layout to another.
#pragma once

#include "array.h"

namespace typedtensor {

// target[column][row] = source[row][column], on the calling thread. The source holds floats, or
// either of the 16-bit formats.
template <class T>
void transpose_matrix(const T* source, Index source_stride, Index rows, Index columns,
                      float* target, Index target_stride);

// The two must have one shape, and must not overlap.
void copy(const Input& source, const Output& target);

bool may_overlap(const Input& first, const Input& second);

// Of an array with no gaps.
void fill_with_zeros(const Output& target);

// The array in a layout with no gaps: itself if it has that one, and otherwise a copy.
Input laid_out(const Input& array, const Layout& layout);

inline Input compact(const Input& array) { return laid_out(array, array.compacted()); }
inline Input row_major(const Input& array) {
  return laid_out(array, Layout::row_major(array.shape));
}
inline Input channels_last(const Input& array) {
  return laid_out(array, Layout::channels_last(array.shape));
}

// The array with its last dim contiguous: itself if that is so, and otherwise a copy.
inline Input with_contiguous_rows(const Input& array) {
  return array.shape[-1] <= 1 || array.strides[-1] == 1 ? array : row_major(array);
}

// An optional vector of `size` elements, made contiguous. Its data is null if there is none.
Input vector_of(const MaybeInput& vector, Index size);

}  // namespace typedtensor
