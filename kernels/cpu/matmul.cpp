// Matrix products and dense layers.
#include "copying.h"
#include "kernels.h"
#include "product.h"
#include "sums.h"
#include "thin_product.h"
#include "tile.h"

namespace typedtensor {
namespace {

// One matrix, with all dims but the last as its rows.
template <class T>
Matrices<T> folded(const Array<T>& array) {
  const int last = array.rank() - 1;
  return {array.data, Axis::spanning(array, 0, last), Axis(array, {last})};
}

template <class T>
Matrices<T> batched(const Array<T>& array, Dims batch) {
  const int count = batch.rank;
  batch.append(array.shape[-2]);
  batch.append(array.shape[-1]);
  const Layout layout = array.broadcast_to(batch);
  return {array.data, Axis(layout, {count}), Axis(layout, {count + 1}),
          Axis::spanning(layout, 0, count)};
}

// Each two bfloat16 along a dim as one float, if they lie so.
MaybeInput as_pairs(const AnyInput& array, int dim) {
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(array.data.address) % sizeof(float) == 0;
  if (array.data.format != Format::bfloat16 || !is_aligned) return std::nullopt;
  if (array.strides[dim] != 1 || array.shape[dim] % 2) return std::nullopt;
  Layout layout{array.shape.with(dim, array.shape[dim] / 2), array.strides.with(dim, 2)};
  for (int each = 0; each < layout.rank(); ++each) {
    if (layout.strides[each] % 2) return std::nullopt;
    layout.strides[each] /= 2;
  }
  return Input(layout, array.data.floats(), array.memory);
}

// The bfloat16 instructions take such pairs, so these operands need no conversion at all.
void use_pairs_if_possible(Product& product, const AnyInput& left, const AnyInput& right) {
  if (!has_bfloat16_instructions() || product.left.rows.size() <= most_thin_rows) return;
  const MaybeInput left_pairs = as_pairs(left, -1), right_pairs = as_pairs(right, -2);
  if (!left_pairs || !right_pairs) return;
  product.left = folded(*left_pairs);
  product.right = folded(*right_pairs);
  product.paired = true;
}

// A result of one column would use one lane of each vector, so it is computed as one row.
bool is_better_transposed(const Product& product) {
  const auto& result = product.result;
  return result.columns.size() == 1 && result.rows.is_contiguous() && !product.bias;
}

void multiply_either_way(const Product& product) {
  if (!is_better_transposed(product)) return multiply(product);
  multiply({product.right.transposed(), product.left.transposed(), product.result.transposed(),
            product.mixed});
}

// All the rows of `left` times one matrix, plus any bias.
Output times_matrix(const AnyInput& left, const AnyInput& right, const float* bias, bool mixed) {
  const Output result = Output::empty(left.shape.with(-1, right.shape[1]));
  Product product{folded(left), folded(right), folded(result), mixed, bias};
  if (!is_better_transposed(product)) use_pairs_if_possible(product, left, right);
  multiply_either_way(product);
  return result;
}

// Mixed precision leaves the 16-bit formats alone.
bool is_rounded(const AnyInput& left, const AnyInput& right, bool mixed) {
  return mixed && left.data.is_float32() && right.data.is_float32();
}

void check_affine(const AnyInput& input, const AnyInput& weight) {
  require(input.rank() >= 1 && weight.rank() == 2 && input.shape[-1] == weight.shape[1],
          "the weight does not fit the input");
}

}  // namespace

MaybeOutput wide_matmul(const AnyInput& left, const AnyInput& right, bool mixed) {
  if (left.rank() < 2 || right.rank() < 2) return std::nullopt;
  require(left.shape[-1] == right.shape[-2], "the inner sizes differ");
  mixed = is_rounded(left, right, mixed);
  if (right.rank() == 2) return times_matrix(left, right, nullptr, mixed);
  const Dims batch = Layout::broadcast_shape(left.shape.first(left.rank() - 2),
                                             right.shape.first(right.rank() - 2));
  Dims shape = batch;
  shape.append(left.shape[-2]);
  shape.append(right.shape[-1]);
  const Output result = Output::empty(shape);
  multiply_either_way({batched(left, batch), batched(right, batch), batched(result, batch), mixed});
  return result;
}

std::optional<AnyOutput> matmul(const AnyInput& left, const AnyInput& right, bool mixed) {
  const MaybeOutput result = wide_matmul(left, right, mixed);
  if (!result) return std::nullopt;
  return narrowed(*result, left.data.format);
}

AnyOutput affine(const AnyInput& input, const AnyInput& weight, const MaybeAnyInput& bias,
                 bool mixed) {
  check_affine(input, weight);
  const Input biases = vector_of(widened(bias), weight.shape[0]);
  mixed = is_rounded(input, weight, mixed);
  return narrowed(times_matrix(input, weight.transposed(0, 1), biases.data, mixed),
                  input.data.format);
}

std::tuple<MaybeOutput, MaybeOutput, MaybeOutput> affine_gradients(const AnyInput& grad,
                                                                   const AnyInput& input,
                                                                   const AnyInput& weight,
                                                                   bool mixed, bool of_input,
                                                                   bool of_weight, bool of_bias) {
  check_affine(input, weight);
  require(grad.shape == input.shape.with(-1, weight.shape[0]), "the gradient has the wrong shape");
  mixed = is_rounded(input, weight, mixed) && grad.data.is_float32();
  const bool has_rows = grad.shape[-1] <= 1 || grad.strides[-1] == 1;
  const AnyInput grads = has_rows ? grad : readable_as(grad, Layout::row_major(grad.shape));
  MaybeOutput input_grad, weight_grad, bias_grad;
  if (of_bias) {
    const Input floats = with_contiguous_rows(widened(grads));
    bias_grad = column_sums(floats.data, folded(floats).rows, weight.shape[0]);
  }
  if (of_input) input_grad = times_matrix(grads, weight, nullptr, mixed);
  if (of_weight) {
    weight_grad = Output::empty(weight.shape);
    multiply_either_way({folded(grads).transposed(), folded(input), folded(*weight_grad), mixed});
  }
  return {input_grad, weight_grad, bias_grad};
}

}  // namespace typedtensor
