// Softmax of each row, and cross-entropy.
#include "partition.cuh"

extern "C" __global__ void softmax(const Element* input, Element* output, Index rows, Index width,
                                   bool take_log) {
  for (Index row : rows_of_block(rows)) {
    const auto value = [&](Index at) { return widened(input[row * width + at]); };
    const Partition partition = partition_of(width, value);
    for (Index at : share_of_block(width)) {
      output[row * width + at] = rounded(take_log ? partition.log_probability(value(at))
                                                  : partition.probability(value(at)));
    }
  }
}

extern "C" __global__ void softmax_backward(const Element* grad, const Element* output,
                                            Element* input_grad, Index rows, Index width) {
  for (Index row : rows_of_block(rows)) {
    const Index start = row * width;
    float expected = 0;
    for (Index at : share_of_block(width)) {
      expected += widened(grad[start + at]) * widened(output[start + at]);
    }
    expected = block_sum(expected);
    for (Index at : share_of_block(width)) {
      const float excess = widened(grad[start + at]) - expected;
      input_grad[start + at] = rounded(excess * widened(output[start + at]));
    }
  }
}

extern "C" __global__ void log_softmax_backward(const Element* grad, const Element* output,
                                                Element* input_grad, Index rows, Index width) {
  for (Index row : rows_of_block(rows)) {
    const Index start = row * width;
    float total = 0;
    for (Index at : share_of_block(width)) total += widened(grad[start + at]);
    total = block_sum(total);
    for (Index at : share_of_block(width)) {
      const float probability = expf(widened(output[start + at]));
      input_grad[start + at] = rounded(widened(grad[start + at]) - probability * total);
    }
  }
}

// A bad label costs NaN. `partitions` keeps two floats of each row for the gradient.
extern "C" __global__ void cross_entropy(const Element* logits, const Index* labels,
                                         Element* losses, float* partitions, Index rows,
                                         Index width, Index ignored) {
  for (Index row : rows_of_block(rows)) {
    const auto logit = [&](Index at) { return widened(logits[row * width + at]); };
    const Partition partition = partition_of(width, logit);
    if (threadIdx.x == 0) {
      const Index label = labels[row];
      const float chosen = label >= 0 && label < width ? logit(label) : not_a_number();
      losses[row] = rounded(label == ignored ? 0 : -partition.log_probability(chosen));
      partitions[2 * row] = partition.peak;
      partitions[2 * row + 1] = partition.total;
    }
  }
}

extern "C" __global__ void cross_entropy_backward(const Element* grad, const Element* logits,
                                                  const Index* labels, const float* partitions,
                                                  Element* logits_grad, Index rows, Index width,
                                                  Index ignored) {
  for (Index row : rows_of_block(rows)) {
    const Partition partition{partitions[2 * row], partitions[2 * row + 1]};
    const Index label = labels[row];
    const float pull = label == ignored ? 0 : widened(grad[row]);
    for (Index at : share_of_block(width)) {
      const float probability = partition.probability(widened(logits[row * width + at]));
      logits_grad[row * width + at] = rounded(pull * (probability - (at == label)));
    }
  }
}
