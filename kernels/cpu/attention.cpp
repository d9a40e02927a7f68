// Attention, a block of queries at a time. The weights of a block are never kept: the gradient
// computes them again. So memory grows with the length, and not with its square.
#include "copying.h"
#include "dropout.h"
#include "kernels.h"
#include "product.h"
#include "softmax.h"

namespace typedtensor {
namespace {

constexpr Index block_queries = 48;

// Where a head, numbered through the whole batch, starts in an array of (N, heads, ...).
Index head_offset(const Layout& layout, Index head) {
  return head / layout.shape[1] * layout.strides[0] + head % layout.shape[1] * layout.strides[1];
}

template <class T>
Matrices<T> rows_of(const Array<T>& array, Index head, Range rows) {
  return {array.data + head_offset(array, head) + rows.start * array.strides[2],
          Axis(rows.size(), array.strides[2]), Axis(array, {3})};
}

// Shaped (..., width) and ordered like `model`, so that merging the heads again needs no copy.
Output empty_like(const Layout& model, Index width) {
  return Output::empty(Layout{model.shape.with(3, width), model.strides}.with_innermost(3));
}

struct Attention {
  Input query;
  AnyInput key, value;
  MaybeInput added;
  std::optional<Mask> visible;
  bool is_causal;
  float scale;
  bool mixed;
  Dropout dropout;

  void prepare() {
    require(query.rank() == 4 && key.rank() == 4 && value.rank() == 4 &&
                key.shape.with(1, key.shape[1] * group()) == query.shape.with(2, key.shape[2]) &&
                value.shape.first(3) == key.shape.first(3),
            "the query, key and value do not fit together");
    mixed &= key.data.is_float32() && value.data.is_float32();
    query = with_contiguous_rows(query);
    if (added) added = added->viewed(added->broadcast_to(weights_shape()));
    if (visible) visible = visible->viewed(visible->broadcast_to(weights_shape()));
  }

  // With one query for each head, those of a group become the queries of one head. Its keys and
  // values are then read once.
  void merge_groups(Output& result) {
    const Index size = group();
    if (size == 1 || query.shape[2] != 1 || is_causal) return;
    const auto merge = [&](Layout& layout) {
      layout.shape = layout.shape.with(1, key.shape[1]).with(2, size);
      layout.strides = layout.strides.with(1, size * layout.strides[1]).with(2, layout.strides[1]);
    };
    merge(query);
    merge(result);
    if (added) merge(*added);
    if (visible) merge(*visible);
  }

  // How many of the query's heads share one of keys and values.
  Index group() const {
    return std::max<Index>(1, query.shape[1] / std::max<Index>(1, key.shape[1]));
  }
  Dims weights_shape() const { return query.shape.with(3, keys()); }
  Index heads() const { return query.shape[0] * query.shape[1]; }
  Index keys() const { return key.shape[2]; }
  Index row_stride() const { return round_up(keys(), 2 * lanes) + lanes; }
  Index blocks() const { return divide_up(query.shape[2], block_queries); }
  Index block_cost() const {
    return std::min(block_queries, query.shape[2]) * (keys() + lanes) * 8 + keys() * key.shape[3];
  }
};

// Multiplies by the keys or the values of one head after another. If several blocks of queries will
// meet them, each head's are packed once.
class HeadFactor {
 public:
  enum Form { plain, transposed };

  HeadFactor(const Attention& attention, const AnyInput& array, Form form)
      : array_(array), form_(form), group_(attention.group()), mixed_(attention.mixed) {
    if (attention.blocks() > 1 && !mixed_) {
      packed_.emplace(array.shape[2 + form], array.shape[3 - form]);
    }
  }

  // result = left @ (the first keys that a head of the query meets).
  void multiply(const Matrices<const float>& left, Index query_head, Range keys,
                const Matrices<float>& result) {
    const Index head = query_head / group_;
    if (packed_ && std::exchange(packed_head_, head) != head) {
      packed_->fill(matrix(head, {0, array_.shape[2]}));
    }
    Product product{left, matrix(head, keys), result, mixed_};
    product.packed = packed_ ? &*packed_ : nullptr;
    multiply_on_this_thread(product);
  }

 private:
  Operand matrix(Index head, Range keys) const {
    const auto rows = rows_of(array_, head, keys);
    return form_ == transposed ? rows.transposed() : rows;
  }

