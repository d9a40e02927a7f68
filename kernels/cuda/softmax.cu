// Softmax of each row, and what is built on it: cross-entropy and the weights of attention.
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

template <typename Grad>
__device__ void through_softmax(const Grad* grad, const Element* output, Element* input_grad,
                                Index rows, Index width) {
  for (Index row : rows_of_block(rows)) {
    const Index start = row * width;
    float expected = 0;
    for (Index at : share_of_block(width)) {
      expected += static_cast<float>(grad[start + at]) * widened(output[start + at]);
    }
    expected = block_sum(expected);
    for (Index at : share_of_block(width)) {
      const float excess = static_cast<float>(grad[start + at]) - expected;
      input_grad[start + at] = rounded(excess * widened(output[start + at]));
    }
  }
}

extern "C" __global__ void softmax_backward(const Element* grad, const Element* output,
                                            Element* input_grad, Index rows, Index width) {
  through_softmax(grad, output, input_grad, rows, width);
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

// The labels have been checked. `partitions` keeps two floats of each row for the gradient.
extern "C" __global__ void cross_entropy(const Element* logits, const Index* labels,
                                         Element* losses, float* partitions, Index rows,
                                         Index width, Index ignored) {
  for (Index row : rows_of_block(rows)) {
    const auto logit = [&](Index at) { return widened(logits[row * width + at]); };
    const Partition partition = partition_of(width, logit);
    if (threadIdx.x == 0) {
      const Index label = labels[row];
      losses[row] = rounded(label == ignored ? 0 : -partition.log_probability(logit(label)));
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

// Steps in memory along (samples, heads, queries, keys). A dim that is broadcast has step 0.
struct MaskSteps {
  Index sample, head, query, key;
};

// Softmax of scores + mask, with a row for each (sample, head, query). A query that sees no key
// gets zeros.
extern "C" __global__ void attention_weights(const float* scores, const float* mask,
                                             MaskSteps steps, Element* weights, Index rows,
                                             Index heads, Index queries, Index keys, bool causal) {
  for (Index row : rows_of_block(rows)) {
    const Index query = row % queries, head = row / queries % heads, sample = row / queries / heads;
    const Index mask_start = sample * steps.sample + head * steps.head + query * steps.query;
    const auto score = [&](Index key) {
      if (causal && key > query) return -infinity();
      return scores[row * keys + key] + (mask ? mask[mask_start + key * steps.key] : 0);
    };
    const Partition partition = partition_of(keys, score);
    for (Index key : share_of_block(keys)) {
      weights[row * keys + key] =
          rounded(partition.total == 0 ? 0 : partition.probability(score(key)));
    }
  }
}

extern "C" __global__ void attention_weights_backward(const float* grad, const Element* weights,
                                                      Element* scores_grad, Index rows,
                                                      Index keys) {
  through_softmax(grad, weights, scores_grad, rows, keys);
}
