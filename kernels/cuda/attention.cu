// The weights of attention and their gradient, for one block of queries of every head.
#include "partition.cuh"

using Key = unsigned long long;

// The scores have a row for each head of each sample and each of the `count` queries from `first`
// on, and a column for each of the first `keys` keys.
struct Block {
  Index rows, heads, queries, first, count, keys, is_causal;
  // A mask's steps in memory. A dim that is broadcast has step 0.
  Index sample_step, head_step, query_step, key_step;
  Index seed, threshold;
};

// One query's masked scores, and its dropout. `dropout_factors` in random.py defines the hash.
struct Query {
  const float *scores, *added;
  const bool* visible;
  Index key_step, keys_seen;
  unsigned low, high, threshold;
  float gain;

  __device__ Query(const Block& block, Index row, const float* all_scores, const float* all_added,
                   const bool* all_visible, float kept_gain) {
    const Index head = row / block.count, query = block.first + row % block.count;
    const Index to_mask = head / block.heads * block.sample_step +
                          head % block.heads * block.head_step + query * block.query_step;
    scores = all_scores + row * block.keys;
    added = all_added ? all_added + to_mask : nullptr;
    visible = all_visible ? all_visible + to_mask : nullptr;
    key_step = block.key_step;
    keys_seen = block.is_causal ? query + 1 : block.keys;
    Key key = block.seed + static_cast<Key>(head * block.queries + query) * 0x9E3779B97F4A7C15ull;
    key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9ull;
    key = (key ^ key >> 27) * 0x94D049BB133111EBull;
    low = key ^ key >> 31;
    high = key >> 32;
    threshold = block.threshold;
    gain = kept_gain;
  }

  __device__ float operator()(Index key) const {
    if (key >= keys_seen || (visible && !visible[key * key_step])) return -infinity();
    return scores[key] + (added ? added[key * key_step] : 0);
  }

  // A query that sees no key gets zeros.
  __device__ float weight(const Partition& partition, Index key) const {
    return partition.total == 0 ? 0 : partition.probability((*this)(key));
  }

  __device__ float dropout_factor(Index key) const {
    unsigned word = (low + static_cast<unsigned>(key)) * 0x9E3779B9u;
    word = ((word ^ word >> 16) + high) * 0x85EBCA6Bu;
    word = (word ^ word >> 13) * 0xC2B2AE35u;
    return word < threshold ? 0 : gain;
  }
};

extern "C" __global__ void attention_weights(Block block, const float* scores, const float* added,
                                             const bool* visible, float gain, Element* weights) {
  for (Index row : rows_of_block(block.rows)) {
    const Query query(block, row, scores, added, visible, gain);
    const Partition partition = partition_of(block.keys, query);
    for (Index key : share_of_block(block.keys)) {
      weights[row * block.keys + key] =
          rounded(query.weight(partition, key) * query.dropout_factor(key));
    }
  }
}

// Finds the weights again, and from their gradient that of the scores.
extern "C" __global__ void attention_weights_backward(Block block, const float* scores,
                                                      const float* added, const bool* visible,
                                                      float gain, const float* grad,
                                                      Element* weights, Element* scores_grad) {
  for (Index row : rows_of_block(block.rows)) {
    const Query query(block, row, scores, added, visible, gain);
    const Partition partition = partition_of(block.keys, query);
    const Index start = row * block.keys;
    float expected = 0;
    for (Index key : share_of_block(block.keys)) {
      expected += grad[start + key] * query.dropout_factor(key) * query.weight(partition, key);
    }
    expected = block_sum(expected);
    for (Index key : share_of_block(block.keys)) {
      const float weight = query.weight(partition, key), factor = query.dropout_factor(key);
      weights[start + key] = rounded(weight * factor);
      scores_grad[start + key] = rounded((grad[start + key] * factor - expected) * weight);
    }
  }
}
