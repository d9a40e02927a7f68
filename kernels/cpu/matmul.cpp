// Matrix products and dense layers.
#include "copying.h"
#include "kernels.h"
#include "product.h"
#include "sums.h"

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

// A result of one column would use one lane of each vector, so it is computed as one row.
void multiply_either_way(const Product& product) {
  const auto& [left, right, result, mixed, bias, accumulate, packed] = product;
  if (result.columns.size() == 1 && result.rows.is_contiguous() && !bias) {
    return multiply({right.transposed(), left.transposed(), result.transposed(), mixed});
  }
  multiply(product);
}

void check_affine(const Input& input, const Input& weight) {
  require(input.rank() >= 1 && weight.rank() == 2 && input.shape[-1] == weight.shape[1],
          "the weight does not fit the input");
}

}  // namespace

MaybeOutput matmul(const Input& left, const Input& right, bool mixed) {
  if (left.rank() < 2 || right.rank() < 2) return std::nullopt;
  require(left.shape[-1] == right.shape[-2], "the inner sizes differ");
  const Dims batch = Layout::broadcast_shape(left.shape.first(left.rank() - 2),
                                             right.shape.first(right.rank() - 2));
  Dims shape = batch;
  shape.append(left.shape[-2]);
  shape.append(right.shape[-1]);
  const Output result = Output::empty(shape);
  if (right.rank() == 2) {
    multiply_either_way({folded(left), folded(right), folded(result), mixed});
  } else {
    multiply_either_way(
        {batched(left, batch), batched(right, batch), batched(result, batch), mixed});
  }
  return result;
}

Output affine(const Input& input, const Input& weight, const MaybeInput& bias, bool mixed) {
  check_affine(input, weight);
  const Input biases = vector_of(bias, weight.shape[0]);
  const Output result = Output::empty(input.shape.with(-1, weight.shape[0]));
  multiply_either_way(
      {folded(input), folded(weight).transposed(), folded(result), mixed, biases.data});
  return result;
}

std::tuple<MaybeOutput, MaybeOutput, MaybeOutput> affine_gradients(const Input& grad,
                                                                   const Input& input,
                                                                   const Input& weight, bool mixed,
                                                                   bool of_input, bool of_weight,
                                                                   bool of_bias) {
  check_affine(input, weight);
  require(grad.shape == input.shape.with(-1, weight.shape[0]), "the gradient has the wrong shape");
  const Input source = with_contiguous_rows(grad);
  const Matrices<const float> grads = folded(source);
  MaybeOutput input_grad, weight_grad, bias_grad;
  if (of_bias) bias_grad = column_sums(grads.data, grads.rows, weight.shape[0]);
  if (of_input) {
    input_grad = Output::empty(input.shape);
    multiply_either_way({grads, folded(weight), folded(*input_grad), mixed});
  }
  if (of_weight) {
    weight_grad = Output::empty(weight.shape);
    multiply_either_way({grads.transposed(), folded(input), folded(*weight_grad), mixed});
  }
  return {input_grad, weight_grad, bias_grad};
}

}  // namespace typedtensor
