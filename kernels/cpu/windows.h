// Sliding windows. Kernels see every input as volumes, (N, C, depth, height, width).
#pragma once

#include <vector>

#include "array.h"
#include "simd.h"
#include "threads.h"

namespace typedtensor {

// Where a kernel is laid along one spatial dim. Windows may overhang the end of the input.
struct Extent {
  Index input = 1, output = 1, kernel = 1, stride = 1, padding = 0, dilation = 1;

  // The input positions that the windows reach.
  Range reach() const {
    return {-padding, (output - 1) * stride + (kernel - 1) * dilation + 1 - padding};
  }
};

struct Windows {
  int rank;  // how many of the extents, from the last, the caller's arrays have
  Extent along[3];

  Dims shape(Index first, Index second, Index Extent::* size) const {
    return {first, second, along[0].*size, along[1].*size, along[2].*size};
  }
  Index count(Index Extent::* size) const { return shape(1, 1, size).product(); }

  // The array as volumes, whose spatial dims must be `size`.
  Input lifted(const Input& array, Index Extent::* size) const;
  Output lowered(const Output& volumes) const;
  // Uninitialised channels-last volumes.
  Output empty(Index batch, Index channels, Index Extent::* size) const {
    return Output::empty(Layout::channels_last(shape(batch, channels, size)));
  }
};

// The positions `cover` of volumes, with zeros outside them. Channels-last unless they are few.
Input padded(const Input& volumes, const Range (&cover)[3]);

// A pixel on the other side of the windows, and the tap of the kernel that joins it to this one.
struct Link {
  Index pixel, tap;
};

// For each output pixel the input pixels in its window, or for each input pixel the outputs whose
// windows hold it. Padding has no links. Pixels are numbered through the whole batch.
class Links {
 public:
  enum Side { of_outputs, of_inputs };

  struct Neighbours {
    std::int32_t first_tap_or(std::int32_t none) const {
      const bool is_empty = first_row == last_row || first_column == last_column;
      return is_empty ? none : first_row->tap + first_column->tap;
    }

    // Fetches what the neighbours of a later pixel will add to these, in a channels-last array.
    void fetch_later(const float* values, Index channels) const {
      if (first_row == last_row || first_column == last_column) return;
      const Index farthest = std::max(first_row->pixel, last_row[-1].pixel) + first_column->pixel;
      for (Index at = 0; at < channels; at += floats_per_line) {
        prefetch(values, farthest * channels + 2048 + at);
      }
    }

    template <class Visit>
    [[gnu::always_inline]] void for_each(const Visit& visit) const {
      for (const Link* row = first_row; row != last_row; ++row) {
        for (const Link* column = first_column; column != last_column; ++column) {
          visit(row->pixel + column->pixel, row->tap + column->tap);
        }
      }
    }

    const Link *first_row, *last_row, *first_column, *last_column;
  };

  Links(const Windows& windows, Side side);

  Index rows_per_volume() const { return sizes_[0] * sizes_[1]; }
  Index row_length() const { return sizes_[2]; }

  // Calls `visit(pixel, neighbours)` along some rows, which are numbered through the whole batch.
  template <class Visit>
  void for_each_pixel(Range rows, const Visit& visit) const {
    std::vector<Link> linked_rows;
    const Link* columns = links_[2].data();
    const Index *starts = starts_[2].data(), length = row_length();
    for (Index row = rows.start; row < rows.stop; ++row) {
      list_linked_rows(row, linked_rows);
      const Link *first = linked_rows.data(), *last = first + linked_rows.size();
      for (Index x = 0; x < length; ++x) {
        if ((row * length + x) % 256 == 0) allow_interruption();
        visit(row * length + x,
              Neighbours{first, last, columns + starts[x], columns + starts[x + 1]});
      }
    }
  }

  // The same for a whole batch, on all threads.
  template <class Visit>
  void for_each_pixel(Index batch, Index cost, const Visit& visit) const {
    parallel_for(batch * rows_per_volume(), row_length() * cost,
                 [&](Range rows) { for_each_pixel(rows, visit); });
  }

 private:
  void list_linked_rows(Index row, std::vector<Link>& linked) const;

  Index sizes_[3], linked_volume_;
  std::vector<Link> links_[3];
  std::vector<Index> starts_[3];  // where each position's links begin
};

}  // namespace typedtensor
