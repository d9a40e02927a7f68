// Walking several arrays of one shape together.
#pragma once

#include "array.h"
#include "threads.h"

namespace typedtensor {

// The elements of up to three arrays, in the memory order of the first, as equally long runs in
// which each array has a constant step.
struct Runs {
  static constexpr int most_arrays = 3;

  Runs(const Layout* layouts, int count) {
    const Dims order = layouts[0].order();
    int place = order.rank - 1;
    for (; place >= 0; --place) {
      const int dim = order[place];
      if (layouts[0].shape[dim] == 1) continue;
      bool continues = true;
      for (int array = 0; array < count; ++array) {
        if (length == 1) steps[array] = layouts[array].strides[dim];
        continues &= layouts[array].strides[dim] == steps[array] * length;
      }
      if (!continues) break;
      length *= layouts[0].shape[dim];
    }
    for (int array = 0; array < count; ++array) {
      for (int outer = 0; outer <= place; ++outer) {
        starts[array].append(layouts[0].shape[order[outer]], layouts[array].strides[order[outer]]);
      }
    }
  }

  // Calls `visit(offsets, count)` for the runs, or pieces of them, on all threads.
  template <class Visit>
  void for_each(Index cost, const Visit& visit) const {
    const auto visit_range = [&](Range elements) {
      for (Index at = elements.start; at < elements.stop;) {
        const Index run = at / length, skipped = at % length;
        const Index count = std::min(length - skipped, elements.stop - at);
        Index offsets[most_arrays];
        for (int array = 0; array < most_arrays; ++array) {
          offsets[array] = starts[array].offset(run) + skipped * steps[array];
        }
        visit(offsets, count);
        at += count;
      }
    };
    parallel_for(starts[0].size() * length, cost, visit_range, 64);
  }

  Index length = 1;
  Index steps[most_arrays] = {};
  Axis starts[most_arrays];
};

}  // namespace typedtensor
