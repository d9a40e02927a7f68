// Sums for each channel of (rows, channels, inner), in two stages that both read memory in order,
// and sums of several arrays. The norms have first stages of their own, and share the second.
#include "common.cuh"

extern "C" __global__ void sum_columns(float* partials, Index rows, Index width, Index splits,
                                       const Element* input) {
  sum_down_columns(partials, rows, width, splits,
                   [&](Index row, Index column) { return widened(input[row * width + column]); });
}

// With `origins`, the terms were measured from their `origin_of`.
extern "C" __global__ void sum_channels(const float* partials, float* totals, Index splits,
                                        Index channels, Index inner, float divisor,
                                        const Element* origins) {
  for (Index channel : rows_of_block(channels)) {
    float total = 0;
    for (Index at : share_of_block(splits * inner)) {
      total += partials[(at / inner * channels + channel) * inner + at % inner];
    }
    total = block_sum(total);
    if (threadIdx.x == 0) {
      totals[channel] = total / divisor + (origins ? origin_of(origins, channel, inner) : 0);
    }
  }
}

// `_MOST_TERMS` in sums.py agrees. The first null pointer ends them.
constexpr int most_terms = 32;

struct Terms {
  const Element* arrays[most_terms];
};

extern "C" __global__ void sum_terms(Terms terms, Element* totals, Index count) {
  for (Index at : share_of_grid(count)) {
    float total = widened(terms.arrays[0][at]);
    for (int term = 1; term < most_terms && terms.arrays[term]; ++term) {
      total += widened(terms.arrays[term][at]);
    }
    totals[at] = rounded(total);
  }
}
