// Optimizer steps, in place. As on the CPU, state is rounded to its dtype before it is used.
#include "common.cuh"

// Stores a value and gives back what was stored.
__device__ inline float kept(Element& slot, float value) {
  slot = rounded(value);
  return widened(slot);
}

// The host folds the step's number into `rate` and `correction`, and works out 1 - beta in double.
extern "C" __global__ void adam_update(Element* parameter, const Element* grad, Element* mean,
                                       Element* square, Index count, float rate, float correction,
                                       float mean_share, float beta2, float square_share, float eps,
                                       float coupled_decay, float shrink) {
  for (Index at : share_of_grid(count)) {
    const float value = widened(parameter[at]), old_mean = widened(mean[at]);
    const float pull = widened(grad[at]) + (coupled_decay != 0 ? coupled_decay * value : 0);
    const float first = kept(mean[at], old_mean + mean_share * (pull - old_mean));
    const float second = kept(square[at], beta2 * widened(square[at]) + square_share * pull * pull);
    parameter[at] = rounded(value * shrink - rate * first / (sqrtf(second) / correction + eps));
  }
}

extern "C" __global__ void sgd_update(Element* parameter, const Element* grad, Element* velocity,
                                      Index count, bool first, float rate, float momentum,
                                      float grad_share, float weight_decay, bool nesterov) {
  for (Index at : share_of_grid(count)) {
    const float value = widened(parameter[at]);
    float pull = widened(grad[at]) + (weight_decay != 0 ? weight_decay * value : 0);
    if (velocity) {
      const float speed =
          kept(velocity[at], first ? pull : momentum * widened(velocity[at]) + grad_share * pull);
      pull = nesterov ? pull + momentum * speed : speed;
    }
    parameter[at] = rounded(value - rate * pull);
  }
}
