// The transforms of Winograd's F(4, 3), which evaluates polynomials at 0, ±near, ±far and infinity.
// With them, four outputs are Outputs(Filters(filter) * Inputs(six inputs)).
#pragma once

#include "simd.h"

namespace typedtensor::winograd {

constexpr Index points = 36, taps = 9, tile_side = 4, square_side = 6;

// These lose several times less precision than the textbook's 1 and 2.
constexpr float near = 0.625f, far = 1.5f;
constexpr float near2 = near * near, far2 = far * far;
constexpr float zero_scale = 1 / (near2 * far2);
constexpr float near_scale = 1 / (2 * near2 * (near2 - far2));
constexpr float far_scale = 1 / (2 * far2 * (far2 - near2));

struct Inputs {
  static constexpr int from = 6, to = 6;

  static void apply(const Vector* in, Vector* out) {
    const Vector near_even = in[4] - far2 * in[2], near_odd = in[3] - far2 * in[1];
    const Vector far_even = in[4] - near2 * in[2], far_odd = in[3] - near2 * in[1];
    out[0] = in[4] + near2 * far2 * in[0] - (near2 + far2) * in[2];
    out[1] = near_even + near * near_odd;
    out[2] = near_even - near * near_odd;
    out[3] = far_even + far * far_odd;
    out[4] = far_even - far * far_odd;
    out[5] = in[5] + near2 * far2 * in[1] - (near2 + far2) * in[3];
  }
};

struct Filters {
  static constexpr int from = 3, to = 6;

  static void apply(const Vector* in, Vector* out) {
    const Vector near_even = near_scale * in[0] + near_scale * near2 * in[2];
    const Vector far_even = far_scale * in[0] + far_scale * far2 * in[2];
    out[0] = zero_scale * in[0];
    out[1] = near_even + near_scale * near * in[1];
    out[2] = near_even - near_scale * near * in[1];
    out[3] = far_even + far_scale * far * in[1];
    out[4] = far_even - far_scale * far * in[1];
    out[5] = in[2];
  }
};

struct Outputs {
  static constexpr int from = 6, to = 4;

  static void apply(const Vector* in, Vector* out) {
    const Vector near_sum = in[1] + in[2], near_difference = in[1] - in[2];
    const Vector far_sum = in[3] + in[4], far_difference = in[3] - in[4];
    out[0] = in[0] + near_sum + far_sum;
    out[1] = near * near_difference + far * far_difference;
    out[2] = near2 * near_sum + far2 * far_sum;
    out[3] = in[5] + near2 * near * near_difference + far2 * far * far_difference;
  }
};

// The transpose of `Outputs`.
struct OutputGradients {
  static constexpr int from = 4, to = 6;

  static void apply(const Vector* in, Vector* out) {
    const Vector near_even = in[0] + near2 * in[2], near_odd = in[1] + near2 * in[3];
    const Vector far_even = in[0] + far2 * in[2], far_odd = in[1] + far2 * in[3];
    out[0] = in[0];
    out[1] = near_even + near * near_odd;
    out[2] = near_even - near * near_odd;
    out[3] = far_even + far * far_odd;
    out[4] = far_even - far * far_odd;
    out[5] = in[3];
  }
};

// The transpose of `Filters`.
struct FilterGradients {
  static constexpr int from = 6, to = 3;

  static void apply(const Vector* in, Vector* out) {
    const Vector near_sum = in[1] + in[2], far_sum = in[3] + in[4];
    out[0] = zero_scale * in[0] + near_scale * near_sum + far_scale * far_sum;
    out[1] = near_scale * near * (in[1] - in[2]) + far_scale * far * (in[3] - in[4]);
    out[2] = in[5] + near_scale * near2 * near_sum + far_scale * far2 * far_sum;
  }
};

// Transforms the columns and then the rows of a square, whose places are numbered row by row.
template <class Transform, class Read, class Write>
[[gnu::flatten]] inline void transform_square(const Read& read, const Write& write) {
  constexpr int from = Transform::from, to = Transform::to;
  Vector halfway[to][from], in[from], out[to];
#pragma GCC unroll 6
  for (int column = 0; column < from; ++column) {
#pragma GCC unroll 6
    for (int row = 0; row < from; ++row) in[row] = read(row * from + column);
    Transform::apply(in, out);
#pragma GCC unroll 6
    for (int row = 0; row < to; ++row) halfway[row][column] = out[row];
  }
#pragma GCC unroll 6
  for (int row = 0; row < to; ++row) {
    Transform::apply(halfway[row], out);
#pragma GCC unroll 6
    for (int column = 0; column < to; ++column) write(row * to + column, out[column]);
  }
}

}  // namespace typedtensor::winograd
