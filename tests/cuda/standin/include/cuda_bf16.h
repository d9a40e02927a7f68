// CUDA's bfloat16, as far as our kernels and CuPy's use it.
#pragma once

#include <stdint.h>
#include <string.h>

struct __nv_bfloat16 {
  uint16_t bits;

  __nv_bfloat16() = default;

  // To the nearest, and of two the even one.
  explicit __nv_bfloat16(float wide) {
    uint32_t word;
    memcpy(&word, &wide, sizeof word);
    bits = wide != wide ? 0x7fff : (word + 0x7fff + (word >> 16 & 1)) >> 16;
  }

  explicit operator float() const {
    const uint32_t word = static_cast<uint32_t>(bits) << 16;
    float wide;
    memcpy(&wide, &word, sizeof wide);
    return wide;
  }
};

inline bool operator==(__nv_bfloat16 a, __nv_bfloat16 b) { return float(a) == float(b); }
inline bool __hisnan(__nv_bfloat16 value) { return __builtin_isnan(float(value)); }
inline bool __hisinf(__nv_bfloat16 value) { return __builtin_isinf(float(value)); }
inline unsigned short __bfloat16_as_ushort(__nv_bfloat16 value) { return value.bits; }
inline __nv_bfloat16 __ushort_as_bfloat16(unsigned short bits) {
  return __builtin_bit_cast(__nv_bfloat16, bits);
}
