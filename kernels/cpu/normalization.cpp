// Layer, RMS and batch normalization.
#include <cmath>

#include "copying.h"
#include "kernels.h"
#include "sums.h"

namespace typedtensor {
namespace {

// Standardizes the values of one row.
struct Standard {
  // The mean is in two parts, since a small spread would magnify the rounding of one float.
  float mean = 0, rest_of_mean = 0, scale;

  Standard(const float* row, Index width, float eps, bool centered) {
    const auto deviation = [&](Index at, Index count) { return centre(load(row + at, count)); };
    if (centered && width > 0) {
      // Measured from the first value, equal values have exactly that as their mean.
      mean = row[0];
      mean += sum_over({0, width}, deviation) / width;
      rest_of_mean = sum_over({0, width}, deviation) / width;
    }
    const double squares = sum_over({0, width}, [&](Index at, Index count) {
      return deviation(at, count) * deviation(at, count);
    });
    scale = 1 / std::sqrt(static_cast<float>(squares / width) + eps);
  }

  Vector centre(Vector values) const { return values - mean - rest_of_mean; }
  Vector operator()(Vector values) const { return centre(values) * scale; }
};

Index row_count(const Layout& input, int dim) { return input.shape.with(dim, 1).product(); }

Vector load_or(float fallback, const float* vector, Index at, Index count) {
  return vector ? load(vector + at, count) : broadcast(fallback);
}

// For each channel, 1 / sqrt(variance + eps), and that times the weight.
struct ChannelScales {
  Scratch<float> standard, weighted;