  const AnyInput& array_;
  const Form form_;
  const Index group_;
  const bool mixed_;
  std::optional<PackedMatrix> packed_;
  Index packed_head_ = -1;
};

// The attention weights of one block of queries, in space that serves block after block.
class Block {
 public:
  explicit Block(const Attention& attention)
      : stride(attention.row_stride()),
        weights(block_queries * stride),
        attention_(attention),
        scaled_(block_queries * attention.query.shape[3]),
        by_keys_(attention, attention.key, HeadFactor::transposed) {}

  void compute(Index head, Index number) {
    const Input& query = attention_.query;
    rows = {number * block_queries, std::min(query.shape[2], (number + 1) * block_queries)};
    keys = {0, keys_seen_by(rows.stop - 1)};
    const Index width = query.shape[3];
    const float* source = rows_of(query, head, rows).data;
    for (Index row = 0; row < rows.size(); ++row) {
      std::copy_n(source + row * query.strides[2], width, scaled_ + row * width);
      scale_row(scaled_ + row * width, width, attention_.scale);
    }
    by_keys_.multiply(scaled_queries(), head, keys, as_matrix<float>(weights));
    for (Index row = 0; row < rows.size(); ++row) {
      to_weights(weights + row * stride, head, rows.start + row);
    }
  }

  // Applies the block's dropout to the weights, or to their gradients.
  void drop(float* data, Index head) const {
    const Index first = head * attention_.query.shape[2] + rows.start;
    for (Index row = 0; row < rows.size(); ++row) {
      attention_.dropout.apply(data + row * stride, first + row, keys.size());
    }
  }

  Matrices<const float> scaled_queries() const {
    const Index width = attention_.query.shape[3];
    return {scaled_, Axis(rows.size(), width), Axis(width, 1)};
  }

  template <class T>
  Matrices<T> as_matrix(float* data) const {
    return {data, Axis(rows.size(), stride), Axis(keys.size(), 1)};
  }

  const Index stride;
  const Scratch<float> weights;
  Range rows{}, keys{};

 private:
  Index keys_seen_by(Index query) const {
    return attention_.is_causal ? std::min(attention_.keys(), query + 1) : attention_.keys();
  }

  void to_weights(float* scores, Index head, Index query) const {
    const Index length = keys_seen_by(query);
    if (const auto& mask = attention_.added) {
      const float* row = mask->data + head_offset(*mask, head) + query * mask->strides[2];
      for (Index at = 0, step = mask->strides[3]; at < length; ++at) scores[at] += row[at * step];
    }
    if (const auto& mask = attention_.visible) {
      const auto* row = mask->data + head_offset(*mask, head) + query * mask->strides[2];
      for (Index at = 0, step = mask->strides[3]; at < length; ++at) {
        scores[at] = row[at * step] != Truth::no ? scores[at] : -infinity;
      }
    }
    // A query that sees no key gets weights of zero.
    const float peak = peak_of(scores, length);
    const float sum = sum_exponentials(scores, length, peak == -infinity ? 0 : peak, scores);
    scale_row(scores, length, sum == 0 ? 0 : 1 / sum);
    std::fill(scores + length, scores + keys.stop, 0.0f);
  }

