// The rest of the elementary functions, to a few units in the last place, with C's special cases.
// Polynomials that are not plainly a series are minimax fits over the range that they are used in.
#pragma once

#include <cmath>

#include "functions.h"

namespace typedtensor {

using Doubles = double __attribute__((vector_size(lanes * 8)));

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
constexpr double ln_2 = 0.6931471805599453, pi = 3.141592653589793;

inline Bits sign_of(Vector x) { return Bits(x) & 0x80000000; }
inline Vector with_sign_of(Vector size, Vector x) { return Vector(Bits(size) | sign_of(x)); }
inline Vector as_floats(Integers whole) { return __builtin_convertvector(whole, Vector); }

inline bool any_lane(Integers truths) {
#if defined(__AVX512F__)
  return _mm512_movepi32_mask(__m512i(truths));
#elif defined(__AVX2__)
  return _mm256_movemask_ps(__m256(truths));
#else
  std::int32_t any = 0;
  for (Index lane = 0; lane < lanes; ++lane) any |= truths[lane];
  return any;
#endif
}

// Halves go to even. Adding 2^23 leaves no bits for a fraction.
inline Vector nearest_whole(Vector x) {
  const Vector size = absolute(x);
  return with_sign_of(size < 0x1p23f ? size + 0x1p23f - 0x1p23f : size, x);
}

inline Vector round_down(Vector x) {
  const Vector nearest = nearest_whole(x);
  return nearest > x ? nearest - 1 : nearest;
}

// A whole number near x, which must be below 2^22 in size, as a float and as its bits.
struct Whole {
  explicit Whole(Vector x) {
    const Vector shifted = x + 0x1.8p23f;
    value = shifted - 0x1.8p23f;
    bits = Bits(shifted) - 0x4b400000;
  }

  // In two steps, since 2 to this power may not itself be a normal float.
  Vector scale(Vector x) const {
    const Bits half = Bits(Integers(bits) >> 1);
    return x * Vector((half + 127) << 23) * Vector((bits - half + 127) << 23);
  }

  Vector value;
  Bits bits;
};

inline Vector between(Vector x, float low, float high) {
  return at_most(at_least(x, broadcast(low)), broadcast(high));
}

// e^r - 1, for r up to ln(2) / 2 in size.
inline Vector small_expm1(Vector r) {
  return r + r * r * polynomial(r, 1 / 5040.f, 1 / 720.f, 1 / 120.f, 1 / 24.f, 1 / 6.f, 0.5f);
}

inline Vector exp2(Vector x) {
  const Vector bounded = between(x, -160, 129);
  const Whole n(bounded);
  return n.scale(1 + small_expm1((bounded - n.value) * float(ln_2)));
}

inline Vector expm1(Vector x) {
  const Vector bounded = between(x, -20, 89);
  const Whole n(bounded * float(1 / ln_2));
  const Vector r = bounded - n.value * 0.693359375f + n.value * 2.12194440e-4f;
  const Vector half_scale = Vector((n.bits + 126) << 23);
  return absolute(x) < 0x1p-25f ? x : 2 * (half_scale * small_expm1(r) + (half_scale - 0.5f));
}

// A positive finite number as 2^exponent * (1 + fraction), with the last between sqrt(1/2) and
// sqrt(2).
struct Scientific {
  explicit Scientific(Vector x) {
    constexpr std::uint32_t root_half = 0x3f3504f3;
    const Integers is_subnormal = x < 0x1p-126f;
    const Bits bits = Bits(is_subnormal ? x * 0x1p23f : x) - root_half;
    exponent = as_floats((Integers(bits) >> 23) - (is_subnormal & 23));
    fraction = Vector((bits & 0x7fffff) + root_half) - 1;
  }

