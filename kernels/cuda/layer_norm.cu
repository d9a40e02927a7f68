// Layer norm of each row, and RMS norm, which is the same without `means`.
#include "common.cuh"

// `scales` gets the reciprocal of each row's spread.
extern "C" __global__ void layer_norm(const Element* input, const float* weight, const float* bias,
                                      Element* output, float* means, float* scales, Index rows,
                                      Index width, float eps) {
  for (Index row : rows_of_block(rows)) {
    const Element* values = input + row * width;
    float mean = 0;
    if (means) {
      // Measured from the first value, equal values have exactly that as their mean.
      const float origin = widened(values[0]);
      for (Index at : share_of_block(width)) mean += widened(values[at]) - origin;
      mean = origin + block_sum(mean) / width;
    }
    float squares = 0;
    for (Index at : share_of_block(width)) {
      const float centered = widened(values[at]) - mean;
      squares += centered * centered;
    }
    const float scale = 1 / sqrtf(block_sum(squares) / width + eps);
    for (Index at : share_of_block(width)) {
      const float standard = (widened(values[at]) - mean) * scale;
      output[row * width + at] =
          rounded(standard * (weight ? weight[at] : 1) + (bias ? bias[at] : 0));
    }
    if (threadIdx.x == 0) {
      if (means) means[row] = mean;
      scales[row] = scale;
    }
  }
}

extern "C" __global__ void layer_norm_backward(const Element* grad, const Element* input,
                                               const float* weight, const float* means,
                                               const float* scales, Element* input_grad, Index rows,
                                               Index width) {
  for (Index row : rows_of_block(rows)) {
    const Index start = row * width;
    const float mean = means ? means[row] : 0, scale = scales[row];
    const auto standard = [&](Index at) { return (widened(input[start + at]) - mean) * scale; };
    const auto pull = [&](Index at) {
      return widened(grad[start + at]) * (weight ? weight[at] : 1);
    };
    float shift = 0, stretch = 0;
    for (Index at : share_of_block(width)) {
      shift += pull(at);
      stretch += pull(at) * standard(at);
    }
    shift = means ? block_sum(shift) / width : 0;
    stretch = block_sum(stretch) / width;
    for (Index at : share_of_block(width)) {
      input_grad[start + at] = rounded((pull(at) - shift - standard(at) * stretch) * scale);
    }
  }
}

// The first stage of the weight's gradient.
extern "C" __global__ void sum_layer_stretches(float* partials, Index rows, Index width,
                                               Index splits, const Element* grad,
                                               const Element* input, const float* means,
                                               const float* scales) {
  sum_down_columns(partials, rows, width, splits, [&](Index row, Index column) {
    const Index at = row * width + column;
    return widened(grad[at]) * (widened(input[at]) - (means ? means[row] : 0)) * scales[row];
  });
}
