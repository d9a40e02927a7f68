// Arrays of any dtype, and walking through several of them together.
#pragma once

#include "array.h"

namespace typedtensor {

struct ElementType {
  Index size = 0;         // 1, 2, 4, 8 or 16 bytes
  char kind = 0;          // numpy's letter for it
  void* dtype = nullptr;  // numpy's object for it, which the caller keeps alive

  bool is(char other_kind, Index other_size) const {
    return kind == other_kind && size == other_size;
  }
};

struct Strided : Layout {
  char* data = nullptr;
  ElementType type;
  Memory memory;  // empty when numpy owns the elements

  // Uninitialised elements, in a layout with no gaps.
  static Strided empty(const Layout& layout, ElementType type);

  Strided viewed(const Layout& layout) const { return {layout, data, type, memory}; }
  Strided stretched(const Dims& larger) const { return viewed(broadcast_to(larger)); }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

// An array that may be written, and no two of whose elements are one in memory.
struct Target : Strided {};

bool may_overlap(const Strided& first, const Strided& second);
bool may_overlap_itself(const Layout& layout);

// The two must have one shape and one size of element, and must not overlap.
void copy_elements(const Strided& source, const Strided& target);

// Calls `visit` with a value of a plain type of that many bytes.
template <class Visit>
void with_size(Index size, const Visit& visit) {
  struct Wide {
    std::uint64_t low, high;
  };
  if (size == 1) return visit(std::uint8_t{});
  if (size == 2) return visit(std::uint16_t{});
  if (size == 4) return visit(std::uint32_t{});
  size == 8 ? visit(std::uint64_t{}) : visit(Wide{});
}

// Calls `visit` with a value of the type, which must be float32, float64 or int64.
template <class Visit>
void with_number(ElementType type, const Visit& visit) {
  if (type.is('f', 4)) return visit(float{});
  if (type.is('f', 8)) return visit(double{});
  require(type.is('i', 8), "the dtype must be float32, float64 or int64");
  visit(std::int64_t{});
}

// How many elements are worked on at a time. Several such blocks fit in the L1 cache.
constexpr Index block_length = 1024;

// An array's elements, numbered with its dims in some order, the outermost first.
class Walk {
 public:
  Walk(const Strided& array, const Dims& order);
  explicit Walk(const Strided& array) : Walk(array, Layout::row_major(array.shape).order()) {}

  const Axis& axis() const { return axis_; }
  bool is_uniform() const { return axis_.is_regular() && axis_.inner_stride() == 0; }
  // Whether some positions are all one element, as in a row that a column is broadcast along.
  bool is_level(Range positions) const {
    const Index run = axis_.inner_size();
    return axis_.inner_stride() == 0 && positions.start % run + positions.size() <= run;
  }

  // Where some elements are, if they lie side by side, and otherwise null.
  char* find(Range positions) const;
  void read(Range positions, void* buffer) const;
  void write(Range positions, const void* buffer) const;
  // The elements side by side: where they are, or else in the buffer.
  char* fetch(Range positions, void* buffer) const;

 private:
  void read_each(Range positions, void* buffer) const;

  char* data_;
  Index element_size_;
  Axis axis_;
  // Within each `span_` positions, the elements repeat every `period_`, as a vector's do when it is
  // broadcast over short rows. Both are zero if they do not.
  Index period_ = 0, span_ = 0;
};

// Cuts positions into blocks that stay within a run of each walk, unless those runs are short.
class Blocks {
 public:
  void respect(const Walk& walk) {
    const Index run = walk.axis().inner_size();
    if (!walk.axis().is_regular() && run >= block_length / 8 && (!run_ || run < run_)) run_ = run;
  }

  template <class Visit>
  void for_each(Range positions, const Visit& visit) const {
    for (Index start = positions.start, stop; start < positions.stop; start = stop) {
      stop = std::min(positions.stop, start + block_length);
      if (run_) stop = std::min(stop, start - start % run_ + run_);
      visit(Range{start, stop});
    }
  }

 private:
  Index run_ = 0;
};

}  // namespace typedtensor