  Vector exponent, fraction;
};

inline Integers has_finite_log(Vector x) { return Bits(x) - 1 < 0x7f7fffff; }

// `usual`, unless the logarithm of x is infinite or NaN.
inline Vector or_limit_of_log(Vector usual, Vector x) {
  const Vector limit = x == 0 ? broadcast(-infinity) : x < 0 ? broadcast(not_a_number) : x;
  return has_finite_log(x) ? usual : limit;
}

// log(1 + f) is 2 atanh(s), where s = f / (2 + f), and 2s = f - sf.
inline Vector log_of_fraction(Vector f) {
  const Vector s = f / (2 + f), square = s * s;
  return f - s * (f - square * polynomial(square, 2 / 9.f, 2 / 7.f, 2 / 5.f, 2 / 3.f));
}

inline Vector log(Vector x, Vector small_addend = Vector{}) {
  const auto [n, f] = Scientific(x);
  const Vector low_part = small_addend - n * 2.12194440e-4f;
  return or_limit_of_log(n * 0.693359375f + (log_of_fraction(f) + low_part), x);
}

inline Vector log2(Vector x) {
  const auto [n, f] = Scientific(x);
  return or_limit_of_log(n + log_of_fraction(f) * float(1 / ln_2), x);
}

// In parts, so that powers of ten give whole numbers.
inline Vector log10(Vector x) {
  const auto [n, f] = Scientific(x);
  const Vector low_part = log_of_fraction(f) * 0.434294482f + n * 4.60503898e-6f;
  return or_limit_of_log(n * 0.301025390625f + low_part, x);
}

inline Vector log1p(Vector x) {
  const Vector sum = 1 + x;
  return sum == 1 ? x : log(sum, (x - (sum - 1)) / sum);
}

// 2^(y log2 x), in doubles, so that a power that a float can hold exactly comes out so.
inline Vector power(Vector x, Vector y) {
  const Vector size = absolute(x);
  const auto [exponent, fraction] = Scientific(size);
  const Doubles f = __builtin_convertvector(fraction, Doubles), s = f / (2 + f), z = s * s;
  Doubles series = z * (1. / 13) + 1. / 11;
  for (const double term : {1. / 9, 1. / 7, 1. / 5, 1. / 3, 1.}) series = series * z + term;
  const Doubles logarithm = __builtin_convertvector(exponent, Doubles) + s * series * (2 / ln_2);
  const Doubles t = logarithm * __builtin_convertvector(y, Doubles);
  const Vector rough =
      has_finite_log(size) ? __builtin_convertvector(t, Vector) : y * or_limit_of_log(size, size);
  const Whole n(between(rough, -160, 129));
  const Doubles r = (t - __builtin_convertvector(n.value, Doubles)) * ln_2;
  series = r * (1. / 40320) + 1. / 5040;
  for (const double term : {1. / 720, 1. / 120, 1. / 24, 1. / 6, .5, 1., 1.}) {
    series = series * r + term;
  }
  Vector result = n.scale(__builtin_convertvector(series, Vector));
  result = rough < -160 ? Vector{} : rough > 129 ? broadcast(infinity) : result;
  result = rough == rough ? result : rough;
  result = (y == 0) | (size == 1 && (y == y || x == 1)) ? broadcast(1) : result;
  if (!any_lane(Integers(x) < 0)) return result;
  const Integers is_whole = nearest_whole(y) == y;
  const Integers is_odd = is_whole & (nearest_whole(0.5f * y) != 0.5f * y);
  result = is_odd ? with_sign_of(result, x) : result;
  return ~is_whole & (x < 0) & (x > -infinity) ? broadcast(not_a_number) : result;
}

inline Vector hypot(Vector x, Vector y) {
  const Doubles first = __builtin_convertvector(x, Doubles);
  const Doubles second = __builtin_convertvector(y, Doubles);
  const Doubles squares = first * first + second * second;
  Vector result;
  for (Index lane = 0; lane < lanes; ++lane) result[lane] = __builtin_sqrt(squares[lane]);
  return (absolute(x) == infinity) | (absolute(y) == infinity) ? broadcast(infinity) : result;
}

// Exact in doubles while the quotient has at most 24 bits.
inline Vector fmod(Vector x, Vector y) {
  if (any_lane(~((absolute(x) < absolute(y) * 0x1p24f) & (absolute(y) < infinity)))) {
    for (Index lane = 0; lane < lanes; ++lane) x[lane] = std::fmod(x[lane], y[lane]);
    return x;
  }
  const Doubles dividend = __builtin_convertvector(x, Doubles);
  const Doubles divisor = __builtin_convertvector(y, Doubles);
  const Integers quotient = __builtin_convertvector(dividend / divisor, Integers);
  const Doubles rest = dividend - __builtin_convertvector(quotient, Doubles) * divisor;
  return with_sign_of(absolute(__builtin_convertvector(rest, Vector)), x);
}

// From the remainder, as Python does it, since the rounded quotient may be past a whole number.
inline Vector floor_divide(Vector x, Vector y) {
  const Vector rest = fmod(x, y), quotient = x / y, towards_zero = (x - rest) / y;
  const Vector nearly = (rest != 0) & ((rest < 0) != (y < 0)) ? towards_zero - 1 : towards_zero;
  const Vector below = round_down(nearly), whole = nearly - below > 0.5f ? below + 1 : below;
  return y == 0 ? quotient : nearly == 0 ? Vector(sign_of(quotient)) : whole;
}

// An angle as a number of right angles, and the sine and cosine of what is left.
struct Angle {
  static constexpr float largest = 0x1p17f;

