// CUDA's float16, as far as our kernels and CuPy's use it.
#pragma once

struct __half_raw {
  unsigned short x;
};

struct __half {
  _Float16 value;

  __half() = default;
  template <typename Number>
  explicit __half(Number wide) : value(static_cast<_Float16>(wide)) {}
  explicit __half(__half_raw raw) : value(__builtin_bit_cast(_Float16, raw)) {}
  explicit operator float() const { return value; }
  operator __half_raw() const { return __builtin_bit_cast(__half_raw, value); }
};

using half = __half;

inline unsigned short __half_as_ushort(__half value) { return __half_raw(value).x; }
inline __half __ushort_as_half(unsigned short bits) { return __half(__half_raw{bits}); }
