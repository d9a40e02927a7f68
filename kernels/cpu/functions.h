// Elementary functions of vectors, accurate to a few units in the last place. NaN stays NaN.
#pragma once

#include "simd.h"

namespace typedtensor {

// Coefficients run from the highest power down.
template <class... Rest>
Vector polynomial(Vector x, float highest, Rest... rest) {
  Vector sum = broadcast(highest);
  ((sum = sum * x + rest), ...);
  return sum;
}

inline Vector absolute(Vector x) { return Vector(Bits(x) & 0x7fffffff); }

inline Vector square_root(Vector x) {
#if defined(__AVX512F__)
  return _mm512_maskz_sqrt_ps(0xffff, x);
#elif defined(__AVX2__)
  return _mm256_sqrt_ps(x);
#else
  for (Index lane = 0; lane < lanes; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
  return x;
#endif
}

// 2^n * e^r, where r is small. The polynomial is that of the Cephes library.
inline Vector exponential(Vector x) {
  constexpr float lowest = -104, highest = 89;  // beyond these it is zero or infinite
  constexpr float rounder = 12582912;           // adding 1.5 * 2^23 leaves no bits for a fraction
  const Vector bounded = x < lowest ? Vector{} : at_most(x, broadcast(highest));
  const Vector shifted = bounded * 1.44269504f + rounder, n = shifted - rounder;
  const Vector r = bounded - n * 0.693359375f + n * 2.12194440e-4f;
  const Vector power = polynomial(r, 1.9875691500e-4f, 1.3981999507e-3f, 8.3334519073e-3f,
                                  4.1665795894e-2f, 1.6666665459e-1f, 5.0000001201e-1f, 1.0f, 1.0f);
#if defined(__AVX512F__)
  const Vector scaled = _mm512_maskz_scalef_ps(0xffff, power, n);
#else
  // In two steps, since 2^n itself may not be a normal float.
  const Bits whole = Bits(shifted) - Bits(broadcast(rounder)), half = Bits(Integers(whole) >> 1);
  const Vector scaled = power * Vector((half + 127) << 23) * Vector((whole - half + 127) << 23);
#endif
  return x < lowest ? Vector{} : scaled;
}

inline Vector sigmoid(Vector x) { return 1 / (1 + exponential(-x)); }

// Near zero, where the quotient would cancel, it is the polynomial of the Cephes library.
inline Vector hyperbolic_tangent(Vector x) {
  const Vector square = x * x, size = absolute(x);
  const Vector small =
      size + size * square *
                 polynomial(square, -5.70498872745e-3f, 2.06390887954e-2f, -5.37397155531e-2f,
                            1.33314422036e-1f, -3.33332819422e-1f);
  const Vector large = 1 - 2 / (exponential(2 * size) + 1);
  return Vector(Bits(size < 0.625f ? small : large) | (Bits(x) & 0x80000000));
}

struct Gaussian {
  Vector cumulative, density;
};

// The standard normal distribution, to within 1e-7 (Abramowitz and Stegun, 26.2.17).
inline Gaussian gaussian(Vector x) {
  const Vector density = 0.39894228f * exponential(-0.5f * x * x);
  const Vector t = 1 / (1 + 0.2316419f * absolute(x));
  const Vector tail =
      density * t *
      polynomial(t, 1.330274429f, -1.821255978f, 1.781477937f, -0.356563782f, 0.319381530f);
  return {x < 0 ? tail : 1 - tail, density};
}

}  // namespace typedtensor
