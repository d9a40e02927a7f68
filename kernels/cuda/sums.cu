// Sums for each channel of (rows, channels, inner), in two stages that both read memory in order.
// The norms have first stages of their own, and share the second.
#include "common.cuh"

extern "C" __global__ void sum_columns(float* partials, Index rows, Index width, Index splits,
                                       const Element* input) {
  sum_down_columns(partials, rows, width, splits,
                   [&](Index row, Index column) { return widened(input[row * width + column]); });
}

extern "C" __global__ void sum_channels(const float* partials, float* totals, Index splits,
                                        Index channels, Index inner, float divisor) {
  for (Index channel : rows_of_block(channels)) {
    float total = 0;
    for (Index at : share_of_block(splits * inner)) {
      total += partials[(at / inner * channels + channel) * inner + at % inner];
    }
    total = block_sum(total);
    if (threadIdx.x == 0) totals[channel] = total / divisor;
  }
}
