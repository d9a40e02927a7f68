#include "array.h"

#include <cstdlib>
#include <new>

namespace typedtensor {
namespace {

Dims counting(int rank) {
  Dims order;
  for (int dim = 0; dim < rank; ++dim) order.append(dim);
  return order;
}

}  // namespace

Dims Dims::with(int dim, Index value) const {
  Dims result = *this;
  result[dim] = value;
  return result;
}

Dims Dims::without(int dim) const {
  Dims result;
  for (int each = 0; each < rank; ++each) {
    if (each != dim && each != dim + rank) result.append(values[each]);
  }
  return result;
}

Dims Dims::first(int count) const {
  Dims result = *this;
  result.rank = count;
  return result;
}

Index Dims::product() const {
  Index result = 1;
  for (int dim = 0; dim < rank; ++dim) {
    if (__builtin_mul_overflow(result, values[dim], &result)) throw std::bad_alloc();
  }
  return result;
}

Layout Layout::ordered(const Dims& shape, const Dims& order) {
  Layout layout{shape, shape};
  Index stride = 1;
  for (int place = shape.rank - 1; place >= 0; --place) {
    const int dim = order[place];
    layout.strides[dim] = stride;
    if (__builtin_mul_overflow(stride, std::max<Index>(shape[dim], 1), &stride)) {
      throw std::bad_alloc();
    }
  }
  return layout;
}

Layout Layout::row_major(const Dims& shape) { return ordered(shape, counting(shape.rank)); }

Layout Layout::channels_last(const Dims& shape) {
  Dims order = counting(shape.rank).without(1);
  order.append(1);
  return ordered(shape, order);
}

Dims Layout::broadcast_shape(const Dims& first, const Dims& second) {
  if (first.rank < second.rank) return broadcast_shape(second, first);
  Dims shape = first;
  for (int dim = -second.rank; dim < 0; ++dim) {
    if (shape[dim] == 1) shape[dim] = second[dim];
  }
  return shape;
}

Layout Layout::with_innermost(int dim) const {
  Dims dims = order();
  Index* place = std::find(dims.values, dims.values + rank(), dim);
  std::rotate(place, place + 1, dims.values + rank());
  return ordered(shape, dims);
}

Dims Layout::order() const {
  // Dims of size 1 and broadcast dims say nothing about the order, so they keep their places.
  Dims result = counting(rank());
  const auto speaks = [&](int place) { return shape[place] > 1 && strides[place] != 0; };
  for (int place = 0; place < rank(); ++place) {
    for (int later = place + 1; speaks(place) && later < rank(); ++later) {
      if (speaks(later) && std::abs(strides[result[later]]) > std::abs(strides[result[place]])) {
        std::swap(result[place], result[later]);
      }
    }
  }
  return result;
}

bool Layout::matches(const Layout& other) const {
  if (!(shape == other.shape)) return false;
  for (int dim = 0; dim < rank(); ++dim) {
    if (shape[dim] > 1 && strides[dim] != other.strides[dim]) return false;
  }
  return true;
}

Layout Layout::broadcast_to(const Dims& larger) const {
  require(rank() <= larger.rank, "the shapes do not broadcast");
  Layout result{larger, larger};
  for (int dim = -larger.rank; dim < 0; ++dim) {
    const bool repeats = dim < -rank() || shape[dim] == 1;
    require(repeats || shape[dim] == larger[dim], "the shapes do not broadcast");
    result.strides[dim] = repeats ? 0 : strides[dim];
  }
  return result;
}

Layout Layout::transposed(int dim, int other_dim) const {
  Layout result = *this;
  std::swap(result.shape[dim], result.shape[other_dim]);
  std::swap(result.strides[dim], result.strides[other_dim]);
  return result;
}

Axis::Axis(const Layout& layout, std::initializer_list<int> dims) {
  for (const int dim : dims) append(layout.shape[dim], layout.strides[dim]);
}

Axis Axis::spanning(const Layout& layout, int first, int last) {
  Axis axis;
  for (int dim = first; dim < last; ++dim) axis.append(layout.shape[dim], layout.strides[dim]);
  return axis;
}

Axis& Axis::append(Index size, Index stride) {
  size_ = Dims{size_, size}.product();
  if (size <= 1) return *this;
  if (levels_ && inner_stride() == size * stride) {
    size *= sizes_[--levels_];
  }
  require(levels_ < max_rank, "too many dims");
  sizes_[levels_] = size;
  strides_[levels_++] = stride;
  return *this;
}

Index Axis::offset(Index position) const {
  Index result = 0;
  for (int level = levels_ - 1; level > 0; --level) {
    result += position % sizes_[level] * strides_[level];
    position /= sizes_[level];
  }
  return result + position * strides_[0];
}

void Axis::list_offsets(Range positions, Index* offsets) const {
  const Index run = inner_size(), stride = inner_stride();
  for (Index position = positions.start; position < positions.stop;) {
    const Index count = std::min(positions.stop - position, run - position % run);
    const Index first = offset(position);
    for (Index step = 0; step < count; ++step) *offsets++ = first + step * stride;
    position += count;
  }
}

}  // namespace typedtensor
