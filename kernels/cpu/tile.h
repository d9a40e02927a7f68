// The register-blocked inner loop of every matrix product and convolution.
#pragma once

#include "simd.h"

namespace typedtensor {

constexpr Index tile_rows = 6;
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr Index tile_vectors = 4;  // 32 registers
#else
constexpr Index tile_vectors = 2;  // 16 registers
#endif
constexpr Index tile_columns = tile_vectors * lanes;

// result[row][column] = bias[column] + sum over k of
//     left[row][depth_offsets[k]] * right[k * right_stride + column]
//
// Reading the left through offsets lets it be a strided matrix or the windows of an image alike.
// Each row of the right must be readable up to a whole number of vectors.
struct Tile {
  Index rows, columns, depth;
  const float* left[tile_rows];
  const Index* depth_offsets;
  const float* right;
  Index right_stride;
  float* result[tile_rows];
  const float* bias = nullptr;
  bool accumulate = false;  // add to the result
};

void multiply_tile(const Tile& tile);

// Whether the processor can run `multiply_paired_tile`.
bool has_bfloat16_instructions();

// The same, where each float of the operands holds two bfloat16 of consecutive depths.
void multiply_paired_tile(const Tile& tile);

}  // namespace typedtensor
