// Batch norm of each channel of (rows, channels, inner). `width` is channels * inner.
#include "common.cuh"

// The first stage of the means.
extern "C" __global__ void sum_deviations(float* partials, Index rows, Index width, Index splits,
                                          const Element* input, Index inner) {
  sum_down_columns(partials, rows, width, splits, [&](Index row, Index column) {
    return widened(input[row * width + column]) - origin_of(input, column / inner, inner);
  });
}

// The first stage of the variances. Centering first keeps them accurate when the mean is large.
extern "C" __global__ void sum_centered_squares(float* partials, Index rows, Index width,
                                                Index splits, const Element* input,
                                                const float* means, Index inner) {
  sum_down_columns(partials, rows, width, splits, [&](Index row, Index column) {
    const float centered = widened(input[row * width + column]) - means[column / inner];
    return centered * centered;
  });
}

// A block's sum of `term(at)` over the elements of one channel.
template <typename Term>
__device__ float sum_over_channel(Index channel, Index rows, Index channels, Index inner,
                                  Term term) {
  float total = 0;
  for (Index at : share_of_block(rows * inner)) {
    total += term((at / inner * channels + channel) * inner + at % inner);
  }
  return block_sum(total);
}

// Both statistics in one launch, for channels that are small enough for a block each.
extern "C" __global__ void small_batch_moments(const Element* input, float* means, float* variances,
                                               Index rows, Index channels, Index inner) {
  for (Index channel : rows_of_block(channels)) {
    const auto mean_of = [&](auto term) {
      return sum_over_channel(channel, rows, channels, inner, term) / (rows * inner);
    };
    const float origin = origin_of(input, channel, inner);
    const float mean = origin + mean_of([&](Index at) { return widened(input[at]) - origin; });
    const float variance = mean_of([&](Index at) {
      const float centered = widened(input[at]) - mean;
      return centered * centered;
    });
    if (threadIdx.x == 0) {
      means[channel] = mean;
      variances[channel] = variance;
    }
  }
}

// Likewise the weight's gradient, and after it the bias's.
extern "C" __global__ void small_batch_gradients(const Element* grad, const Element* input,
                                                 const float* means, const float* variances,
                                                 float* both, Index rows, Index channels,
                                                 Index inner, float eps) {
  for (Index channel : rows_of_block(channels)) {
    const float scale = rsqrtf(variances[channel] + eps);
    const float stretch = sum_over_channel(channel, rows, channels, inner, [&](Index at) {
      return widened(grad[at]) * (widened(input[at]) - means[channel]) * scale;
    });
    const float shift = sum_over_channel(channel, rows, channels, inner,
                                         [&](Index at) { return widened(grad[at]); });
    if (threadIdx.x == 0) {
      both[channel] = stretch;
      both[channels + channel] = shift;
    }
  }
}

// `copies` gets the means and then the variances.
extern "C" __global__ void batch_norm(const Element* input, const float* means,
                                      const float* variances, const float* weight,
                                      const float* bias, Element* output, float* copies,
                                      Index count, Index channels, Index inner, float eps) {
  for (Index at : share_of_grid(count)) {
    if (copies && at < channels) {
      copies[at] = means[at];
      copies[channels + at] = variances[at];
    }
    const Index channel = at / inner % channels;
    const float gain = (weight ? weight[channel] : 1) * rsqrtf(variances[channel] + eps);
    output[at] = rounded((widened(input[at]) - means[channel]) * gain + (bias ? bias[channel] : 0));
  }
}

// The first stage of the gradients of the weight and of the bias, as if there were twice as many
// channels: first the weight's, and then the bias's.
extern "C" __global__ void sum_batch_gradients(float* partials, Index rows, Index both_widths,
                                               Index splits, const Element* grad,
                                               const Element* input, const float* means,
                                               const float* variances, Index inner, float eps) {
  const Index width = both_widths / 2;
  sum_down_columns(partials, rows, both_widths, splits, [&](Index row, Index column) {
    if (column >= width) return widened(grad[row * width + column - width]);
    const Index at = row * width + column, channel = column / inner;
    const float scale = rsqrtf(variances[channel] + eps);
    return widened(grad[at]) * (widened(input[at]) - means[channel]) * scale;
  });
}

// `shifts` and `stretches` are the gradients of the bias and the weight. They are null if the
// statistics were given, and so do not depend on the input.
extern "C" __global__ void batch_norm_backward(const Element* grad, const Element* input,
                                               const float* means, const float* variances,
                                               const float* weight, const float* shifts,
                                               const float* stretches, Element* input_grad,
                                               Index count, Index channels, Index inner,
                                               float eps) {
  const float population = count / channels;
  for (Index at : share_of_grid(count)) {
    const Index channel = at / inner % channels;
    const float scale = rsqrtf(variances[channel] + eps);
    float pull = widened(grad[at]);
    if (shifts) {
      const float standard = (widened(input[at]) - means[channel]) * scale;
      pull -= (shifts[channel] + standard * stretches[channel]) / population;
    }
    input_grad[at] = rounded(pull * scale * (weight ? weight[channel] : 1));
  }
}

// Moves a running statistic towards that of a batch.
extern "C" __global__ void blend(Element* average, const float* fresh, Index count, float taken,
                                 float kept) {
  for (Index at : share_of_grid(count)) {
    average[at] = rounded(fresh[at] * taken + widened(average[at]) * kept);
  }
}
