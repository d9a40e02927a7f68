// Vectors of floats, as wide as the instruction set that this build is for.
#pragma once

#include <cstring>
#include <limits>
#include <utility>

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#include "basics.h"

namespace typedtensor {

// EMULATE_AVX512 lets a baseline build test that one's sizes and logic on any processor.
#if defined(__AVX512F__) || defined(EMULATE_AVX512)
constexpr Index lanes = 16;
#elif defined(__AVX2__)
constexpr Index lanes = 8;
#else
constexpr Index lanes = 4;
#endif

using Vector = float __attribute__((vector_size(lanes * 4)));
using Integers = std::int32_t __attribute__((vector_size(lanes * 4)));
using Bits = std::uint32_t __attribute__((vector_size(lanes * 4)));
using LaneNumbers = std::make_integer_sequence<int, lanes>;

constexpr float infinity = std::numeric_limits<float>::infinity();

constexpr Index cache_line = 64, floats_per_line = cache_line / sizeof(float);

// Asks for a cache line to be brought near. The address need not be valid.
template <class T>
void prefetch(const T* base, Index offset = 0) {
  const auto address = reinterpret_cast<std::uintptr_t>(base) + offset * sizeof(T);
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

inline Vector broadcast(float value) { return value - Vector{}; }

template <int... Lane>
Integers numbered(std::integer_sequence<int, Lane...>) {
  return Integers{Lane...};
}

// True in the first `count` lanes.
inline Integers first_lanes(Index count) {
  return numbered(LaneNumbers{}) < static_cast<std::int32_t>(count);
}

inline Vector load(const float* source) {
  Vector value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

inline void store(float* target, Vector value) { std::memcpy(target, &value, sizeof value); }

// AddressSanitizer cannot see into masked instructions, so it gets the plain loops.
#if defined(__AVX512F__) && !defined(__SANITIZE_ADDRESS__)
inline Vector load_part(const float* source, Index count) {
  return _mm512_maskz_loadu_ps((1u << count) - 1, source);
}
inline void store_part(float* target, Vector value, Index count) {
  _mm512_mask_storeu_ps(target, (1u << count) - 1, value);
}
#elif defined(__AVX2__) && !defined(__SANITIZE_ADDRESS__)
inline Vector load_part(const float* source, Index count) {
  return _mm256_maskload_ps(source, __m256i(first_lanes(count)));
}
inline void store_part(float* target, Vector value, Index count) {
  // In pieces, since a masked store is several times as slow on AMD's processors.
  __m128 rest = _mm256_castps256_ps128(value);
  if (count & 4) {
    _mm_storeu_ps(target, rest);
    rest = _mm256_extractf128_ps(value, 1);
  }
  if (count & 2) {
    _mm_storeu_si64(target + (count & 4), _mm_castps_si128(rest));
    rest = _mm_movehl_ps(rest, rest);
  }
  if (count & 1) _mm_store_ss(target + count - 1, rest);
}
#else
[[gnu::noinline]] inline Vector load_part(const float* source, Index count) {
  Vector value{};
  for (Index lane = 0; lane < count; ++lane) value[lane] = source[lane];
  return value;
}
[[gnu::noinline]] inline void store_part(float* target, Vector value, Index count) {
  for (Index lane = 0; lane < count; ++lane) target[lane] = value[lane];
}
#endif

// Touches at most `count` floats. The other lanes are zero.
inline Vector load(const float* source, Index count) {
  return count >= lanes ? load(source) : load_part(source, count);
}

// The same, in a walk through memory that is too irregular for the processor to foresee.
inline Vector load_onward(const float* source, Index count, Index distance) {
  prefetch(source, distance);
  return load(source, count);
}

inline void store(float* target, Vector value, Index count) {
  count >= lanes ? store(target, value) : store_part(target, value, count);
}

// Calls `visit(at, count)` for each vector of a range. Only the last has fewer than `lanes`.
template <class Visit>
[[gnu::flatten]] inline void for_each_vector(Range range, const Visit& visit) {
  Index at = range.start;
  for (; at + lanes <= range.stop; at += lanes) visit(at, lanes);
  if (at < range.stop) visit(at, range.stop - at);
}

// Lane `i` of the result is lane `Source[i]` of the two vectors laid end to end.
template <int... Source>
Vector shuffle(Vector first, Vector second) {
#if defined(__clang__)
  return __builtin_shufflevector(first, second, Source...);
#else
  return __builtin_shuffle(first, second, Integers{Source...});
#endif
}

// Within each group of four lanes, alternates those of two vectors, from lane `From` of each.
template <int From, int... Lane>
Vector interleave(Vector first, Vector second, std::integer_sequence<int, Lane...>) {
  return shuffle<(Lane / 4 * 4 + From + Lane % 4 / 2 + Lane % 2 * lanes)...>(first, second);
}

// Exchanges the odd groups of `Width` lanes in `first` for the even groups in `second`.
template <int Width, int... Lane>
void swap_groups(Vector& first, Vector& second, std::integer_sequence<int, Lane...>) {
  const Vector even = shuffle<(Lane & Width ? lanes + Lane - Width : Lane)...>(first, second);
  second = shuffle<(Lane & Width ? lanes + Lane : Lane + Width)...>(first, second);
  first = even;
}

template <int Width = 4>
[[gnu::always_inline]] inline void transpose_groups(Vector (&rows)[lanes]) {
  if constexpr (Width < lanes) {
#pragma GCC unroll 16
    for (Index row = 0; row < lanes; ++row) {
      if (!(row & Width)) swap_groups<Width>(rows[row], rows[row | Width], LaneNumbers{});
    }
    transpose_groups<2 * Width>(rows);
  }
}

// Squares of four first, and then the squares among themselves. Each shuffle is one instruction.
[[gnu::always_inline]] inline void transpose(Vector (&rows)[lanes]) {
#pragma GCC unroll 8
  for (Index round = 0; round < lanes / 2; ++round) {
    Vector* four = rows + round / 2 * 4;
    const Vector mixed[] = {interleave<0>(four[0], four[2], LaneNumbers{}),
                            interleave<2>(four[0], four[2], LaneNumbers{}),
                            interleave<0>(four[1], four[3], LaneNumbers{}),
                            interleave<2>(four[1], four[3], LaneNumbers{})};
#pragma GCC unroll 4
    for (Index row = 0; row < 4; ++row) four[row] = mixed[row];
  }
  transpose_groups(rows);
}

template <int Distance, int... Lane>
Vector exchange(Vector value, std::integer_sequence<int, Lane...>) {
  return shuffle<(Lane ^ Distance)...>(value, value);
}

template <int Distance = lanes / 2, class Combine>
float fold_lanes(Vector value, const Combine& combine) {
  if constexpr (Distance == 0) {
    return value[0];
  } else {
    const Vector folded = combine(value, exchange<Distance>(value, LaneNumbers{}));
    return fold_lanes<Distance / 2>(folded, combine);
  }
}

// Where either is NaN, these give `value`.
inline Vector at_least(Vector value, Vector floor) { return floor > value ? floor : value; }
inline Vector at_most(Vector value, Vector ceiling) { return ceiling < value ? ceiling : value; }

inline float sum_of_lanes(Vector value) {
  return fold_lanes(value, [](Vector left, Vector right) { return left + right; });
}

// Bit `i` is set if lane `i` is false.
inline unsigned false_lanes(Integers truths) {
  const Integers bits = ~truths & (1 << numbered(LaneNumbers{}));
  return sum_of_lanes(__builtin_convertvector(bits, Vector));
}

inline float largest_lane(Vector value) { return fold_lanes(value, at_least); }

// The nearest bfloat16, ties to even.
inline Vector round_to_bfloat16(Vector value) {
  const Bits bits = Bits(value);
  const Bits rounded = value == value ? bits + 0x7fff + (bits >> 16 & 1) : bits | 0x400000;
  return Vector(rounded & 0xffff0000);
}

}  // namespace typedtensor
