// Looking up rows of a table.
#include <atomic>

#include "copying.h"
#include "kernels.h"
#include "simd.h"

namespace typedtensor {

MaybeOutput lookup_rows(const Input& table, const Labels& indices) {
  require(table.rank() == 2, "the table must be a matrix");
  if (indices.rank() == max_rank || (table.shape[1] > 1 && table.strides[1] != 1)) {
    return std::nullopt;
  }
  const Index width = table.shape[1];
  Dims shape = indices.shape;
  shape.append(width);
  const Output result = Output::empty(shape);
  const Axis places = Axis::spanning(indices, 0, indices.rank());
  std::atomic<bool> indices_fit{true};
  parallel_for(places.size(), width + lanes, [&](Range range) {
    for (Index place = range.start; place < range.stop; ++place) {
      const std::int64_t row = indices.data[places.offset(place)];
      if (0 <= row && row < table.shape[0]) {
        std::copy_n(table.data + row * table.strides[0], width, result.data + place * width);
      } else {
        indices_fit = false;
      }
    }
  });
  return indices_fit ? MaybeOutput(result) : std::nullopt;
}

Output lookup_rows_gradient(const Input& grad, const Labels& indices, Index rows,
                            std::optional<Index> skipped) {
  require(rows >= 0 && grad.rank() == indices.rank() + 1 &&
              grad.shape.first(indices.rank()) == indices.shape,
          "the gradient has the wrong shape");
  const Input source = row_major(grad);
  const Index width = source.shape[-1];
  const Output result = Output::empty(Dims{rows, width});
  const Axis places = Axis::spanning(indices, 0, indices.rank());
  // Each task owns some rows of the table, and picks out the gradients that are theirs.
  const Index cost = width * (1 + places.size() / std::max<Index>(rows, 1));
  const Index tasks = std::min(tasks_for(rows, cost), thread_count());
  parallel_tasks(tasks, [&](Index task) {
    const Range own = Range{0, rows}.part(task, tasks);
    std::fill_n(result.data + own.start * width, own.size() * width, 0.0f);
    for (Index place = 0; place < places.size(); ++place) {
      const std::int64_t row = indices.data[places.offset(place)];
      if (row < own.start || row >= own.stop || row == skipped) continue;
      const float* from = source.data + place * width;
      float* to = result.data + row * width;
      for_each_vector({0, width}, [=](Index at, Index count) {
        store(to + at, load(to + at, count) + load(from + at, count), count);
      });
    }
  });
  return result;
}

}  // namespace typedtensor
