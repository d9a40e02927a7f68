// What every kernel shares. A file is compiled once for each dtype, which ELEMENT names; whatever
// the dtype, arithmetic is done in float. Arrays are row-major with no gaps, and an optional one is
// a null pointer. Grids and blocks have one dim, and a block is a whole number of warps.
#ifndef TYPEDTENSOR_COMMON_CUH
#define TYPEDTENSOR_COMMON_CUH

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#ifndef ELEMENT
#define ELEMENT float
#endif

using Element = ELEMENT;
using Index = long long;

constexpr int warp_width = 32;
constexpr unsigned whole_warp = 0xffffffffu;

__device__ inline float widened(Element value) { return static_cast<float>(value); }

__device__ inline Element rounded(float value) { return static_cast<Element>(value); }

// NVRTC has no <cmath>, and so no INFINITY.
__device__ inline float infinity() { return __int_as_float(0x7f800000); }

__device__ inline float not_a_number() { return __int_as_float(0x7fffffff); }

// Where a check notes a bad index for the host to find. While `check` is 0 there has been none.
struct Fault {
  Index check, index, high;
};

__device__ inline bool has_fault(const Index* record) {
  return reinterpret_cast<const Fault*>(record)->check != 0;
}

// The indices from `first` up to `limit` in steps, for a range-based loop.
struct Steps {
  Index first, limit, step;

  __device__ Steps begin() const { return *this; }
  __device__ Index end() const { return limit; }
  __device__ Index operator*() const { return first; }
  __device__ void operator++() { first += step; }
  __device__ bool operator!=(Index end) const { return first < end; }
};

// This thread's share of what the whole grid works on.
__device__ inline Steps share_of_grid(Index count) {
  const Index threads = blockDim.x;
  return {blockIdx.x * threads + threadIdx.x, count, gridDim.x * threads};
}

// This block's share of the rows.
__device__ inline Steps rows_of_block(Index rows) { return {blockIdx.x, rows, gridDim.x}; }

// This thread's share of what its block works on.
__device__ inline Steps share_of_block(Index count) { return {threadIdx.x, count, blockDim.x}; }

template <typename Combine>
__device__ float warp_reduce(float value, Combine combine) {
  for (int distance = warp_width / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(whole_warp, value, distance));
  }
  return value;
}

// Combines one value from each thread of the block, and gives all of them the result.
template <typename Combine>
__device__ float block_reduce(float value, Combine combine) {
  __shared__ float of_warp[warp_width];
  value = warp_reduce(value, combine);
  const int warps = blockDim.x / warp_width;
  if (warps == 1) return value;
  if (threadIdx.x % warp_width == 0) of_warp[threadIdx.x / warp_width] = value;
  __syncthreads();
  value = of_warp[0];
  for (int warp = 1; warp < warps; ++warp) value = combine(value, of_warp[warp]);
  __syncthreads();  // the next reduction writes of_warp again
  return value;
}

__device__ inline float block_sum(float value) {
  return block_reduce(value, [](float a, float b) { return a + b; });
}

__device__ inline float block_max(float value) {
  return block_reduce(value, [](float a, float b) { return fmaxf(a, b); });
}

// Measured from one of its own values, a channel of equal values has exactly that as its mean.
__device__ inline float origin_of(const Element* input, Index channel, Index inner) {
  const float first = widened(input[channel * inner]);
  return fabsf(first) < infinity() ? first : 0;
}

// The first stage of a sum down the columns of a matrix. Row `split` of `partials` gets the sum of
// `term(row, column)` over every `splits`-th row. No atomics, so a sum has the same bits each time.
template <typename Term>
__device__ void sum_down_columns(float* partials, Index rows, Index width, Index splits,
                                 Term term) {
  for (Index at : share_of_grid(splits * width)) {
    const Index column = at % width;
    float total = 0;
    for (Index row = at / width; row < rows; row += splits) total += term(row, column);
    partials[at] = total;
  }
}

#endif
