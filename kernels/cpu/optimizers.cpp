// Optimizer steps, in one pass over each parameter.
#include "copying.h"
#include "functions.h"
#include "kernels.h"

namespace typedtensor {

bool adam_update(const Output& parameter, const Input& grad, const Output& mean,
                 const Output& square, float step_size, float mean_rate, float square_rate,
                 float spread_scale, float eps, float coupled_decay, float kept_share) {
  const Layout layout = parameter.compacted();
  if (!parameter.matches(layout) || !mean.matches(layout) || !square.matches(layout)) return false;
  const Input gradient = laid_out(grad, layout);
  const auto update = [=, values = parameter.data, grads = gradient.data, means = mean.data,
                       squares = square.data](Index at, Index count) {
    const Vector value = load(values + at, count);
    Vector slope = load(grads + at, count);
    if (coupled_decay != 0) slope += coupled_decay * value;
    Vector first = load(means + at, count), second = load(squares + at, count);
    first += mean_rate * (slope - first);
    second = (1 - square_rate) * second + square_rate * slope * slope;
    const Vector change = step_size * first / (square_root(second) * spread_scale + eps);
    store(means + at, first, count);
    store(squares + at, second, count);
    store(values + at, value * kept_share - change, count);
  };
  parallel_for(layout.size(), 4, [&](Range range) { for_each_vector(range, update); }, lanes);
  return true;
}

bool sgd_update(const Output& parameter, const Input& grad, const MaybeOutput& velocity,
                bool is_first, float rate, float momentum, float dampening, float decay,
                bool nesterov) {
  const Layout layout = parameter.compacted();
  if (!parameter.matches(layout) || (velocity && !velocity->matches(layout))) return false;
  const Input gradient = laid_out(grad, layout);
  const auto update = [=, values = parameter.data, grads = gradient.data,
                       speeds = velocity ? velocity->data : nullptr](Index at, Index count) {
    const Vector value = load(values + at, count);
    Vector slope = load(grads + at, count);
    if (decay != 0) slope += decay * value;
    if (speeds) {
      const Vector speed =
          is_first ? slope : momentum * load(speeds + at, count) + (1 - dampening) * slope;
      store(speeds + at, speed, count);
      slope = nesterov ? slope + momentum * speed : speed;
    }
    store(values + at, value - rate * slope, count);
  };
  parallel_for(layout.size(), 2, [&](Range range) { for_each_vector(range, update); }, lanes);
  return true;
}

}  // namespace typedtensor