  ChannelScales(const Input& variance, const MaybeInput& weight, Index channels, float eps)
      : standard(channels), weighted(channels) {
    const Input variances = vector_of(variance, channels), weights = vector_of(weight, channels);
    for (Index at = 0; at < channels; ++at) {
      standard[at] = 1 / std::sqrt(variances.data[at] + eps);
      weighted[at] = weights.data ? standard[at] * weights.data[at] : standard[at];
    }
  }
};

// Calls `visit(element, channel, count)` for each vector of a channels-last array, on all threads.
template <class Visit>
void for_each_channel_vector(const Input& array, const Visit& visit) {
  const Index channels = array.shape[1];
  parallel_for(row_count(array, 1), round_up(channels, lanes), [&](Range rows) {
    const Visit own = visit;  // a copy that no store can be suspected of changing
    for (Index row = rows.start; row < rows.stop; ++row) {
      for_each_vector({0, channels},
                      [&](Index at, Index count) { own(row * channels + at, at, count); });
    }
  });
}

Input channel_rows(const Input& input) {
  require(input.rank() >= 2, "the input has no channels");
  return channels_last(input);
}

}  // namespace

AnyOutput normalize_rows(const AnyInput& input, const MaybeAnyInput& weight,
                         const MaybeAnyInput& bias, float eps, bool centered) {
  require(input.rank() >= 1, "the input has no rows");
  const AnyInput source = readable_as(input, Layout::row_major(input.shape));
  const Index width = source.shape[-1];
  const Input weights = vector_of(widened(weight), width), biases = vector_of(widened(bias), width);
  const AnyOutput result = empty_in(input.data.format, source);
  parallel_for(row_count(source, -1), 3 * width, [&](Range rows) {
    const RunReader reader(source.data, width);
    const RunWriter writer(result.data, width);
    for (Index row = rows.start; row < rows.stop; ++row) {
      const float *values = reader.read(row * width, width), *gains = weights.data,
                  *shifts = biases.data;
      const Standard standard(values, width, eps, centered);
      writer.write(row * width, width, [&](float* target) {
        for_each_vector({0, width}, [=](Index at, Index count) {
          const Vector unit = standard(load(values + at, count));
          store(target + at, unit * load_or(1, gains, at, count) + load_or(0, shifts, at, count),
                count);
        });
      });
    }
  });
  return result;
}

std::tuple<AnyOutput, Output, Output> normalize_rows_gradients(const AnyInput& grad,
                                                               const AnyInput& input,
                                                               const MaybeAnyInput& weight,
                                                               float eps, bool centered) {
  require(input.rank() >= 1 && grad.shape == input.shape, "the gradient has the wrong shape");
  const AnyInput source = readable_as(input, Layout::row_major(input.shape)),
                 gradient = readable_as(grad, source);
  const Index width = source.shape[-1];
  const Input weights = vector_of(widened(weight), width);
  const AnyOutput result = empty_in(input.data.format, source);
  const auto add = [&](Range rows, float* sums) {
    const RunReader inputs(source.data, width), gradients(gradient.data, width);
    const RunWriter writer(result.data, width);
    for (Index row = rows.start; row < rows.stop; ++row) {
      const float *values = inputs.read(row * width, width),
                  *grads = gradients.read(row * width, width);
      const Standard standard(values, width, eps, centered);
      const auto unit = [=](Index at, Index count) { return standard(load(values + at, count)); };
      const auto unit_grad = [=, gains = weights.data](Index at, Index count) {
        return load(grads + at, count) * load_or(1, gains, at, count);
      };
      const auto product = [=](Index at, Index count) {
        return unit(at, count) * unit_grad(at, count);
      };
      const float mean_grad = centered ? sum_over({0, width}, unit_grad) / width : 0;
      const float mean_product = sum_over({0, width}, product) / width;
      writer.write(row * width, width, [&](float* target) {
        for_each_vector({0, width}, [=](Index at, Index count) {
          const Vector own = unit(at, count), arriving = load(grads + at, count);
          const Vector slope = unit_grad(at, count) - mean_grad - own * mean_product;
          store(target + at, slope * standard.scale, count);
          store(sums + at, load(sums + at, count) + arriving * own, count);
          store(sums + width + at, load(sums + width + at, count) + arriving, count);
        });
      });
    }
  };
  const Output sums = parallel_sums(row_count(source, -1), 2 * width, 6 * width, add);
  return {result, sums.sliced(0, {0, width}), sums.sliced(0, {width, 2 * width})};
}

// Each block of rows is read twice while it is in the cache: for its mean, and then for its
// deviations from that. Squares are thus summed without cancellation, in one pass over memory.
std::tuple<Output, Output> channel_moments(const Input& input) {
  const Input source = channel_rows(input);
  const Index channels = source.shape[1], rows = row_count(source, 1);
  const float* values = source.data;
  const Scratch<float> origin_space(channels);
  float* origins = origin_space;
  for (Index at = 0; at < channels; ++at) {
    origins[at] = rows && std::isfinite(values[at]) ? values[at] : 0;
  }
  const auto add = [&](Range share, double* totals) {
    const Scratch<float> scratch(3 * channels);
    float *means = scratch, *deviations = means + channels, *squares = deviations + channels;
    const Index block_rows = std::clamp<Index>(
        round_up(16384 / std::max<Index>(channels, 1), rows_together), 32, rows_per_block);
    for_each_block(share, block_rows, [&](Range block) {
      std::fill_n(means, 3 * channels, 0.0f);
      add_rows(block, channels, means, [=](Index row, Index at, Index count) {
        return std::array{load(values + row * channels + at, count) - load(origins + at, count)};
      });
      for (Index at = 0; at < channels; ++at) means[at] = origins[at] + means[at] / block.size();
      add_rows(block, channels, deviations, [=](Index row, Index at, Index count) {
        const Vector value =
            load_onward(values + row * channels + at, count, block.size() * channels);
        const Vector deviation = value - load(means + at, count);
        return std::array{deviation, deviation * deviation};
      });
      for (Index at = 0; at < channels; ++at) {
        const double shift = double{means[at]} - origins[at];
        const double rest = std::isfinite(shift) ? deviations[at] : 0;
        totals[at] += block.size() * shift + rest;
        totals[channels + at] += squares[at] + shift * (2 * rest + block.size() * shift);
      }
    });
  };
  const auto totals = parallel_totals(rows, 2 * channels, 2 * round_up(channels, lanes), add);
  const Output mean = Output::empty(Dims{channels}), variance = Output::empty(Dims{channels});
  for (Index at = 0; at < channels; ++at) {
    const double shift = totals.data[at] / rows;
    mean.data[at] = origins[at] + shift;
    variance.data[at] = std::max(totals.data[channels + at] / rows - shift * shift, 0.0);
  }
  return {mean, variance};
}

Output normalize_channels(const Input& input, const Input& mean, const Input& variance,
                          const MaybeInput& weight, const MaybeInput& bias, float eps) {
  const Input source = channel_rows(input);
  const Index channels = source.shape[1];
  const Input means = vector_of(mean, channels), biases = vector_of(bias, channels);
  const ChannelScales scales(variance, weight, channels, eps);
  const Output result = Output::empty(source);
  const float *values = source.data, *centers = means.data, *gains = scales.weighted;
  for_each_channel_vector(source, [=, shifts = biases.data, target = result.data](
                                      Index element, Index at, Index count) {
    const Vector deviation = load(values + element, count) - load(centers + at, count);
    store(target + element, deviation * load(gains + at, count) + load_or(0, shifts, at, count),
          count);
  });
  return result;
}

std::tuple<Output, Output, Output> normalize_channels_gradients(
    const Input& grad, const Input& input, const Input& mean, const Input& variance,
    const MaybeInput& weight, float eps, bool moments_are_own) {
  require(grad.shape == input.shape, "the gradient has the wrong shape");
  const Input source = channel_rows(input), gradient = channels_last(grad);
  const Index channels = source.shape[1], rows = row_count(source, 1);
  const Input means = vector_of(mean, channels);
  const ChannelScales scales(variance, weight, channels, eps);
  const float *values = source.data, *grads = gradient.data, *centers = means.data;
  const Index distance = fetch_distance(channels);
  const auto deviation = [=](Index element, Index at, Index count) {
    return load_onward(values + element, count, distance) - load(centers + at, count);
  };
  const auto add = [&](Range block, float* sums) {
    add_rows(block, channels, sums, [=](Index row, Index at, Index count) {
      const Vector arriving = load_onward(grads + row * channels + at, count, distance);
      return std::array{arriving * deviation(row * channels + at, at, count), arriving};
    });
  };
  const Output sums = parallel_sums(rows, 2 * channels, 2 * round_up(channels, lanes), add);
  const Output weight_grad = sums.sliced(0, {0, channels});
  const Output bias_grad = sums.sliced(0, {channels, 2 * channels});

  const Scratch<float> scratch(2 * channels);
  float *slopes = scratch, *mean_grads = slopes + channels;
  for (Index at = 0; at < channels; ++at) {
    weight_grad.data[at] *= scales.standard[at];
    slopes[at] = weight_grad.data[at] * scales.standard[at] / rows;
    mean_grads[at] = bias_grad.data[at] / rows;
  }
  const Output result = Output::empty(source);
  const float* gains = scales.weighted;
  for_each_channel_vector(source, [=, target = result.data](Index element, Index at, Index count) {
    Vector slope = load(grads + element, count);
    if (moments_are_own) {
      slope -=
          load(mean_grads + at, count) + deviation(element, at, count) * load(slopes + at, count);
    }
    store(target + element, slope * load(gains + at, count), count);
  });
  return {result, weight_grad, bias_grad};
}

}  // namespace typedtensor