  explicit Angle(Vector size) {
    const Whole n(size * float(2 / pi));
    const Doubles turns = __builtin_convertvector(n.value, Doubles);
    const Doubles rest = __builtin_convertvector(size, Doubles) - turns * 1.5707963267341256 -
                         turns * 6.077100506506192e-11;
    const Vector r = __builtin_convertvector(rest, Vector), z = r * r;
    quarters = n.bits;
    sine = r + r * z * polynomial(z, 1 / 362880.f, -1 / 5040.f, 1 / 120.f, -1 / 6.f);
    cosine = polynomial(z, -1 / 3628800.f, 1 / 40320.f, -1 / 720.f, 1 / 24.f, -0.5f, 1.0f);
  }

  // The sine of this angle and some right angles more.
  Bits sine_after(std::uint32_t more) const {
    const Bits turned = quarters + more;
    return Bits((turned & 1) != 0 ? cosine : sine) ^ (turned & 2) << 30;
  }

  Bits quarters;
  Vector sine, cosine;
};

[[gnu::noinline]] inline Vector lane_by_lane(float (*function)(float), Vector x) {
  for (Index lane = 0; lane < lanes; ++lane) x[lane] = function(x[lane]);
  return x;
}

inline Vector sin(Vector x) {
  if (any_lane(absolute(x) > Angle::largest)) return lane_by_lane(::sinf, x);
  return Vector(Angle(absolute(x)).sine_after(0) ^ sign_of(x));
}

inline Vector cos(Vector x) {
  if (any_lane(absolute(x) > Angle::largest)) return lane_by_lane(::cosf, x);
  return Vector(Angle(absolute(x)).sine_after(1));
}

inline Vector tan(Vector x) {
  if (any_lane(absolute(x) > Angle::largest)) return lane_by_lane(::tanf, x);
  const Angle angle(absolute(x));
  return Vector(angle.sine_after(0) ^ sign_of(x)) / Vector(angle.sine_after(1));
}

// The angle of (x, y), both at least zero, and not both zero or both infinite.
inline Vector acute_angle(Vector y, Vector x) {
  const Integers is_steep = y > x;
  const Vector t = (is_steep ? x : y) / (is_steep ? y : x), z = t * t;
  const Vector angle =
      t + t * z *
              polynomial(z, 0.00305279808f, -0.0169019157f, 0.0440902246f, -0.0762759233f,
                         0.107019024f, -0.142203385f, 0.199949407f, -0.33333205f);
  return is_steep ? float(pi / 2) - angle : angle;
}

inline Vector atan2(Vector y, Vector x) {
  const Vector rise = absolute(y), run = absolute(x);
  const Vector on_diagonal = rise == 0 ? Vector{} : broadcast(pi / 4);
  const Vector angle = rise == run ? on_diagonal : acute_angle(rise, run);
  return with_sign_of(Integers(x) < 0 ? float(pi) - angle : angle, y);
}

inline Vector atan(Vector x) { return with_sign_of(acute_angle(absolute(x), broadcast(1)), x); }

inline Vector asin(Vector x) {
  return with_sign_of(acute_angle(absolute(x), square_root((1 - x) * (1 + x))), x);
}

inline Vector acos(Vector x) {
  const Vector angle = acute_angle(square_root((1 - x) * (1 + x)), absolute(x));
  return x < 0 ? float(pi) - angle : angle;
}

// Past 80 these square e^(x / 2), since e^x overflows before they do.
inline Vector sinh(Vector x) {
  const Vector size = absolute(x), rise = expm1(size > 80 ? 0.5f * size : size);
  return with_sign_of(size > 80 ? 0.5f * rise * rise : 0.5f * (rise + rise / (rise + 1)), x);
}

inline Vector cosh(Vector x) {
  const Vector size = absolute(x), rise = exponential(size > 80 ? 0.5f * size : size);
  return size > 80 ? 0.5f * rise * rise : 0.5f * rise + 0.5f / rise;
}

// Past 1e9 these are log(2x), and a square might overflow.
inline Vector asinh(Vector x) {
  const Vector size = absolute(x), square = x * x;
  const Vector logarithm =
      log1p(size > 1e9f ? size : size + square / (1 + square_root(1 + square)));
  return with_sign_of(size > 1e9f ? logarithm + float(ln_2) : logarithm, x);
}

inline Vector acosh(Vector x) {
  const Vector t = x - 1, logarithm = log1p(x > 1e9f ? x : t + square_root(t * (t + 2)));
  return x < 1 ? broadcast(not_a_number) : x > 1e9f ? logarithm + float(ln_2) : logarithm;
}

inline Vector atanh(Vector x) {
  const Vector size = absolute(x);
  return with_sign_of(0.5f * log1p(2 * size / (1 - size)), x);
}

// log(1 + t) for t from 0 to 1, as 2 atanh(t / (2 + t)).
inline Vector log1p_of_share(Vector t) {
  const Vector s = t / (2 + t), z = s * s;
  const Vector series = polynomial(z, 2 / 13.f, 2 / 11.f, 2 / 9.f, 2 / 7.f, 2 / 5.f, 2 / 3.f);
  return t - s * (t - z * series);
}

inline Vector logaddexp(Vector x, Vector y) {
  const Vector gap = x == y ? Vector{} : absolute(x - y);
  return at_least(x, y) + log1p_of_share(exponential(-gap));
}

inline Vector logaddexp2(Vector x, Vector y) {
  const Vector gap = x == y ? Vector{} : absolute(x - y);
  return at_least(x, y) + log1p_of_share(exp2(-gap)) * float(1 / ln_2);
}

inline Vector erf(Vector x) {
  const Vector size = at_most(absolute(x), broadcast(4));
  const Vector small =
      size + size * polynomial(size * size, 7.88911506e-05f, -0.000802083994f, 0.00518953519f,
                               -0.0268544445f, 0.112836002f, -0.376126271f, 0.128379166f);
  const Vector log_of_rest = polynomial(size - 1, 0.000133161314f, -0.00160284265f, 0.00956705032f,
                                        -0.0413041202f, -0.843167139f, -2.63896284f, -1.84960556f);
  return with_sign_of(size < 1 ? small : 1 - exponential(log_of_rest), x);
}

// e^(-x^2) times a smooth function of 1 / (1 + x / 2). The square is taken in two exact parts.
inline Vector erfc(Vector x) {
  const Vector size = at_most(absolute(x), broadcast(10.2f));
  const Doubles t = 2 / (2 + __builtin_convertvector(size, Doubles));  // a float would cost 2 units
  const Vector high = Vector(Bits(size) & 0xfffff000);
  const Vector series =
      polynomial(__builtin_convertvector(t - 0.5, Vector), 0.0116852377f, -0.0674917522f,
                 0.0465101567f, 0.0973227815f, -0.102960716f, -0.172019107f, 0.145743375f,
                 0.558942963f, 0.687160928f, 0.510791357f);
  const Vector smooth =
      __builtin_convertvector(t * __builtin_convertvector(series, Doubles), Vector);
  const Vector tail =
      exponential(-high * high) * (smooth + smooth * small_expm1((high - size) * (high + size)));
  return x == 0 ? broadcast(1) : x < 0 ? 2 - tail : tail;
}

inline Vector erfinv(Vector x) {
  const Vector w = -log((1 - x) * (1 + x));
  const Vector middle =
      polynomial(w - 2.5f, 2.85344557e-08f, 3.43726614e-07f, -3.52885554e-06f, -4.3967764e-06f,
                 0.000218602179f, -0.00125370753f, -0.00417770773f, 0.246640726f, 1.50140942f);
  const Vector tail = polynomial(square_root(w) - 3, -0.000181462019f, 9.49101145e-05f,
                                 0.00132289466f, -0.00366864868f, 0.00575130395f, -0.00762319982f,
                                 0.00943721633f, 1.00167408f, 2.83297695f);
  return x * (w < 5 ? middle : w == infinity ? w : tail);
}

}  // namespace typedtensor
