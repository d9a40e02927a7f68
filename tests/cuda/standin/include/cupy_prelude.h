// What the programs that CuPy generates need, beyond what our own kernels do.
#ifndef TYPEDTENSOR_CUPY_PRELUDE_H
#define TYPEDTENSOR_CUPY_PRELUDE_H

#include <assert.h>
#include <stddef.h>

#include "emulator.h"

#define __host__
#define __constant__
#define __forceinline__ inline
#define __noinline__
#define __CUDACC_VER_MAJOR__ 13

namespace emulator {

struct Dims {
  unsigned x, y, z;
};

static Dims grid_shape, block_shape;

inline Dims place_in(Dims shape, unsigned index) {
  return {index % shape.x, index / shape.x % shape.y, index / shape.x / shape.y};
}

// CuPy gives a part of a warp only to a loop over elements, in which spare threads do nothing.
template <auto kernel>
bool launch_shaped(const Dims* shapes, void** arguments) {
  grid_shape = shapes[0], block_shape = shapes[1], may_end_early = true;
  if (block_shape.y == 1) block_shape.x = (block_shape.x + lanes - 1) / lanes * lanes;
  const int blocks = grid_shape.x * grid_shape.y * grid_shape.z;
  return launch<kernel>(blocks, block_shape.x * block_shape.y, false, arguments);
}

template <typename T>
T from_lane(T value, int lane) {
  unsigned words[(sizeof value + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
  for (unsigned& word : words) word = exchange(word)(lane);
  memcpy(&value, words, sizeof value);
  return value;
}

}  // namespace emulator

template <typename T>
T __shfl_xor_sync(unsigned, T value, int distance, int) {
  return emulator::from_lane(value, threadIdx.x % emulator::lanes ^ distance);
}

template <typename T>
T __shfl_up_sync(unsigned, T value, int distance, int) {
  const int lane = threadIdx.x % emulator::lanes;
  return emulator::from_lane(value, lane < distance ? lane : lane - distance);
}

inline void __syncwarp() { emulator::exchange(0); }

#define threadIdx emulator::place_in(emulator::block_shape, emulator::thread_index.x)
#define blockIdx emulator::place_in(emulator::grid_shape, emulator::block_index.x)
#define blockDim emulator::block_shape
#define gridDim emulator::grid_shape

// One thread runs at a time, so every write is atomic.
template <typename T>
T atomicCAS(T* slot, T expected, T value) {
  return std::exchange(*slot, *slot == expected ? value : *slot);
}
template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
T atomicAdd(T* slot, decltype(+*slot) value) {
  return std::exchange(*slot, *slot + value);
}
template <typename T>
T atomicMax(T* slot, T value) {
  return std::exchange(*slot, *slot < value ? value : *slot);
}

inline int __popc(unsigned word) { return __builtin_popcount(word); }
inline int __popcll(unsigned long long word) { return __builtin_popcountll(word); }
inline int __clz(int word) { return word ? __builtin_clz(word) : 32; }
inline int __float_as_int(float value) { return __builtin_bit_cast(int, value); }
inline long long __double_as_longlong(double value) { return __builtin_bit_cast(long long, value); }
inline double __longlong_as_double(long long word) { return __builtin_bit_cast(double, word); }
inline double __hiloint2double(unsigned high, unsigned low) {
  return __builtin_bit_cast(double, 1ull * high << 32 | low);
}

// By halving. Past 6, erf is 1 to the last bit.
inline double erfinv(double y) {
  if (!(fabs(y) < 1)) return fabs(y) == 1 ? y * INFINITY : NAN;
  double x = 0;
  for (double step = 3; step > 1e-40; step /= 2) x += erf(x) < y ? step : erf(x) > y ? -step : 0;
  return x;
}

// By the power series, whose terms all have one sign.
inline double bessel_i(int order, double x) {
  double term = order ? x / 2 : 1, total = 0;
  for (int k = 1; k < 1000; ++k) total += term, term *= x * x / (4 * k * (k + order));
  return total;
}
inline double cyl_bessel_i0(double x) { return bessel_i(0, x); }
inline double cyl_bessel_i1(double x) { return bessel_i(1, x); }

template <typename A, typename B>
using Common =
    std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B>, decltype(A() + B())>;

// As on a GPU, a number wins over a NaN.
template <typename A, typename B>
Common<A, B> min(A a, B b) {
  return a < b || b != b ? a : b;
}
template <typename A, typename B>
Common<A, B> max(A a, B b) {
  return a > b || b != b ? a : b;
}

#include <cupy/math_constants.h>
#include <cupy/atomics.cuh>
#include <cupy/carray.cuh>
#include <cupy/complex.cuh>

#endif
