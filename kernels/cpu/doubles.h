// Elementary functions of vectors of float64, accurate to a few units in the last place.
#pragma once

#include "simd.h"

namespace typedtensor {

using Float64s = double __attribute__((vector_size(sizeof(Vector))));
using Words = std::uint64_t __attribute__((vector_size(sizeof(Vector))));

// e^x as (1 + excess) * 2^n. The power is in two factors, since it may not be a normal number.
struct SplitExponential {
  Float64s excess, first_factor, second_factor;

  explicit SplitExponential(Float64s x) {
    constexpr double lowest = -746, highest = 710;  // beyond these it is zero or infinite
    constexpr double rounder = 0x1.8p52;            // adding this leaves no bits for a fraction
    const Float64s raised = x < lowest ? lowest - Float64s{} : x;
    const Float64s bounded = raised > highest ? highest - Float64s{} : raised;
    const Float64s shifted = bounded * 1.4426950408889634 + rounder, n = shifted - rounder;
    const Float64s r = bounded - n * 0x1.62e42feep-1 - n * 0x1.a39ef35793c76p-33;
    Float64s tail{};
    double coefficient = 1 / 6227020800.0;  // Taylor's series, from 1 / 13! down
#pragma GCC unroll 12
    for (int power = 13; power >= 2; coefficient *= power--) tail = tail * r + coefficient;
    excess = r + r * r * tail;
    const Words biased = Words(shifted) - Words(rounder - Float64s{}) + 2 * 1023,
                half = biased >> 1;
    first_factor = Float64s(half << 52);
    second_factor = Float64s((biased - half) << 52);
  }
};

inline Float64s exponential_of_doubles(Float64s x) {
  const SplitExponential split(x);
  return (1 + split.excess) * split.first_factor * split.second_factor;
}

inline Float64s hyperbolic_tangent_of_doubles(Float64s x) {
  const Words sign = Words(x) & std::uint64_t{1} << 63;
  const SplitExponential split(-2 * Float64s(Words(x) ^ sign));
  const Float64s power = split.first_factor * split.second_factor;
  const Float64s fall = (1 - power) - split.excess * power;  // 1 - e^(-2|x|), with no cancellation
  return Float64s(Words(fall / (2 - fall)) | sign);
}

}  // namespace typedtensor
