// Copying blocks of a product's operands, as floats, into the order in which tiles read them.
#pragma once

#include "formats.h"

namespace typedtensor {

// Some positions along the dim that a product sums over, and where in an operand each is.
struct Depths {
  const Axis& axis;
  const Index* offsets;
  Index count;
};

// packed[k * stride + i] = data[depths.offsets[k] + across.offset(range.start + i)], with each row
// filled up with zeros to a whole number of vectors.
void pack(Pointer<const AnyFloat> data, const Depths& depths, const Axis& across, Range range,
          float* packed, Index stride);

// Rounds what `pack` made to bfloat16 in place. If `paired`, each two rows then become one.
void round_packed(float* packed, Index depth, Index width, Index stride, bool paired);

// packed[k] = data[depths.offsets[k]], for depths that lie in runs.
void pack_row(Pointer<const AnyFloat> data, const Depths& depths, float* packed);

// Rounds what `pack_row` made to bfloat16 in place. If `paired`, each two floats then become one.
void round_row(float* packed, Index depth, bool paired);

// Packs rows of a transposed matrix tile by tile, so that each tile's part fits the L1 cache:
// packed[(row / tile_rows * depths.count + k) * tile_rows + row % tile_rows].
void pack_tiles(const float* data, const Depths& depths, const Index* row_offsets, Index rows,
                float* packed);

}  // namespace typedtensor
