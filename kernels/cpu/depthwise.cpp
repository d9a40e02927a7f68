#include "convolution.h"
#include "copying.h"
#include "simd.h"
#include "sums.h"

namespace typedtensor::depthwise {
namespace {

Layout taps_first(const Dims& weight_shape) {
  return Layout::ordered(weight_shape, {1, 2, 3, 4, 0});
}

// Calls `visit(at, count, vectors)` over the channels, several vectors at a time where it can, so
// that each link is looked up less often. `vectors` is a compile-time constant.
template <class Visit>
[[gnu::flatten]] void for_each_band(Index channels, const Visit& visit) {
  Index at = 0;
  for (; at + 4 * lanes <= channels; at += 4 * lanes) {
    visit(at, lanes, std::integral_constant<int, 4>{});
  }
  for (; at + 2 * lanes <= channels; at += 2 * lanes) {
    visit(at, lanes, std::integral_constant<int, 2>{});
  }
  for_each_vector({at, channels}, [&](Index start, Index count) {
    visit(start, count, std::integral_constant<int, 1>{});
  });
}

// Each pixel of the result is the weighted sum of the source pixels that it is linked to.
void gather(const Links& links, const Input& volumes, const Input& weight, const float* bias,
            const Output& result) {
  const Input source = channels_last(volumes), filters = laid_out(weight, taps_first(weight.shape));
  const Index channels = result.shape[1];
  const float *values = source.data, *factors = filters.data;
  float* target = result.data;
  const auto visit = [=](Index pixel, Links::Neighbours neighbours) {
    neighbours.fetch_later(values, channels);
    for_each_band(channels, [&](Index at, Index count, auto vectors) {
      Vector sums[vectors] = {};
      neighbours.for_each([&](Index linked, Index tap) {
        for (int part = 0; part < vectors; ++part) {
          sums[part] += load(values + linked * channels + at + part * lanes, count) *
                        load(factors + tap * channels + at + part * lanes, count);
        }
      });
      for (int part = 0; part < vectors; ++part) {
        if (bias) sums[part] += load(bias + at + part * lanes, count);
        store(target + pixel * channels + at + part * lanes, sums[part], count);
      }
    });
  };
  links.for_each_pixel(result.shape[0], weight.size(), visit);
}

}  // namespace

void convolve(const Input& input, const Input& weight, const float* bias, const Windows& windows,
              const Output& result) {
  gather(Links(windows, Links::of_outputs), input, weight, bias, result);
}

void convolve_to_input(const Input& output, const Input& weight, const Windows& windows,
                       const Output& result) {
  gather(Links(windows, Links::of_inputs), output, weight, nullptr, result);
}

void convolve_to_weight(const Input& output, const Input& input, const Windows& windows,
                        const Output& result) {
  const Input gradient = channels_last(output), source = channels_last(input);
  const Links links(windows, Links::of_outputs);
  const Index channels = source.shape[1], length = links.row_length();
  const float *values = source.data, *grads = gradient.data;
  const auto add = [&](Range rows, float* sums) {
    links.for_each_pixel(rows, [=](Index pixel, Links::Neighbours neighbours) {
      neighbours.fetch_later(values, channels);
      for_each_band(channels, [&](Index at, Index count, auto vectors) {
        Vector factors[vectors];
        for (int part = 0; part < vectors; ++part) {
          factors[part] = load_onward(grads + pixel * channels + at + part * lanes, count, 2048);
        }
        neighbours.for_each([&](Index linked, Index tap) {
          for (int part = 0; part < vectors; ++part) {
            float* sum = sums + tap * channels + at + part * lanes;
            const Vector value = load(values + linked * channels + at + part * lanes, count);
            store(sum, load(sum, count) + factors[part] * value, count);
          }
        });
      });
    });
  };
  const Output sums = parallel_sums(source.shape[0] * links.rows_per_volume(), result.size(),
                                    length * result.size(), add, divide_up(512, length));
  copy(sums.viewed(taps_first(result.shape)), result);
}

}  // namespace typedtensor::depthwise
