#include "tile.h"

namespace typedtensor {
namespace {

struct FloatStep {
  static Vector add_product(Vector sum, const float* left, Vector right) {
    return sum + *left * right;
  }
};

#if defined(__AVX512F__)
struct PairedStep {
  // In assembly, so that the rest of this build does not require the instruction.
  static Vector add_product(Vector sum, const float* left, Vector right) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(broadcast(*left)), "v"(right));
    return sum;
  }
};
#elif defined(EMULATE_AVX512)
struct PairedStep {
  static Vector add_product(Vector sum, const float* left, Vector right) {
    const Bits first = Bits(broadcast(*left)), second = Bits(right);
    return sum + Vector(first & 0xffff0000) * Vector(second & 0xffff0000) +
           Vector(first << 16) * Vector(second << 16);
  }
};
#else
using PairedStep = FloatStep;  // never called
#endif

template <class Step, int Rows, int Vectors>
void multiply_fixed(const Tile& tile) {
  Vector sums[Rows][Vectors] = {};
  const float* left[Rows];
#pragma GCC unroll 6
  for (int row = 0; row < Rows; ++row) {
    left[row] = tile.left[row];
#pragma GCC unroll 4
    for (int part = 0; part < Vectors; ++part) __builtin_prefetch(tile.result[row] + part * lanes);
  }

  const float* right = tile.right;
  for (Index k = 0; k < tile.depth;) {
    if (tile.to_next_left) {
#pragma GCC unroll 6
      for (int row = 0; row < Rows; ++row) {
        prefetch(left[row], tile.to_next_left + tile.depth_offsets[k]);
      }
    }
    tile.ahead[0].step();
    tile.ahead[1].step();
    const Index stop = std::min(k + Lookahead::interval, tile.depth);
    do {
      const Index offset = tile.depth_offsets[k];
      Vector factors[Vectors];
#pragma GCC unroll 4
      for (int part = 0; part < Vectors; ++part) factors[part] = load(right + part * lanes);
#pragma GCC unroll 6
      for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
        for (int part = 0; part < Vectors; ++part) {
          sums[row][part] = Step::add_product(sums[row][part], left[row] + offset, factors[part]);
        }
      }
      right += tile.right_stride;
    } while (++k < stop);
  }

  const bool accumulate = tile.accumulate;
  const float* bias = tile.bias;
  const Index last_count = tile.columns - (Vectors - 1) * lanes;
#pragma GCC unroll 6
  for (int row = 0; row < Rows; ++row) {
    float* result = tile.result[row];
#pragma GCC unroll 4
    for (int part = 0; part < Vectors; ++part) {
      const Index at = part * lanes, count = part < Vectors - 1 ? lanes : last_count;
      Vector sum = sums[row][part];
      if (bias) sum += load(bias + at, count);
      if (accumulate) sum += load(result + at, count);
      store(result + at, sum, count);
    }
  }
}

template <class Step, int... Shape>
void multiply_any(const Tile& tile, std::integer_sequence<int, Shape...>) {
  static constexpr void (*by_shape[])(const Tile&) = {
      multiply_fixed<Step, Shape / tile_vectors + 1, Shape % tile_vectors + 1>...};
  by_shape[(tile.rows - 1) * tile_vectors + (tile.columns - 1) / lanes](tile);
}

using Shapes = std::make_integer_sequence<int, tile_rows * tile_vectors>;

}  // namespace

void multiply_tile(const Tile& tile) { multiply_any<FloatStep>(tile, Shapes{}); }
void multiply_paired_tile(const Tile& tile) { multiply_any<PairedStep>(tile, Shapes{}); }

bool has_bfloat16_instructions() {
#if defined(__AVX512F__)
  return __builtin_cpu_supports("avx512bf16");
#elif defined(EMULATE_AVX512)
  return true;
#else
  return false;
#endif
}

}  // namespace typedtensor
