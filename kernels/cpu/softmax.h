// The steps of a softmax over one contiguous row.
#pragma once

#include "functions.h"
#include "sums.h"

namespace typedtensor {

// The largest element that is not NaN.
inline float peak_of(const float* row, Index length) {
  Vector peak = broadcast(-infinity);
  for_each_vector({0, length}, [&](Index at, Index count) {
    const Vector value = load(row + at, count);
    peak = at_least(peak, count < lanes ? (first_lanes(count) ? value : peak) : value);
  });
  return largest_lane(peak);
}

// The sum of exp(row - peak). Those are also written to `target`, unless it is null.
inline float sum_exponentials(const float* row, Index length, float peak, float* target) {
  return sum_over({0, length}, [=](Index at, Index count) {
    const Vector power = exponential(load(row + at, count) - peak);
    if (target) store(target + at, power, count);
    return power;
  });
}

inline void scale_row(float* row, Index length, float factor) {
  for_each_vector({0, length}, [=](Index at, Index count) {
    store(row + at, load(row + at, count) * factor, count);
  });
}

// The gradient of a softmax's input. `target` may be `grads`.
inline void pull_back_softmax(const float* grads, const float* shares, Index length,
                              float* target) {
  const float expected = sum_over({0, length}, [=](Index at, Index count) {
    return load(grads + at, count) * load(shares + at, count);
  });
  for_each_vector({0, length}, [=](Index at, Index count) {
    store(target + at, (load(grads + at, count) - expected) * load(shares + at, count), count);
  });
}

}  // namespace typedtensor
