// The register-blocked inner loop of every matrix product and convolution.
#pragma once

#include "simd.h"

namespace typedtensor {

constexpr Index tile_rows = 6;
#if defined(__AVX512F__) || defined(EMULATE_AVX512) || defined(__aarch64__)
constexpr Index tile_vectors = 4;  // 32 registers
#else
constexpr Index tile_vectors = 2;  // 16 registers
#endif
constexpr Index tile_columns = tile_vectors * lanes;

// Memory that will be needed next, fetched a few lines at a time while tiles are multiplied.
class Lookahead {
 public:
  // How much depth a tile covers between steps.
  static constexpr Index interval = floats_per_line;

  Lookahead() = default;
  // `runs` stretches of `length` bytes, spread over tiles whose depths add up to `total_depth`.
  Lookahead(const void* start, Index runs, Index stride, Index length, Index total_depth)
      : start_(static_cast<const char*>(start)),
        stride_(stride),
        length_(length),
        runs_left_(runs) {
    const Index lines = runs * divide_up(length, cache_line);
    pace_ = std::min(interval, divide_up(lines * interval, std::max(total_depth, interval)));
  }

  void step() {
    for (Index line = 0; line < pace_ && runs_left_ > 0; ++line) {
      prefetch(start_, run_start_ + at_);
      if ((at_ += cache_line) >= length_) {
        at_ = 0;
        run_start_ += stride_;
        --runs_left_;
      }
    }
  }

 private:
  const char* start_ = nullptr;
  Index stride_ = 0, length_ = 0, runs_left_ = 0, pace_ = 0, run_start_ = 0, at_ = 0;
};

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
  Index to_next_left = 0;   // how far on a later tile's left rows are, or 0 not to fetch them
  mutable Lookahead ahead[2];
};

void multiply_tile(const Tile& tile);

// Whether the processor can run `multiply_paired_tile`.
bool has_bfloat16_instructions();

// The same, where each float of the operands holds two bfloat16 of consecutive depths.
void multiply_paired_tile(const Tile& tile);

}  // namespace typedtensor
