// The two 16-bit floats. They are for storage only: loading widens them, and storing rounds.
#pragma once

#include "simd.h"

namespace typedtensor {

enum class BFloat16 : std::uint16_t {};
enum class Float16 : std::uint16_t {};

using Shorts = std::uint16_t __attribute__((vector_size(lanes * 2)));

inline Shorts load_shorts(const void* source) {
  Shorts value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

inline void store_shorts(void* target, Shorts value) { std::memcpy(target, &value, sizeof value); }

// GCC converts vectors of 256 bits or more in halves, so those have their instructions named.
#if defined(__AVX512F__)
inline Bits extended(Shorts value) { return Bits(_mm512_maskz_cvtepu16_epi32(-1, __m256i(value))); }
inline Shorts shortened(Bits value) {
  return Shorts(_mm512_maskz_cvtepi32_epi16(-1, __m512i(value)));
}
inline Vector from_float16(Shorts value) { return _mm512_maskz_cvtph_ps(-1, __m256i(value)); }
inline Shorts to_float16(Vector value) {
  return Shorts(_mm512_maskz_cvtps_ph(0xffff, value, _MM_FROUND_TO_NEAREST_INT));
}
#elif defined(__AVX2__)
inline Bits extended(Shorts value) { return Bits(_mm256_cvtepu16_epi32(__m128i(value))); }
inline Shorts shortened(Bits value) {
  const __m256i both = __m256i(value);
  return Shorts(_mm_packus_epi32(_mm256_castsi256_si128(both), _mm256_extracti128_si256(both, 1)));
}
inline Vector from_float16(Shorts value) { return _mm256_cvtph_ps(__m128i(value)); }
inline Shorts to_float16(Vector value) {
  return Shorts(_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}
#else
inline Bits extended(Shorts value) { return __builtin_convertvector(value, Bits); }
inline Shorts shortened(Bits value) { return __builtin_convertvector(value, Shorts); }

// How far apart the biases of the two formats' exponents are, in a float's bits.
constexpr std::uint32_t float16_rebias = (127 - 15) << 23;

inline Vector from_float16(Shorts value) {
  const Bits bits = extended(value), size = bits & 0x7fff;
  const Bits normal = (size << 13) + float16_rebias;
  const Vector subnormal = __builtin_convertvector(Integers(size), Vector) * 0x1p-24f;
  const Bits finite = Integers(size) < 0x400 ? Bits(subnormal) : normal;
  return Vector((Integers(size) < 0x7c00 ? finite : normal | 0x7f800000) | (bits & 0x8000) << 16);
}

inline Shorts to_float16(Vector value) {
  const Bits bits = Bits(value) & 0x7fffffff;
  const Vector size = Vector(bits);
  const Bits normal = (bits - float16_rebias + 0xfff + (bits >> 13 & 1)) >> 13;
  // The last place of a half is the subnormals' unit, so adding it rounds to a multiple of that.
  const Bits subnormal = Bits(size + 0.5f) - Bits(broadcast(0.5f));
  const Bits beyond = size == size ? Bits{} + 0x7c00 : Bits{} + 0x7e00;
  const Bits finite = size < 0x1p-14f ? subnormal : normal;
  return shortened((size < 0x1p16f ? finite : beyond) | (Bits(value) >> 16 & 0x8000));
}
#endif

inline Vector load(const BFloat16* source) { return Vector(extended(load_shorts(source)) << 16); }
inline Vector load(const Float16* source) { return from_float16(load_shorts(source)); }

inline void store(BFloat16* target, Vector value) {
  store_shorts(target, shortened(Bits(round_to_bfloat16(value)) >> 16));
}
inline void store(Float16* target, Vector value) { store_shorts(target, to_float16(value)); }

template <class Half>
[[gnu::noinline]] Vector load_part(const Half* source, Index count) {
  Half part[lanes] = {};
  std::copy_n(source, count, part);
  return load(part);
}

template <class Half>
[[gnu::noinline]] void store_part(Half* target, Vector value, Index count) {
  Half whole[lanes];
  store(whole, value);
  std::copy_n(whole, count, target);
}

// These touch at most `count` elements, like those for floats.
template <class Half>
Vector load(const Half* source, Index count) {
  return count >= lanes ? load(source) : load_part(source, count);
}

template <class Half>
void store(Half* target, Vector value, Index count) {
  count >= lanes ? store(target, value) : store_part(target, value, count);
}

}  // namespace typedtensor
