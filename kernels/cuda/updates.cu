// Changing many arrays in place, in one launch. After a bad index, these change nothing.
#include "tasks.cuh"

// An optimizer keeps the state of a float16 parameter in float.
template <typename T>
struct StateOf {
  using Type = T;
};
template <>
struct StateOf<__half> {
  using Type = float;
};
using State = StateOf<Element>::Type;

// Stores a value and gives back what was stored: as on the CPU, state is rounded before it is used.
__device__ inline float kept(State& slot, float value) {
  slot = static_cast<State>(value);
  return static_cast<float>(slot);
}

// The gradient, with its sign and weight decay. Each task starts with the same arrays and options.
__device__ inline float pull_of(const Task& task, Index at, float value) {
  const float sign = task.options[0], decay = task.options[1];
  return sign * widened(task.array<Element>(1)[at]) + (decay != 0 ? decay * value : 0);
}

// The host folds the step's number into `rate` and `correction`, and works out 1 - beta in double.
extern "C" __global__ void adam_update(const Index* table, Index count, Index spans,
                                       const Index* record) {
  if (has_fault(record)) return;
  for_each_element(table, count, spans, [](const Task& task, Index at) {
    const float rate = task.options[2], correction = task.options[3], mean_share = task.options[4];
    const float beta2 = task.options[5], square_share = task.options[6], eps = task.options[7];
    const float shrink = task.options[8];
    Element& parameter = task.array<Element>(0)[at];
    State &mean = task.array<State>(2)[at], &square = task.array<State>(3)[at];
    const float value = widened(parameter), pull = pull_of(task, at, value);
    const float old_mean = static_cast<float>(mean);
    const float first = kept(mean, old_mean + mean_share * (pull - old_mean));
    float second = kept(square, beta2 * static_cast<float>(square) + square_share * pull * pull);
    if (State* peaks = task.array<State>(4)) {
      const float peak = static_cast<float>(peaks[at]);
      second = kept(peaks[at], peak > second || peak != peak ? peak : second);
    }
    parameter = rounded(value * shrink - rate * first / (sqrtf(second) / correction + eps));
  });
}

extern "C" __global__ void sgd_update(const Index* table, Index count, Index spans,
                                      const Index* record) {
  if (has_fault(record)) return;
  for_each_element(table, count, spans, [](const Task& task, Index at) {
    const float rate = task.options[2], momentum = task.options[3], grad_share = task.options[4];
    const bool is_first = task.options[5] != 0, nesterov = task.options[6] != 0;
    Element& parameter = task.array<Element>(0)[at];
    const float value = widened(parameter);
    float pull = pull_of(task, at, value);
    if (State* velocities = task.array<State>(2)) {
      const float old = static_cast<float>(velocities[at]);
      const float speed =
          kept(velocities[at], is_first ? pull : momentum * old + grad_share * pull);
      pull = nesterov ? pull + momentum * speed : speed;
    }
    parameter = rounded(value - rate * pull);
  });
}

// From each task's second array to its first. With no record, it copies whatever has happened.
extern "C" __global__ void copy_each(const Index* table, Index count, Index spans,
                                     const Index* record) {
  if (record && has_fault(record)) return;
  for_each_element(table, count, spans, [](const Task& task, Index at) {
    task.array<Element>(0)[at] = task.array<Element>(1)[at];
  });
}
