#include "strided.h"

#include <cstdlib>
#include <cstring>

#include "copying.h"
#include "general.h"
#include "simd.h"
#include "threads.h"

namespace typedtensor {
namespace {

template <class T>
void read_run(const T* __restrict from, Index stride, Index count, T* __restrict to) {
  if (count < 16) {
#pragma GCC unroll 16
    for (Index at = 0; at < count; ++at) to[at] = from[at * stride];
  } else if (stride == 1) {
    std::memcpy(to, from, count * sizeof(T));
  } else if (stride == 0) {
    std::fill_n(to, count, *from);
  } else if (stride == -1) {
    for (Index at = 0; at < count; ++at) to[at] = from[-at];
  } else if (stride == 2) {
    for (Index at = 0; at < count; ++at) to[at] = from[2 * at];
  } else {
    for (Index at = 0; at < count; ++at) to[at] = from[at * stride];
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

// `transpose_matrix` for any element. Each strip's lines stay in the cache, however they collide.
template <class T>
void transpose_elements(const T* source, Index source_stride, Index rows, Index columns, T* target,
                        Index target_stride) {
  if constexpr (sizeof(T) == sizeof(float)) {
    transpose_matrix(reinterpret_cast<const float*>(source), source_stride, rows, columns,
                     reinterpret_cast<float*>(target), target_stride);
  } else {
    for_each_block({0, rows}, 8, [&](Range strip) {
      for (Index column = 0; column < columns; ++column) {
        read_run(source + strip.start * source_stride + column, source_stride,
                 std::min<Index>(strip.size(), 8), target + column * target_stride + strip.start);
      }
    });
  }
}

// For a source that is contiguous along `column_dim` and a target that is along `row_dim`.
void copy_transposing(Strided source, Strided target, int row_dim, int column_dim) {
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
      with_size(source.type.size, [&](auto element) {
        using T = decltype(element);
        transpose_elements(
            source.as<T>() + from.offset(matrix) + row * source_stride + column, source_stride,
            std::min(side, rows - row), std::min(side, columns - column),
            target.as<T>() + to.offset(matrix) + column * target_stride + row, target_stride);
      });
    }
  });
}

Range bytes_of(const Strided& array) {
  const auto first = reinterpret_cast<Index>(array.data);
  Range range{first, first + array.type.size};
  for (int dim = 0; dim < array.rank(); ++dim) {
    const Index reach = (array.shape[dim] - 1) * array.strides[dim] * array.type.size;
    (reach < 0 ? range.start : range.stop) += reach;
  }
  return range;
}

}  // namespace

Strided Strided::empty(const Layout& layout, ElementType type) {
  Memory memory(layout.size(), type.size);
  char* data = static_cast<char*>(memory.get());
  return {layout, data, type, std::move(memory)};
}

bool may_overlap(const Strided& first, const Strided& second) {
  const Range one = bytes_of(first), other = bytes_of(second);
  return one.start < other.stop && other.start < one.stop;
}

bool may_overlap_itself(const Layout& layout) {
  const Dims order = layout.order();
  Index reach = 1;
  for (int place = order.rank - 1; place >= 0; --place) {
    const Index size = layout.shape[order[place]], stride = std::abs(layout.strides[order[place]]);
    if (size > 1 && stride < reach) return layout.size() > 0;
    reach += (size - 1) * stride;
  }
  return false;
}

Walk::Walk(const Strided& array, const Dims& order)
    : data_(array.data), element_size_(array.type.size) {
  for (int place = 0; place < order.rank; ++place) {
    axis_.append(array.shape[order[place]], array.strides[order[place]]);
  }
  Index period = 1, repeats = 1;
  for (int place = order.rank - 1; place >= 0; --place) {
    const Index size = array.shape[order[place]];
    if (array.strides[order[place]] != 0 && size > 1 && repeats > 1) break;
    (array.strides[order[place]] != 0 ? period : repeats) *= size;
  }
  if (1 < period && period <= block_length / 8 && repeats >= 8) {
    period_ = period;
    span_ = period * repeats;
  }
}

char* Walk::find(Range positions) const {
  if (axis_.inner_stride() != 1) return nullptr;
  if (axis_.is_regular()) return data_ + positions.start * element_size_;
  if (positions.start % axis_.inner_size() + positions.size() > axis_.inner_size()) return nullptr;
  return data_ + axis_.offset(positions.start) * element_size_;
}

void Walk::read(Range positions, void* buffer) const {
  if (!period_) return read_each(positions, buffer);
  for (Index start = positions.start, count; start < positions.stop; start += count) {
    char* to = static_cast<char*>(buffer) + (start - positions.start) * element_size_;
    count = std::min(positions.stop - start, span_ - start % span_);
    read_each({start, start + std::min(period_, count)}, to);
    for (Index done = period_; done < count; done *= 2) {
      std::memcpy(to + done * element_size_, to, std::min(done, count - done) * element_size_);
    }
  }
}

void Walk::read_each(Range positions, void* buffer) const {
  with_size(element_size_, [&](auto element) {
    using T = decltype(element);
    const T* data = reinterpret_cast<const T*>(data_);
    const Index stride = axis_.inner_stride();
    T* to = static_cast<T*>(buffer);
    axis_.for_each_run(positions, [&](Index offset, Index count) {
      read_run(data + offset, stride, count, to);
      to += count;
    });
  });
}

void Walk::write(Range positions, const void* buffer) const {
  with_size(element_size_, [&](auto element) {
    using T = decltype(element);
    T* data = reinterpret_cast<T*>(data_);
    const Index stride = axis_.inner_stride();
    const T* from = static_cast<const T*>(buffer);
    axis_.for_each_run(positions, [&](Index offset, Index count) {
      if (stride == 1) {
        read_run(from, 1, count, data + offset);
      } else {
        for (Index at = 0; at < count; ++at) data[offset + at * stride] = from[at];
      }
      from += count;
    });
  });
}

char* Walk::fetch(Range positions, void* buffer) const {
  if (char* found = find(positions)) return found;
  read(positions, buffer);
  return static_cast<char*>(buffer);
}

void copy_elements(const Strided& source, const Strided& target) {
  require(source.shape == target.shape && source.type.size == target.type.size,
          "the arrays differ in shape or dtype");
  if (target.size() == 0) return;
  const int row_dim = contiguous_dim(target), column_dim = contiguous_dim(source);
  if (row_dim >= 0 && column_dim >= 0 && row_dim != column_dim && source.strides[row_dim] != 0) {
    return copy_transposing(source, target, row_dim, column_dim);
  }
  const Dims order = target.order();
  const Walk from(source, order), to(target, order);
  Blocks blocks;
  blocks.respect(to);
  const auto copy_range = [&](Range range) {
    if (char* place = to.find(range)) return from.read(range, place);
    blocks.for_each(range, [&](Range block) {
      alignas(cache_line) char buffer[block_length * 16];
      char* place = to.find(block);
      place ? from.read(block, place) : to.write(block, from.fetch(block, buffer));
    });
  };
  parallel_for(target.size(), 1, copy_range, cache_line);
}

bool copy_over(const Target& target, const Strided& source) {
  if (target.type.dtype != source.type.dtype || may_overlap(target, source)) return false;
  copy_elements(source.stretched(target.shape), target);
  return true;
}

}  // namespace typedtensor
