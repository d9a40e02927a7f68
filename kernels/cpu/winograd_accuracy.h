// Telling which of Winograd's results can be trusted.
//
// A direct sum's rounding error is in proportion to sum |w| |x| over its own window. Winograd's is
// in proportion to all of the tile's inputs, times all of the taps. On dense data of one scale the
// two are alike, but an outlier, a window of zeros or a masked tap sets them far apart.
//
// So two more planes are multiplied beside the 36. `noise` is the square of the size that the error
// follows, and `margin` a multiple of a lower bound on sum |w| |x| for each window of the tile.
// Where the first outweighs the second, the outputs are computed again directly.
#pragma once

#include <cmath>

#include "functions.h"
#include "winograd_transforms.h"

namespace typedtensor::winograd {

constexpr int noise_plane = points, margin_plane = points + 1, most_planes = points + 2;

// How many of a tile's outputs are inside the image.
struct UsedPart {
  Index rows, columns;
};

// Keeps the square of a tiny size from rounding to zero, which would hide that channel's noise.
inline Vector least_square(Vector size) { return at_most(size, broadcast(0x1p-120f)); }

// A tile's factor of `noise`.
template <int Side>
struct Energy {
  template <class Read, class Write>
  [[gnu::flatten]] static void apply(const Read& read, UsedPart, const Write& write) {
    Vector sums[2] = {};
#pragma GCC unroll 36
    for (int place = 0; place < Side * Side; ++place) sums[place % 2] += read(place) * read(place);
    write(noise_plane, sums[0] + sums[1]);
  }
};

// A tile's factors of `noise` and of `margin`. The second is sum |x| over its faintest window.
struct EnergyAndFaintestWindow {
  template <class Read, class Write>
  [[gnu::flatten]] static void apply(const Read& read, UsedPart used, const Write& write) {
    Vector squares[2] = {}, total{}, faintest = broadcast(infinity), runs[square_side][tile_side];
#pragma GCC unroll 6
    for (int row = 0; row < square_side; ++row) {
      Vector sizes[square_side];
#pragma GCC unroll 6
      for (int column = 0; column < square_side; ++column) {
        sizes[column] = absolute(read(row * square_side + column));
        squares[column % 2] += sizes[column] * sizes[column];
      }
      const Vector early = sizes[1] + sizes[2], late = sizes[3] + sizes[4];
      Vector* run = runs[row];
      run[0] = sizes[0] + early, run[1] = early + sizes[3];
      run[2] = sizes[2] + late, run[3] = late + sizes[5];
      total += run[0] + run[3];
      if (row < 2 || row - 2 >= used.rows) continue;
#pragma GCC unroll 4
      for (int column = 0; column < tile_side; ++column) {
        const Vector window = runs[row - 2][column] + runs[row - 1][column] + run[column];
        if (column < used.columns) faintest = at_most(faintest, window);
      }
    }
    write(noise_plane, squares[0] + squares[1] + least_square(total));
    write(margin_plane, faintest);
  }
};

// A kernel's factors of `noise` and of `margin`.
template <class Write>
[[gnu::always_inline]] inline void measure_kernel(const Vector* kernel, const Write& write) {
  Vector total = absolute(kernel[0]), faintest = total;
#pragma GCC unroll 8
  for (int tap = 1; tap < taps; ++tap) {
    total += absolute(kernel[tap]);
    faintest = at_most(faintest, absolute(kernel[tap]));
  }
  // A masked tap must let nothing through, not even rounding.
  const auto is_masked = (faintest == 0) & (total != 0);
  write(noise_plane, is_masked ? broadcast(infinity) : total * total + least_square(total));
  // The faintest tap understates the others, and is given room for that unless all are alike.
  // With these factors, few tiles of a trained ResNet are in doubt.
  write(margin_plane, at_most(512 * faintest, 8 * total));
}

// False also where a value is not finite, or is too small for its square to be a float.
inline Integers is_accurate(Vector noise, Vector margin) {
  return noise + 0x1p-100f < margin * margin;
}

// Since `margin` leaves much room, a tile is also in doubt if one pixel's outputs dwarf another's.
// `energies` has their squares, summed over some filters.
inline bool is_even(const Vector* energies, UsedPart used) {
  float least = infinity, most = 0;
  for (Index row = 0; row < used.rows; ++row) {
    for (Index column = 0; column < used.columns; ++column) {
      const float energy = sum_of_lanes(energies[row * tile_side + column]);
      least = std::min(least, energy), most = std::max(most, energy);
    }
  }
  return most <= 64 * least;
}

// The gradient of a kernel sums over all tiles, so it is judged by what comes out: by its largest
// tap, against the `size` whose square is its `noise`.
inline Vector peak_of_taps(const Vector* kernel) {
  Vector peak = absolute(kernel[0]);
#pragma GCC unroll 8
  for (int tap = 1; tap < taps; ++tap) peak = at_least(peak, absolute(kernel[tap]));
  return peak;
}

// Negative or NaN where the noise is too much. On dense data, the size is about four peaks.
inline Vector headroom(Vector peak, Vector size) { return 64 * peak - size; }

// A tap that only rounding sets apart from zero becomes zero, or Adam would follow its noise.
inline void restore_zeros(Vector* kernel, Vector peak, Vector size) {
  const Vector rounding = 0x1p-19f * (size + peak);
#pragma GCC unroll 9
  for (int tap = 0; tap < taps; ++tap) {
    kernel[tap] = absolute(kernel[tap]) < rounding ? Vector{} : kernel[tap];
  }
}

// Whether values are whole numbers, or a few bits' worth of one power of two. Direct sums of their
// products are exact, which Winograd's are not.
inline bool are_round(const float* values, Index count) {
  float peak = 0;
  for (Index at = 0; at < count; ++at) peak = std::max(peak, std::abs(values[at]));
  if (peak == 0) return true;
  const double steps_in_one = std::ldexp(1.0, 12 - std::min(std::ilogb(peak), 12));
  return std::all_of(values, values + count, [&](float value) {
    return value * steps_in_one == std::trunc(value * steps_in_one);
  });
}

}  // namespace typedtensor::winograd