  const Attention& attention_;
  const Scratch<float> scaled_;
  HeadFactor by_keys_;
};

void zero_head(const Output& array, Index head) {
  float* start = array.data + head_offset(array, head);
  for (Index row = 0; row < array.shape[2]; ++row) {
    std::fill_n(start + row * array.strides[2], array.shape[3], 0.0f);
  }
}

// The sum of arrays of one layout with no gaps, in the first of them.
Output sum_into_first(const std::vector<Output>& arrays) {
  if (arrays.size() == 1) return arrays[0];
  parallel_for(arrays[0].size(), arrays.size(), [&](Range range) {
    for (std::size_t part = 1; part < arrays.size(); ++part) {
      for (Index at = range.start; at < range.stop; ++at)
        arrays[0].data[at] += arrays[part].data[at];
    }
  });
  return arrays[0];
}

}  // namespace

AnyOutput attend(const AnyInput& query, const AnyInput& key, const AnyInput& value,
                 const MaybeAnyInput& added, const std::optional<Mask>& visible, bool is_causal,
                 float scale, bool mixed, Index seed, Index threshold, float gain) {
  const Dropout dropout{std::uint64_t(seed), std::uint32_t(threshold), gain};
  Attention attention{widened(query), key,   value, widened(added), visible,
                      is_causal,      scale, mixed, dropout};
  attention.prepare();
  const Output result = empty_like(query, value.shape[3]);
  Output target = result;
  attention.merge_groups(target);
  const Index blocks = attention.blocks();
  parallel_for(attention.heads() * blocks, attention.block_cost(), [&](Range range) {
    Block block(attention);
    HeadFactor by_values(attention, value, HeadFactor::plain);
    for (Index item = range.start; item < range.stop; ++item) {
      const Index head = item / blocks;
      block.compute(head, item % blocks);
      block.drop(block.weights, head);
      by_values.multiply(block.as_matrix<const float>(block.weights), head, block.keys,
                         rows_of(target, head, block.rows));
    }
  });
  return narrowed(result, query.data.format);
}

std::tuple<Output, Output, Output, MaybeOutput> attend_gradients(
    const AnyInput& grad, const AnyInput& query, const AnyInput& key, const AnyInput& value,
    const MaybeAnyInput& added, const std::optional<Mask>& visible, bool is_causal, float scale,
    bool mixed, bool of_mask, Index seed, Index threshold, float gain) {
  const Dropout dropout{std::uint64_t(seed), std::uint32_t(threshold), gain};
  Attention attention{widened(query), key,   value, widened(added), visible,
                      is_causal,      scale, mixed, dropout};
  attention.prepare();
  require(grad.shape == query.shape.with(3, value.shape[3]), "the gradient has the wrong shape");
  const Input arriving = with_contiguous_rows(widened(grad));
  const Index heads = attention.heads(), blocks = attention.blocks(), width = query.shape[3];
  // With fewer heads than threads, a head's queries are shared out too, and each share sums the
  // gradients of the keys and values by itself.
  const Index shares =
      std::max<Index>(1, std::min(thread_count() / std::max<Index>(heads, 1), blocks));
  const Output query_grad = empty_like(query, width);
  std::vector<Output> key_grads, value_grads;
  for (Index share = 0; share < shares; ++share) {
    key_grads.push_back(empty_like({key.shape.with(1, query.shape[1]), key.strides}, width));
    value_grads.push_back(
        empty_like({value.shape.with(1, query.shape[1]), value.strides}, value.shape[3]));
  }
  MaybeOutput mask_grad;
  if (of_mask) fill_with_zeros(*(mask_grad = Output::empty(attention.weights_shape())));

  struct Workspace {
    Block block;
    Scratch<float> slopes;
    HeadFactor by_keys, by_values;
  };
  const auto pull_back = [&](Workspace& space, Index head, Index share) {
    const Block& block = space.block;
    float* slopes = space.slopes;
    const Range rows = block.rows, keys = block.keys;
    const auto grads = rows_of(arriving, head, rows);
    const auto score_grads = block.as_matrix<const float>(slopes);
    space.by_values.multiply(grads, head, keys, block.as_matrix<float>(slopes));
    block.drop(slopes, head);
    for (Index row = 0; row < rows.size(); ++row) {
      float* own = slopes + row * block.stride;
      pull_back_softmax(own, block.weights + row * block.stride, keys.size(), own);
      if (of_mask) {
        std::copy_n(own, keys.size(),
                    rows_of(*mask_grad, head, rows).data + row * attention.keys());
      }
    }
    block.drop(block.weights, head);
    multiply_on_this_thread({block.as_matrix<const float>(block.weights).transposed(), grads,
                             rows_of(value_grads[share], head, keys), attention.mixed, nullptr,
                             true});
    multiply_on_this_thread({score_grads.transposed(), block.scaled_queries(),
                             rows_of(key_grads[share], head, keys), attention.mixed, nullptr,
                             true});
    const auto target = rows_of(query_grad, head, rows);
    space.by_keys.multiply(score_grads, head, keys, target);
    for (Index row = 0; row < rows.size(); ++row) {
      scale_row(target.data + row * query_grad.strides[2], width, scale);
    }
  };
  parallel_for(heads * shares, 3 * blocks * attention.block_cost() / shares, [&](Range range) {
    Workspace space{Block(attention),
                    Scratch<float>(block_queries * attention.row_stride()),
                    {attention, key, HeadFactor::plain},
                    {attention, value, HeadFactor::transposed}};
    for (Index item = range.start; item < range.stop; ++item) {
      const Index head = item / shares, share = item % shares;
      zero_head(key_grads[share], head);
      zero_head(value_grads[share], head);
      for (Index number = share; number < blocks; number += shares) {
        space.block.compute(head, number);
        pull_back(space, head, share);
      }
    }
  });
  return {query_grad, sum_into_first(key_grads), sum_into_first(value_grads), mask_grad};
}

}  // namespace typedtensor
