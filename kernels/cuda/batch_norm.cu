// Batch norm of each channel of (rows, channels, inner). `width` is channels * inner.
#include "common.cuh"

// The first stage of the means. Measured from one of its own values, a channel of equal values has
// exactly that as its mean.
extern "C" __global__ void sum_deviations(float* partials, Index rows, Index width, Index splits,
                                          const Element* input, const float* origins, Index inner) {
  sum_down_columns(partials, rows, width, splits, [&](Index row, Index column) {
    return widened(input[row * width + column]) - origins[column / inner];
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

extern "C" __global__ void batch_norm(const Element* input, const float* means,
                                      const float* variances, const float* weight,
                                      const float* bias, Element* output, Index count,
                                      Index channels, Index inner, float eps) {
  for (Index at : share_of_grid(count)) {
    const Index channel = at / inner % channels;
    const float gain = (weight ? weight[channel] : 1) * rsqrtf(variances[channel] + eps);
    output[at] = rounded((widened(input[at]) - means[channel]) * gain + (bias ? bias[channel] : 0));
  }
}

// The first stage of the weight's gradient.
extern "C" __global__ void sum_batch_stretches(float* partials, Index rows, Index width,
                                               Index splits, const Element* grad,
                                               const Element* input, const float* means,
                                               const float* variances, Index inner, float eps) {
  sum_down_columns(partials, rows, width, splits, [&](Index row, Index column) {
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
