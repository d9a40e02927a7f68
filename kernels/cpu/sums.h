// Long sums. Blocks are summed in float and the blocks in double, so error does not grow with
// length.
#pragma once

#include <array>

#include "array.h"
#include "simd.h"
#include "threads.h"

namespace typedtensor {

constexpr Index rows_per_block = 128, rows_together = 8;

// How far ahead of itself `add_rows` should fetch, in rows that are `stride` apart.
inline Index fetch_distance(Index stride) { return std::max<Index>(rows_together * stride, 2048); }

// Calls `add(rows, totals)` on all threads, each adding some of `rows` into `width` zeros of its
// own, and returns the sum of those.
template <class Add>
Array<double> parallel_totals(Index rows, Index width, Index row_cost, const Add& add) {
  // Each task costs a pass over its totals, so it must have rows enough to outweigh that.
  const Index most = std::max<Index>(1, rows * row_cost / std::max<Index>(1, 16 * width));
  const Index tasks = std::clamp<Index>(tasks_for(rows, row_cost), 1, std::max(most, Index{2}));
  const auto totals = Array<double>::empty(Dims{tasks, round_up(width, 8)});
  parallel_tasks(tasks, [&](Index task) {
    double* own = totals.data + task * totals.strides[0];
    std::fill_n(own, width, 0.0);
    add(Range{0, rows}.part(task, tasks), own);
  });
  for (Index task = 1; task < tasks; ++task) {
    const double* other = totals.data + task * totals.strides[0];
    for (Index at = 0; at < width; ++at) totals.data[at] += other[at];
  }
  return totals.viewed(Layout::row_major({width}));
}

// The same with floats: `add(rows, sums)` is called for at most `block` rows at a time.
template <class Add>
Output parallel_sums(Index rows, Index width, Index row_cost, const Add& add,
                     Index block = rows_per_block) {
  const auto totals = parallel_totals(rows, width, row_cost, [&](Range share, double* own) {
    const Scratch<float> scratch(width);
    float* sums = scratch;
    for_each_block(share, block, [&](Range block_rows) {
      std::fill_n(sums, width, 0.0f);
      add(block_rows, sums);
      for (Index at = 0; at < width; ++at) own[at] += sums[at];
    });
  });
  const Output result = Output::empty(Dims{width});
  std::copy_n(totals.data, width, result.data);
  return result;
}

// Adds `terms(row, at, count)`, an array of vectors, over some rows. Term `i` of the columns from
// `at` goes to `sums[i * width + at]`.
template <class Terms>
void add_rows(Range rows, Index width, float* sums, const Terms& terms) {
  for_each_block(rows, rows_together, [&](Range group) {
    for_each_vector({0, width}, [&](Index at, Index count) {
      auto partial = terms(group.start, at, count);
      for (Index row = group.start + 1; row < group.stop; ++row) {
        const auto next = terms(row, at, count);
        for (std::size_t term = 0; term < partial.size(); ++term) partial[term] += next[term];
      }
      for (std::size_t term = 0; term < partial.size(); ++term) {
        float* target = sums + term * width + at;
        store(target, load(target, count) + partial[term], count);
      }
    });
  });
}

// The sum of `term(at, count)` over the vectors of a range. Lanes past `count` are ignored.
template <class Term>
double sum_over(Range range, const Term& term) {
  double total = 0;
  for_each_block(range, 64 * lanes, [&](Range block) {
    Vector sum{}, other_sum{};
    for_each_vector(block, [&](Index at, Index count) {
      const Vector value = term(at, count);
      sum += count < lanes ? (first_lanes(count) ? value : Vector{}) : value;
      std::swap(sum, other_sum);  // two chains of additions keep the adder busy
    });
    total += sum_of_lanes(sum + other_sum);
  });
  return total;
}

// The sum of the rows of a matrix whose columns are contiguous.
Output column_sums(const float* data, const Axis& rows, Index width);

}  // namespace typedtensor
