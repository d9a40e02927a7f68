#include "sums.h"

namespace typedtensor {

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

}  // namespace typedtensor
