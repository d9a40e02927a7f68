// Strided arrays: what kernels take from numpy and give back to it.
#pragma once

#include <initializer_list>
#include <optional>
#include <type_traits>

#include "basics.h"
#include "memory.h"

namespace typedtensor {

constexpr int max_rank = 8;

// One number for each dim.
struct Dims {
  int rank = 0;
  Index values[max_rank] = {};

  Dims() = default;
  Dims(std::initializer_list<Index> list) {
    for (const Index value : list) append(value);
  }

  // Negative positions count from the end.
  Index& operator[](int dim) { return values[dim < 0 ? dim + rank : dim]; }
  Index operator[](int dim) const { return values[dim < 0 ? dim + rank : dim]; }
  bool operator==(const Dims& other) const {
    return std::equal(values, values + rank, other.values, other.values + other.rank);
  }

  void append(Index value) {
    require(rank < max_rank, "too many dims");
    values[rank++] = value;
  }
  Dims with(int dim, Index value) const;
  Dims without(int dim) const;
  Dims first(int count) const;
  Index product() const;  // throws std::bad_alloc if it overflows
};

// Where the elements of an array are. Strides count elements.
struct Layout {
  Dims shape, strides;

  // Layouts with no gaps. An `order` lists dims from the outermost in memory to the innermost.
  static Layout ordered(const Dims& shape, const Dims& order);
  static Layout row_major(const Dims& shape);
  static Layout channels_last(const Dims& shape);
  // What two shapes broadcast to, if they do. `broadcast_to` checks that.
  static Dims broadcast_shape(const Dims& first, const Dims& second);

  int rank() const { return shape.rank; }
  Index size() const { return shape.product(); }
  Dims order() const;
  // With no gaps and `dim` innermost, and otherwise in this order.
  Layout with_innermost(int dim) const;
  Layout compacted() const { return ordered(shape, order()); }
  // Whether each element is at the same offset in both.
  bool matches(const Layout& other) const;
  Layout broadcast_to(const Dims& larger) const;
  Layout transposed(int dim, int other_dim) const;
};

// How elements of a type are addressed. formats.h has another way.
template <class T>
struct PointerTo {
  using Type = T*;
};
template <class T>
using Pointer = typename PointerTo<T>::Type;

template <class T>
struct Array : Layout {
  Pointer<T> data = {};
  Memory memory;  // empty when numpy owns the elements

  Array() = default;
  Array(const Layout& layout, Pointer<T> data, Memory memory = {})
      : Layout(layout), data(data), memory(std::move(memory)) {}
  template <class Other,
            class = std::enable_if_t<std::is_convertible_v<Pointer<Other>, Pointer<T>>>>
  Array(const Array<Other>& other) : Array(other, other.data, other.memory) {}

  // Uninitialised elements, in a layout with no gaps.
  static Array empty(const Layout& layout) {
    Memory memory(layout.size(), sizeof(T));
    T* data = static_cast<T*>(memory.get());
    return {layout, data, std::move(memory)};
  }
  static Array empty(const Dims& shape) { return empty(Layout::row_major(shape)); }

  Array viewed(const Layout& layout, Index offset = 0) const {
    return {layout, data + offset, memory};
  }
  Array sliced(int dim, Range range) const {
    return viewed({shape.with(dim, range.size()), strides}, range.start * strides[dim]);
  }
  Array transposed(int dim, int other_dim) const {
    return viewed(Layout::transposed(dim, other_dim));
  }
};

using Input = Array<const float>;
using Output = Array<float>;
using Labels = Array<const std::int64_t>;
using MaybeInput = std::optional<Input>;
using MaybeOutput = std::optional<Output>;

// Up to `max_rank` dims taken as one, whose positions run in row-major order.
class Axis {
 public:
  Axis() = default;
  Axis(Index size, Index stride) { append(size, stride); }
  Axis(const Layout& layout, std::initializer_list<int> dims);
  // The dims from `first` up to `last`.
  static Axis spanning(const Layout& layout, int first, int last);

  Axis& append(Index size, Index stride);
  Index size() const { return size_; }
  Index inner_size() const { return levels_ ? sizes_[levels_ - 1] : 1; }
  Index inner_stride() const { return levels_ ? strides_[levels_ - 1] : 1; }
  bool is_regular() const { return levels_ <= 1; }
  bool is_contiguous() const { return is_regular() && inner_stride() == 1; }
  Index offset(Index position) const;
  void list_offsets(Range positions, Index* offsets) const;

  // Calls `visit(offset, count)` for each stretch of some positions that is `inner_stride` apart.
  template <class Visit>
  void for_each_run(Range positions, const Visit& visit) const {
    if (positions.size() <= 0) return;
    if (is_regular()) return visit(positions.start * inner_stride(), positions.size());
    const Index run = inner_size(), runs = sizes_[levels_ - 2], gap = strides_[levels_ - 2];
    for (Index position = positions.start; position < positions.stop;) {
      Index skipped = position % run, start = offset(position - skipped);
      const Index stop = std::min(positions.stop, (position / (run * runs) + 1) * run * runs);
      for (; position < stop; start += gap, skipped = 0) {
        const Index count = std::min(run - skipped, stop - position);
        visit(start + skipped * inner_stride(), count);
        position += count;
      }
    }
  }

 private:
  int levels_ = 0;
  Index size_ = 1, sizes_[max_rank] = {}, strides_[max_rank] = {};
};

}  // namespace typedtensor
