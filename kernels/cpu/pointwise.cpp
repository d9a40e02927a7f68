// Activations, and numpy's own loops shared out over the threads.
#include "copying.h"
#include "functions.h"
#include "kernels.h"
#include "runs.h"

namespace typedtensor {
namespace {

constexpr Index cheap = 1, costly = 4;

// So many 16-bit floats are widened at a time, and stay in the L1 cache until they are rounded.
constexpr Index run_length = 1024;

template <class Function>
void map_into(const AnyInput& source, const AnyOutput& result, Index cost, Function function) {
  const auto visit = [&](Range range) {
    const RunReader reader(source.data, run_length);
    const RunWriter writer(result.data, run_length);
    for_each_block(range, run_length, [&](Range run) {
      const float* values = reader.read(run.start, run.size());
      writer.write(run.start, run.size(), [&](float* target) {
        for_each_vector({0, run.size()}, [=](Index at, Index count) {
          store(target + at, function(load(values + at, count)), count);
        });
      });
    });
  };
  parallel_for(result.size(), cost, visit, lanes);
}

// `function` of each element, in the layout and the format of the input.
template <class Function>
AnyOutput map(const AnyInput& input, Index cost, Function function) {
  const AnyInput source = readable_as(input, input.compacted());
  const AnyOutput result = empty_in(input.data.format, source);
  map_into(source, result, cost, function);
  return result;
}

// `function(grad, input)` of each pair of elements, in the layout of the input.
template <class Function>
AnyOutput map(const AnyInput& grad, const AnyInput& input, Index cost, Function function) {
  require(grad.shape == input.shape, "the gradient has the wrong shape");
  const AnyInput source = readable_as(input, input.compacted()),
                 gradient = readable_as(grad, source);
  const AnyOutput result = empty_in(grad.data.format, source);
  const auto visit = [&](Range range) {
    const RunReader grads(gradient.data, run_length), inputs(source.data, run_length);
    const RunWriter writer(result.data, run_length);
    for_each_block(range, run_length, [&](Range run) {
      const float *first = grads.read(run.start, run.size()),
                  *second = inputs.read(run.start, run.size());
      writer.write(run.start, run.size(), [&](float* target) {
        for_each_vector({0, run.size()}, [=](Index at, Index count) {
          store(target + at, function(load(first + at, count), load(second + at, count)), count);
        });
      });
    });
  };
  parallel_for(result.size(), cost, visit, lanes);
  return result;
}

// The tanh form of GELU is x * sigmoid(x * (linear + cubic * x^2)).
constexpr float gelu_linear = 1.5957691216f, gelu_cubic = gelu_linear * 0.044715f;

// The derivative of x * sigmoid(inner), without the cancellation of 1 - sigmoid(inner).
Vector gated_slope(Vector x, Vector inner, Vector inner_slope) {
  const Vector power = exponential(-absolute(inner));
  const Vector larger = 1 / (1 + power), smaller = power * larger;
  return (inner < 0 ? smaller : larger) + x * inner_slope * smaller * larger;
}

// Returns false, having written nothing, if the arrays run together too briefly to beat numpy.
bool run_ufunc(const Ufunc& ufunc, Input (&operands)[2], const Output& result) {
  const Dims& shape = result.shape;
  Layout layouts[] = {result, result, result};
  for (int each = 0; each < ufunc.inputs; ++each) {
    Input& operand = operands[each];
    layouts[each + 1] = operand.broadcast_to(shape);
    if (operand.shape == shape && std::abs(Runs(layouts, each + 2).steps[each + 1]) > 1) {
      layouts[each + 1] = operand = laid_out(operand, result);
    }
  }
  const Runs runs(layouts, ufunc.inputs + 1);
  if (runs.length < lanes) return false;

  runs.for_each(cheap, [&](const Index* offsets, Index count) {
    char* pointers[Runs::most_arrays];
    Index steps[Runs::most_arrays];
    for (int each = 0; each < ufunc.inputs; ++each) {
      const float* start = operands[each].data + offsets[each + 1];
      pointers[each] = reinterpret_cast<char*>(const_cast<float*>(start));
      steps[each] = runs.steps[each + 1] * Index{sizeof(float)};
    }
    pointers[ufunc.inputs] = reinterpret_cast<char*>(result.data + offsets[0]);
    steps[ufunc.inputs] = sizeof(float);
    ufunc.loop(pointers, &count, steps, ufunc.data);
  });
  return true;
}

}  // namespace

Output rounded_to_bfloat16(const Input& input) {
  const AnyOutput result = map(input, cheap, [](Vector x) { return round_to_bfloat16(x); });
  return {result, result.data.floats(), result.memory};
}

AnyOutput rectify(const AnyInput& input) {
  return map(input, cheap, [](Vector x) { return at_least(x, Vector{}); });
}

bool rectify_in_place(const AnyOutput& target) {
  if (!target.matches(target.compacted())) return false;
  map_into(target, target, cheap, [](Vector x) { return at_least(x, Vector{}); });
  return true;
}

AnyOutput pass_where_positive(const AnyInput& array, const AnyInput& gate) {
  return map(array, gate, cheap, [](Vector value, Vector x) { return x <= 0 ? Vector{} : value; });
}

AnyOutput hardtanh(const AnyInput& input, float low, float high) {
  return map(input, cheap,
             [=](Vector x) { return at_most(at_least(x, broadcast(low)), broadcast(high)); });
}

AnyOutput hardtanh_gradient(const AnyInput& grad, const AnyInput& input, float low, float high) {
  return map(grad, input, cheap, [=](Vector value, Vector x) {
    const Vector above_low = x <= low ? Vector{} : value;
    return x >= high ? Vector{} : above_low;
  });
}

AnyOutput leaky_relu(const AnyInput& input, float slope) {
  return map(input, cheap, [=](Vector x) { return x > 0 ? x : x * slope; });
}

AnyOutput leaky_relu_gradient(const AnyInput& grad, const AnyInput& input, float slope) {
  return map(grad, input, cheap,
             [=](Vector value, Vector x) { return x > 0 ? value : value * slope; });
}

AnyOutput logistic(const AnyInput& input) {
  return map(input, costly, [](Vector x) { return sigmoid(x); });
}

AnyOutput silu(const AnyInput& input) {
  return map(input, costly, [](Vector x) { return x * sigmoid(x); });
}

AnyOutput silu_gradient(const AnyInput& grad, const AnyInput& input) {
  return map(grad, input, costly,
             [](Vector value, Vector x) { return value * gated_slope(x, x, broadcast(1)); });
}

AnyOutput gelu(const AnyInput& input, bool tanh_form) {
  if (!tanh_form) return map(input, costly, [](Vector x) { return x * gaussian(x).cumulative; });
  return map(input, costly,
             [](Vector x) { return x * sigmoid(x * (gelu_linear + gelu_cubic * x * x)); });
}

AnyOutput gelu_gradient(const AnyInput& grad, const AnyInput& input, bool tanh_form) {
  if (!tanh_form) {
    return map(grad, input, costly, [](Vector value, Vector x) {
      const Gaussian normal = gaussian(x);
      return value * (normal.cumulative + x * normal.density);
    });
  }
  return map(grad, input, costly, [](Vector value, Vector x) {
    const Vector cubic = gelu_cubic * x * x;
    return value * gated_slope(x, x * (gelu_linear + cubic), gelu_linear + 3 * cubic);
  });
}

MaybeOutput apply_ufunc(const Ufunc& ufunc, const Input& first, const MaybeInput& second) {
  require(ufunc.inputs == (second ? 2 : 1), "the ufunc takes another number of operands");
  Input operands[] = {first, second.value_or(first)};
  const Input model = operands[operands[1].size() > operands[0].size()];
  const Dims shape = Layout::broadcast_shape(operands[0].shape, operands[1].shape);
  const Output result =
      Output::empty(shape == model.shape ? model.compacted() : Layout::row_major(shape));
  return run_ufunc(ufunc, operands, result) ? MaybeOutput(result) : std::nullopt;
}

bool apply_ufunc_in_place(const Ufunc& ufunc, const Output& target, const Input& other) {
  require(ufunc.inputs == 2, "the ufunc takes another number of operands");
  if (!target.matches(target.compacted()) || may_overlap(target, other)) return false;
  Input operands[] = {target, other};
  return run_ufunc(ufunc, operands, target);
}

}  // namespace typedtensor
