// Max and average pooling, a vector of channels at a time.
#include "copying.h"
#include "kernels.h"
#include "simd.h"

namespace typedtensor {
namespace {

using Bytes = std::uint8_t __attribute__((vector_size(lanes)));

constexpr std::int32_t no_tap = 255;  // the winner of a window that holds only padding

void store_taps(std::uint8_t* target, Integers taps) {
  const Bytes bytes = __builtin_convertvector(taps, Bytes);
  std::memcpy(target, &bytes, sizeof bytes);
}

Integers load_taps(const std::uint8_t* source) {
  // GCC widens these one byte at a time unless it is told how.
#if defined(__AVX512F__)
  return Integers(_mm512_maskz_cvtepu8_epi32(
      0xffff, _mm_loadu_si128(reinterpret_cast<const __m128i*>(source))));
#elif defined(__AVX2__)
  return Integers(_mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(source))));
#else
  Integers taps;
  for (Index lane = 0; lane < lanes; ++lane) taps[lane] = source[lane];
  return taps;
#endif
}

Dims winners_shape(const Input& output) {
  return {output.shape.with(1, 1).product(), round_up(output.shape[1], lanes)};
}

// What the sum of each window of one volume is divided by.
std::vector<float> window_sizes(const Windows& windows, bool count_padding, Index divisor) {
  const auto length = [&](const Extent& extent, Index position) {
    const Index start = position * extent.stride - extent.padding;
    const Index margin = count_padding ? extent.padding : 0;
    return std::min(start + extent.kernel, extent.input + margin) - std::max(start, -margin);
  };
  std::vector<float> sizes;
  const auto& [planes, rows, columns] = windows.along;
  for (Index z = 0; z < planes.output; ++z) {
    for (Index y = 0; y < rows.output; ++y) {
      for (Index x = 0; x < columns.output; ++x) {
        sizes.push_back(divisor ? divisor
                                : length(planes, z) * length(rows, y) * length(columns, x));
      }
    }
  }
  return sizes;
}

Index pixel_cost(const Windows& windows, Index channels) {
  return windows.count(&Extent::kernel) * round_up(channels, lanes);
}

}  // namespace

std::optional<std::tuple<Output, Array<std::uint8_t>>> window_maxima(const Input& input,
                                                                     const Windows& windows) {
  if (windows.count(&Extent::kernel) > no_tap) return std::nullopt;
  const Input source = channels_last(windows.lifted(input, &Extent::input));
  const Index batch = source.shape[0], channels = source.shape[1];
  const Output result = windows.empty(batch, channels, &Extent::output);
  const auto winners = Array<std::uint8_t>::empty(winners_shape(result));
  const auto visit = [=, values = source.data, maxima = result.data, taps = winners.data](
                         Index pixel, Links::Neighbours neighbours) {
    for_each_vector({0, channels}, [&](Index at, Index count) {
      Vector best = broadcast(-infinity);
      Integers winner = Integers{} + neighbours.first_tap_or(no_tap);
      neighbours.for_each([&](Index linked, Index tap) {
        const Vector value = load(values + linked * channels + at, count);
        const Integers own = Integers{} + static_cast<std::int32_t>(tap);
        winner = value > best ? own : winner;
        best = value > best ? value : best;
        winner = value != value ? own : winner;
        best = value != value ? value : best;
      });
      store(maxima + pixel * channels + at, best, count);
      store_taps(taps + pixel * round_up(channels, lanes) + at, winner);
    });
  };
  Links(windows, Links::of_outputs).for_each_pixel(batch, pixel_cost(windows, channels), visit);
  return {{windows.lowered(result), winners}};
}

Output window_maxima_gradient(const Input& grad, const Array<const std::uint8_t>& winners,
                              const Windows& windows) {
  const Input source = channels_last(windows.lifted(grad, &Extent::output));
  require(winners.matches(Layout::row_major(winners_shape(source))),
          "the winners are not those of this gradient");
  const Index batch = source.shape[0], channels = source.shape[1];
  const Output result = windows.empty(batch, channels, &Extent::input);
  const auto visit = [=, grads = source.data, sums = result.data, taps = winners.data](
                         Index pixel, Links::Neighbours neighbours) {
    for_each_vector({0, channels}, [&](Index at, Index count) {
      Vector sum{};
      neighbours.for_each([&](Index window, Index tap) {
        const Integers winner = load_taps(taps + window * round_up(channels, lanes) + at);
        const Vector value = load(grads + window * channels + at, count);
        sum += winner == static_cast<std::int32_t>(tap) ? value : Vector{};
      });
      store(sums + pixel * channels + at, sum, count);
    });
  };
  Links(windows, Links::of_inputs).for_each_pixel(batch, 2 * round_up(channels, lanes), visit);
  return windows.lowered(result);
}

Output window_means(const Input& input, const Windows& windows, bool count_padding, Index divisor) {
  const Input source = channels_last(windows.lifted(input, &Extent::input));
  const Index batch = source.shape[0], channels = source.shape[1];
  const Output result = windows.empty(batch, channels, &Extent::output);
  const std::vector<float> sizes = window_sizes(windows, count_padding, divisor);
  const auto visit = [&](Index pixel, Links::Neighbours neighbours) {
    const float size = sizes[pixel % sizes.size()];
    for_each_vector({0, channels}, [&](Index at, Index count) {
      Vector sum{};
      neighbours.for_each(
          [&](Index linked, Index) { sum += load(source.data + linked * channels + at, count); });
      store(result.data + pixel * channels + at, sum / size, count);
    });
  };
  Links(windows, Links::of_outputs).for_each_pixel(batch, pixel_cost(windows, channels), visit);
  return windows.lowered(result);
}

Output window_means_gradient(const Input& grad, const Windows& windows, bool count_padding,
                             Index divisor) {
  const Input source = channels_last(windows.lifted(grad, &Extent::output));
  const Index batch = source.shape[0], channels = source.shape[1];
  const Output result = windows.empty(batch, channels, &Extent::input);
  const std::vector<float> sizes = window_sizes(windows, count_padding, divisor);
  const auto visit = [&](Index pixel, Links::Neighbours neighbours) {
    for_each_vector({0, channels}, [&](Index at, Index count) {
      Vector sum{};
      neighbours.for_each([&](Index window, Index) {
        sum += load(source.data + window * channels + at, count) / sizes[window % sizes.size()];
      });
      store(result.data + pixel * channels + at, sum, count);
    });
  };
  Links(windows, Links::of_inputs).for_each_pixel(batch, 2 * round_up(channels, lanes), visit);
  return windows.lowered(result);
}

}  // namespace typedtensor
