// The normalizer of a softmax, found by a whole block.
#include "common.cuh"

// A row's largest value, and the sum of exp(value - peak).
struct Partition {
  float peak, total;

  __device__ float probability(float value) const { return expf(value - peak) / total; }
  __device__ float log_probability(float value) const { return value - peak - logf(total); }
};

template <typename Row>
__device__ Partition partition_of(Index width, Row row) {
  float peak = -infinity(), total = 0;
  for (Index at : share_of_block(width)) peak = fmaxf(peak, row(at));
  peak = block_max(peak);
  // Where all are -inf, the total is then 0, and NaN only if the row holds one.
  if (peak == -infinity()) peak = 0;
  for (Index at : share_of_block(width)) total += expf(row(at) - peak);
  return {peak, block_sum(total)};
}
