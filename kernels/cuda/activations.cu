// Activations and their gradients. They wait on memory, so one kernel with a switch serves all.
#include "common.cuh"

// `Curve` in activations.py has the same order.
enum class Curve : Index { relu, leaky_relu, hardtanh, silu, gelu, gelu_by_tanh };

constexpr float root_half = 0.70710678f;
constexpr float root_two_over_pi = 0.79788456f;
constexpr float gelu_cubic = 0.044715f;

__device__ inline float sigmoid(float x) { return 1 / (1 + expf(-x)); }

__device__ inline float gelu_tanh(float x) {
  return tanhf(root_two_over_pi * (x + gelu_cubic * x * x * x));
}

// `first` and `second` are leaky_relu's slope, or hardtanh's bounds. A NaN stays.
__device__ inline float value_at(float x, Curve curve, float first, float second) {
  switch (curve) {
    case Curve::relu:
      return x < 0 ? 0 : x;
    case Curve::leaky_relu:
      return x > 0 ? x : x * first;
    case Curve::hardtanh:
      return x >= second ? second : x <= first ? first : x;
    case Curve::silu:
      return x * sigmoid(x);
    case Curve::gelu:
      return 0.5f * x * (1 + erff(x * root_half));
    default:
      return 0.5f * x * (1 + gelu_tanh(x));
  }
}

__device__ inline float pulled_back(float grad, float x, Curve curve, float first, float second) {
  switch (curve) {
    case Curve::relu:
      return x <= 0 ? 0 : grad;
    case Curve::leaky_relu:
      return x > 0 ? grad : grad * first;
    case Curve::hardtanh:
      return x <= first || x >= second ? 0 : grad;
    case Curve::silu: {
      const float gate = sigmoid(x);
      return grad * gate * (1 + x * (1 - gate));
    }
    case Curve::gelu: {
      const float density = 0.5f * root_two_over_pi * expf(-0.5f * x * x);
      return grad * (0.5f * (1 + erff(x * root_half)) + x * density);
    }
    default: {
      const float odd = gelu_tanh(x);
      const float inner_slope = root_two_over_pi * (1 + 3 * gelu_cubic * x * x);
      return grad * 0.5f * (1 + odd + x * (1 - odd * odd) * inner_slope);
    }
  }
}

extern "C" __global__ void activate(const Element* input, Element* output, Index count, Curve curve,
                                    float first, float second) {
  for (Index at : share_of_grid(count)) {
    output[at] = rounded(value_at(widened(input[at]), curve, first, second));
  }
}

extern "C" __global__ void activate_backward(const Element* grad, const Element* input,
                                             Element* input_grad, Index count, Curve curve,
                                             float first, float second) {
  for (Index at : share_of_grid(count)) {
    const float x = widened(input[at]);
    input_grad[at] = rounded(pulled_back(widened(grad[at]), x, curve, first, second));
  }
}
