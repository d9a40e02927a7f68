// The check of indices, and the gradient of an embedding.
#include "common.cuh"

// Notes an index that is neither from `low` up to `high` nor the one excused, unless another check
// has found one. Of several bad indices, any may stay.
extern "C" __global__ void find_outside(const Index* indices, Index* record, Index count, Index low,
                                        Index high, bool excuse, Index excused, Index check) {
  Fault& fault = *reinterpret_cast<Fault*>(record);
  for (Index at : share_of_grid(count)) {
    const Index index = indices[at];
    const bool is_bad = (index < low || index >= high) && !(excuse && index == excused);
    if (is_bad && !has_fault(record)) fault = {check, index, high};
  }
}

// Each lane of add_rows sums this many columns. `_TILE` in indexing.py agrees.
constexpr int columns_per_lane = 4;

// Adds row i of `values` to row `rows[i]` of `table`, unless that is `skipped` or outside the
// table. A block is one warp, and takes one tile of columns of one row. The warp of an index's
// first occurrence adds up all of its occurrences in order, so there are no atomics and the bits
// are the same each time.
extern "C" __global__ void add_rows(const Element* values, const Index* rows, float* table,
                                    Index count, Index height, Index width, Index tiles,
                                    Index skipped) {
  for (Index task : rows_of_block(count * tiles)) {
    const Index own = task / tiles, row = rows[own];
    if (row == skipped || row < 0 || row >= height) continue;
    const Index first_column = task % tiles * columns_per_lane * warp_width + threadIdx.x;
    float totals[columns_per_lane] = {};
    bool is_first = true;
    for (Index start = 0; start < count && is_first; start += warp_width) {
      const Index candidate = start + threadIdx.x;
      unsigned matches = __ballot_sync(whole_warp, candidate < count && rows[candidate] == row);
      if (matches != 0 && start + __ffs(matches) - 1 < own) is_first = false;
      for (; matches != 0 && is_first; matches &= matches - 1) {
        const Element* source = values + (start + __ffs(matches) - 1) * width;
        for (int part = 0; part < columns_per_lane; ++part) {
          const Index column = first_column + part * warp_width;
          if (column < width) totals[part] += widened(source[column]);
        }
      }
    }
    for (int part = 0; part < columns_per_lane && is_first; ++part) {
      const Index column = first_column + part * warp_width;
      if (column < width) table[row * width + column] += totals[part];
    }
  }
}
