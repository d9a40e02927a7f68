#include "sums.h"

#include "kernels.h"

namespace typedtensor {
namespace {

double sum_of(const float* data, Range range) {
  return sum_over(range, [&](Index at, Index count) { return load(data + at, count); });
}

// Sums (outer, length, width) over its middle dim, sharing out the other two.
void sum_middle(const float* data, Index outer, Index length, Index width, float* result) {
  constexpr Index band = 1024;
  const Index bands = divide_up(width, band);
  parallel_for(outer * bands, length * std::min(width, band), [&](Range range) {
    for (Index item = range.start; item < range.stop; ++item) {
      const Index matrix = item / bands, start = item % bands * band;
      const Index columns = std::min(band, width - start);
      const float* source = data + matrix * length * width + start;
      float sums[band];
      double totals[band];
      std::fill_n(totals, columns, 0.0);
      for_each_block({0, length}, rows_per_block, [&](Range rows) {
        std::fill_n(sums, columns, 0.0f);
        add_rows(rows, columns, sums, [&](Index row, Index at, Index count) {
          return std::array{load(source + row * width + at, count)};
        });
        for (Index at = 0; at < columns; ++at) totals[at] += sums[at];
      });
      std::copy_n(totals, columns, result + matrix * width + start);
    }
  });
}

}  // namespace

Output column_sums(const float* data, const Axis& rows, Index width) {
  return parallel_sums(rows.size(), width, round_up(width, lanes), [&](Range block, float* sums) {
    const Index distance = fetch_distance(rows.inner_stride());
    Index offsets[rows_per_block];
    rows.list_offsets(block, offsets);
    add_rows({0, block.size()}, width, sums, [&](Index row, Index at, Index count) {
      return std::array{load_onward(data + offsets[row] + at, count, distance)};
    });
  });
}

MaybeOutput total(const Input& array, const Dims& axes, bool keepdims) {
  bool summed[max_rank] = {};
  Dims shape = array.shape;
  for (int each = 0; each < axes.rank; ++each) {
    const Index axis = axes[each] < 0 ? axes[each] + array.rank() : axes[each];
    require(0 <= axis && axis < array.rank(), "an axis is out of range");
    summed[axis] = true;
    shape[axis] = 1;
  }
  if (array.size() == 0 || !array.matches(array.compacted())) return std::nullopt;

  // In memory, the summed dims must be neighbours.
  const Dims order = array.order();
  Index outer = 1, length = 1, width = 1;
  for (int place = 0; place < order.rank; ++place) {
    const Index size = array.shape[order[place]];
    if (summed[order[place]] && size > 1 && width > 1) return std::nullopt;
    (summed[order[place]] ? length : length > 1 ? width : outer) *= size;
  }
  if (length * width < lanes) return std::nullopt;

  Layout layout = Layout::ordered(shape, order);
  for (int dim = array.rank() - 1; dim >= 0 && !keepdims; --dim) {
    if (summed[dim]) layout = {layout.shape.without(dim), layout.strides.without(dim)};
  }
  if (outer == 1 && width > 1 && length > width / lanes) {
    return column_sums(array.data, Axis(length, width), width).viewed(layout);
  }
  const Output result = Output::empty(layout);
  if (width > 1) {
    sum_middle(array.data, outer, length, width, result.data);
  } else if (outer == 1) {
    const auto add = [&](Range range, double* own) { *own = sum_of(array.data, range); };
    *result.data = *parallel_totals(length, 1, 1, add).data;
  } else {
    parallel_for(outer, length, [&](Range rows) {
      for (Index row = rows.start; row < rows.stop; ++row) {
        result.data[row] = sum_of(array.data + row * length, {0, length});
      }
    });
  }
  return result;
}

}  // namespace typedtensor
