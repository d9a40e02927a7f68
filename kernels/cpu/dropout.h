// Dropout with no stored mask. An element's fate is a hash of a seed and its place, the one that
// `dropout_factors` in random.py defines, so a gradient can find it again.
#pragma once

#include "simd.h"

namespace typedtensor {

struct Dropout {
  std::uint64_t seed = 0;
  std::uint32_t threshold = 0;  // an element whose hash is below this is dropped
  float gain = 1;               // of those that are kept

  bool is_on() const { return threshold != 0 || gain != 1; }

  // Drops from the first `length` elements of the row with that number.
  void apply(float* row, Index number, Index length) const {
    if (!is_on()) return;
    std::uint64_t key = seed + number * 0x9E3779B97F4A7C15u;
    key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9u;
    key = (key ^ key >> 27) * 0x94D049BB133111EBu;
    const std::uint32_t low = key ^ key >> 31, high = key >> 32;
    for_each_vector({0, length}, [&](Index at, Index count) {
      Bits word = (Bits(numbered(LaneNumbers{})) + std::uint32_t(low + at)) * 0x9E3779B9u;
      word = ((word ^ word >> 16) + high) * 0x85EBCA6Bu;
      word = (word ^ word >> 13) * 0xC2B2AE35u;
      const Vector factor = word < threshold ? Vector{} : broadcast(gain);
      store(row + at, load(row + at, count) * factor, count);
    });
  }
};

}  // namespace typedtensor
