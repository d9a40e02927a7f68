// Convolution and its two transposes, as matrix products that read windows in place.
#include "convolution.h"

#include <numeric>

#include "copying.h"
#include "kernels.h"
#include "product.h"
#include "simd.h"

namespace typedtensor {
namespace {

struct Sizes {
  Index batch, channels, filters, groups;

  Sizes(Index batch, Index channels, Index filters, Index groups)
      : batch(batch), channels(channels), filters(filters), groups(groups) {
    require(groups > 0 && channels % groups == 0 && filters % groups == 0,
            "the groups do not divide the channels");
  }

  Index group_channels() const { return channels / groups; }
  Index group_filters() const { return filters / groups; }
  bool is_depthwise() const { return groups > 1 && channels == groups && filters == groups; }
  bool suits_winograd(const Windows& windows) const {
    return groups == 1 && winograd::is_worthwhile(windows, batch, channels, filters);
  }
};

// On a small image, the outer taps of a kernel may meet nothing but padding. This leaves them out.
struct Trimmed {
  Windows windows;
  Range taps[3];

  explicit Trimmed(const Windows& whole) : windows(whole) {
    for (int dim = 0; dim < 3; ++dim) {
      auto& [input, output, kernel, stride, padding, dilation] = windows.along[dim];
      const Index skipped = (padding - std::max<Index>(output - 1, 0) * stride) / dilation;
      const Index first = std::clamp<Index>(skipped, 0, kernel - 1);
      taps[dim] = {first, std::clamp(divide_up(input + padding, dilation), first + 1, kernel)};
      kernel = taps[dim].size();
      padding -= first * dilation;
    }
  }

  template <class T>
  Array<T> part_of(const Array<T>& weight) const {
    return weight.sliced(2, taps[0]).sliced(3, taps[1]).sliced(4, taps[2]);
  }
};

// For each group, a matrix with a row for each pixel and a column for each channel.
template <class T>
Matrices<T> pixel_matrices(const Array<T>& volumes, Index groups) {
  const Index width = volumes.shape[1] / groups, step = volumes.strides[1];
  return {volumes.data, Axis(volumes, {0, 2, 3, 4}), Axis(width, step), Axis(groups, width * step)};
}

// Runs over a group's channels and the kernel's taps, given their strides in `layout`.
Axis patch_axis(const Layout& layout, bool channels_inner) {
  return channels_inner ? Axis(layout, {2, 3, 4, 1}) : Axis(layout, {1, 2, 3, 4});
}

// For each group, a matrix with a row for each window of padded volumes.
Matrices<const float> window_matrices(const Input& source, const Windows& windows, Index groups,
                                      bool channels_inner) {
  const Index width = source.shape[1] / groups;
  Layout patch{windows.shape(1, width, &Extent::kernel), source.strides};
  Axis starts(source.shape[0], source.strides[0]);
  for (int dim = 0; dim < 3; ++dim) {
    starts.append(windows.along[dim].output, windows.along[dim].stride * source.strides[dim + 2]);
    patch.strides[dim + 2] *= windows.along[dim].dilation;
  }
  return {source.data, starts, patch_axis(patch, channels_inner),
          Axis(groups, width * source.strides[1])};
}

Input padded_for(const Windows& windows, const Input& input) {
  const auto& along = windows.along;
  return padded(input, {along[0].reach(), along[1].reach(), along[2].reach()});
}

Input rounded_if(bool mixed, const Input& array) {
  return mixed ? Input(rounded_to_bfloat16(array)) : array;
}

// With fewer windows than filters, packing the weight would cost as much as multiplying by it. So
// this reads the weight in place and packs the windows, which gives the transpose of the result.
void convolve_few_windows(const Input& input, const Input& weight, const float* bias,
                          const Windows& windows, const Output& result) {
  const Input source = row_major(padded_for(windows, input));
  const auto patches = window_matrices(source, windows, 1, false);
  const Index filters = weight.shape[0], pixels = patches.rows.size();
  const Index patch = patches.columns.size(), width = round_up(pixels, lanes);
  const Scratch<Index> starts(pixels);
  patches.rows.list_offsets({0, pixels}, starts);
  const Scratch<float> gathered(Dims{patch, width}.product()), sums(Dims{filters, width}.product());
  parallel_for(patch, 2 * width, [&](Range range) {
    for (Index k = range.start; k < range.stop; ++k) {
      const float* from = patches.data + patches.columns.offset(k);
      float* to = gathered + k * width;
      store(to + width - lanes, Vector{});
      for (Index pixel = 0; pixel < pixels; ++pixel) to[pixel] = from[starts[pixel]];
    }
  });
  multiply({{weight.data, Axis(weight, {0}), patch_axis(weight, false)},
            Matrices<float>{gathered, Axis(patch, width), Axis(width, 1)},
            {sums, Axis(filters, width), Axis(width, 1)}});
  for (Index filter = 0; bias && filter < filters; ++filter) {
    for (Index pixel = 0; pixel < pixels; ++pixel) sums[filter * width + pixel] += bias[filter];
  }
  copy(Input({{pixels, filters}, {1, width}}, sums),
       result.viewed(Layout::row_major({pixels, filters})));
}

bool has_few_windows(const Windows& windows, const Sizes& sizes) {
  constexpr double gathering_cost = 80, packing_cost = 56;  // in multiplications
  const Index pixels = sizes.batch * windows.count(&Extent::output);
  const double width = round_up(pixels, lanes);
  return sizes.groups == 1 && windows.count(&Extent::kernel) > 1 &&
         width * (sizes.filters + gathering_cost) < sizes.filters * (pixels + packing_cost);
}

void convolve_directly(const Input& input, const Input& weight, const float* bias,
                       const Windows& windows, const Sizes& sizes, bool mixed,
                       const Output& result) {
  if (!mixed && has_few_windows(windows, sizes)) {
    return convolve_few_windows(input, weight, bias, windows, result);
  }
  const Input source = padded_for(windows, input);
  const bool channels_inner = source.strides[1] == 1;
  const Input filters = channels_inner ? channels_last(weight) : weight;
  const Index width = sizes.group_filters(), step = filters.strides[0];
  multiply({window_matrices(source, windows, sizes.groups, channels_inner),
            {filters.data, patch_axis(filters, channels_inner), Axis(width, step),
             Axis(sizes.groups, width * step)},
            pixel_matrices(result, sizes.groups),
            mixed,
            bias});
}

// The input positions `first`, `first + stride`, ... of one dim. They all meet the same taps, so
// their gradient is a convolution with stride 1.
struct Phase {
  Index first, count;
  Index first_tap = 0, tap_step, taps = 0;
  Index first_output = 0, output_step;  // what position `first` meets through each tap

  Phase(const Extent& extent, Index first)
      : first(first), count(divide_up(extent.input - first, extent.stride)) {
    const Index common = std::gcd(extent.stride, extent.dilation);
    tap_step = extent.stride / common;
    output_step = -extent.dilation / common;
    for (Index tap = 0; tap < std::min(tap_step, extent.kernel); ++tap) {
      const Index distance = first + extent.padding - tap * extent.dilation;
      if (distance % extent.stride != 0) continue;
      first_tap = tap;
      taps = divide_up(extent.kernel - tap, tap_step);
      first_output = distance / extent.stride;
    }
  }
};

void spread_by_phases(const Input& output, const Input& filters, const Windows& windows,
                      const Sizes& sizes, bool mixed, const Output& result) {
  std::vector<Phase> phases[3];
  Range cover[3];
  for (int dim = 0; dim < 3; ++dim) {
    const Extent& extent = windows.along[dim];
    cover[dim] = {0, extent.output};
    for (Index first = 0; first < std::min(extent.stride, extent.input); ++first) {
      const Phase& phase = phases[dim].emplace_back(extent, first);
      if (phase.taps == 0) continue;
      const Index lowest = phase.first_output + (phase.taps - 1) * phase.output_step;
      cover[dim].start = std::min(cover[dim].start, lowest);
      cover[dim].stop = std::max(cover[dim].stop, phase.first_output + phase.count);
    }
  }
  const Input source = padded(output, cover);
  const Index depth = sizes.group_filters(), width = sizes.group_channels();

  const auto spread = [&](const Phase(&phase)[3]) {
    Product product{
        {source.data, Axis(source, {0}), {}, pixel_matrices(source, sizes.groups).batch},
        {filters.data, {}, Axis(width, 1), Axis(sizes.groups, depth * filters.strides[0])},
        {result.data, Axis(result, {0}), Axis(width, 1), Axis(sizes.groups, width)},
        mixed};
    for (int dim = 0; dim < 3; ++dim) {
      const Phase& own = phase[dim];
      const Index source_step = source.strides[dim + 2], filter_step = filters.strides[dim + 2];
      product.left.data += (own.first_output - cover[dim].start) * source_step;
      product.left.rows.append(own.count, own.taps ? source_step : 0);
      product.left.columns.append(own.taps, own.output_step * source_step);
      product.right.data += own.first_tap * filter_step;
      product.right.rows.append(own.taps, own.tap_step * filter_step);
      product.result.data += own.first * result.strides[dim + 2];
      product.result.rows.append(own.count, windows.along[dim].stride * result.strides[dim + 2]);
    }
    product.left.columns.append(depth, source.strides[1]);
    product.right.rows.append(depth, filters.strides[0]);
    multiply(product);
  };
  for (const Phase& plane : phases[0]) {
    for (const Phase& row : phases[1]) {
      for (const Phase& column : phases[2]) spread({plane, row, column});
    }
  }
}

// Computes each window's gradient whole, then adds up where they overlap. This wins where phases
// would leave most lanes idle for want of channels, or would mostly multiply padding.
void spread_by_patches(const Input& output, const Input& filters, const Windows& windows,
                       const Sizes& sizes, bool mixed, const Output& result) {
  const Index channels = sizes.channels, taps = windows.count(&Extent::kernel);
  const Index patch = taps * channels, per_volume = windows.count(&Extent::output);
  const Index volumes = std::clamp<Index>((1 << 20) / (per_volume * patch), 1, sizes.batch);
  const Output patches = Output::empty(Dims{volumes, per_volume, patch});
  const Links links(windows, Links::of_inputs);
  for_each_block({0, sizes.batch}, volumes, [&](Range block) {
    multiply({pixel_matrices(output.sliced(0, block), 1),
              {filters.data, Axis(sizes.filters, patch), Axis(patch, 1)},
              {patches.data, Axis(block.size() * per_volume, patch), Axis(patch, 1)},
              mixed});
    float* target = result.data + block.start * result.strides[0];
    const Index cost = taps * round_up(channels, lanes);
    links.for_each_pixel(block.size(), cost, [&](Index pixel, Links::Neighbours neighbours) {
      for_each_vector({0, channels}, [&](Index at, Index count) {
        Vector sum{};
        neighbours.for_each([&](Index window, Index tap) {
          sum += load(patches.data + window * patch + tap * channels + at, count);
        });
        store(target + pixel * channels + at, sum, count);
      });
    });
  });
}

bool prefers_patches(const Windows& windows, const Sizes& sizes) {
  constexpr double overlap_cost = 16;  // in multiplications, for each element of a patch
  const Index taps = windows.count(&Extent::kernel);
  const double width = round_up(sizes.channels, lanes), depth = sizes.filters;
  const double by_phases =
      width * depth * taps * windows.count(&Extent::input) / windows.count(&Extent::stride);
  const double by_patches =
      (depth * round_up(taps * sizes.channels, lanes) + overlap_cost * taps * width) *
      windows.count(&Extent::output);
  return sizes.groups == 1 && by_patches < by_phases;
}

void correlate_directly(const Input& output, const Input& input, const Windows& windows,
                        const Sizes& sizes, bool mixed, const Output& result) {
  const Input source = padded_for(windows, input), gradient = channels_last(output);
  const bool channels_inner = source.strides[1] == 1;
  const auto patches = window_matrices(source, windows, sizes.groups, channels_inner);
  const auto pixels = pixel_matrices(gradient, sizes.groups);
  const Index patch = patches.columns.size(), width = sizes.group_filters();
  const Axis groups(sizes.groups, patch * width);
  if (windows.count(&Extent::kernel) == 1 && patch >= width) {
    return multiply({pixels.transposed(),
                     patches,
                     {result.data, Axis(width, patch), Axis(patch, 1), groups},
                     mixed});
  }
  // Windows can be read in place only as the left operand, which gives the transpose.
  const Output transposed = Output::empty(Dims{sizes.groups, patch, width});
  const Layout rows = Layout::ordered(result.shape.with(0, width), {1, 2, 3, 4, 0});
  multiply({patches.transposed(),
            pixels,
            {transposed.data, patch_axis(rows, channels_inner), Axis(width, 1), groups},
            mixed});
  copy(transposed.transposed(1, 2), result.viewed(Layout::row_major({sizes.groups, width, patch})));
}

void correlate_trimmed(const Input& output, const Input& input, const Windows& windows,
                       const Sizes& sizes, bool mixed, const Output& result) {
  const Trimmed trimmed(windows);
  const Output part = trimmed.part_of(result);
  if (part.size() == result.size())
    return correlate_directly(output, input, windows, sizes, mixed, result);
  const Output compact = Output::empty(part.shape);
  correlate_directly(output, input, trimmed.windows, sizes, mixed, compact);
  const Axis kept(part, {2, 3, 4});
  const Index taps = windows.count(&Extent::kernel), count = kept.size();
  const Scratch<Index> places(count);
  kept.list_offsets({0, count}, places);
  parallel_for(result.size() / taps, taps, [&](Range filters) {
    std::fill_n(result.data + filters.start * taps, filters.size() * taps, 0.0f);
    for (Index filter = filters.start; filter < filters.stop; ++filter) {
      for (Index tap = 0; tap < count; ++tap) {
        part.data[filter * taps + places[tap]] = compact.data[filter * count + tap];
      }
    }
  });
}

}  // namespace

void direct::convolve(const Input& input, const Input& weight, const float* bias,
                      const Windows& windows, bool mixed, const Output& result) {
  const Sizes sizes(input.shape[0], input.shape[1], weight.shape[0], 1);
  convolve_directly(input, weight, bias, windows, sizes, mixed, result);
}

Output convolve(Input input, Input weight, const MaybeInput& bias, const Windows& windows,
                Index groups, bool mixed) {
  input = windows.lifted(input, &Extent::input);
  weight = windows.lifted(weight, &Extent::kernel);
  const Sizes sizes(input.shape[0], input.shape[1], weight.shape[0], groups);
  require(weight.shape[1] == sizes.group_channels(), "the weight does not fit the channels");
  const Input biases = vector_of(bias, sizes.filters);
  const Output result = windows.empty(sizes.batch, sizes.filters, &Extent::output);
  if (result.size() == 0) return windows.lowered(result);

  if (sizes.is_depthwise()) {
    depthwise::convolve(rounded_if(mixed, input), rounded_if(mixed, weight), biases.data, windows,
                        result);
  } else if (!(sizes.suits_winograd(windows) &&
               winograd::convolve(input, weight, biases.data, windows, mixed, result))) {
    const Trimmed trimmed(windows);
    convolve_directly(input, trimmed.part_of(weight), biases.data, trimmed.windows, sizes, mixed,
                      result);
  }
  return windows.lowered(result);
}

Output convolve_to_input(Input output, Input weight, const Windows& windows, Index groups,
                         bool mixed) {
  output = windows.lifted(output, &Extent::output);
  weight = windows.lifted(weight, &Extent::kernel);
  const Sizes sizes(output.shape[0], Dims{weight.shape[1], groups}.product(), output.shape[1],
                    groups);
  require(weight.shape[0] == sizes.filters, "the weight does not fit the channels");
  const Output result = windows.empty(sizes.batch, sizes.channels, &Extent::input);

  if (result.size() == 0 || output.size() == 0) {
    fill_with_zeros(result);
  } else if (sizes.is_depthwise()) {
    depthwise::convolve_to_input(rounded_if(mixed, output), rounded_if(mixed, weight), windows,
                                 result);
  } else if (!(sizes.suits_winograd(windows) &&
               winograd::convolve_to_input(output, weight, windows, mixed, result))) {
    const Trimmed trimmed(windows);
    const auto spread =
        prefers_patches(trimmed.windows, sizes) ? spread_by_patches : spread_by_phases;
    spread(output, channels_last(trimmed.part_of(weight)), trimmed.windows, sizes, mixed, result);
  }
  return windows.lowered(result);
}

Output convolve_to_weight(Input output, Input input, const Windows& windows, Index groups,
                          bool mixed) {
  output = windows.lifted(output, &Extent::output);
  input = windows.lifted(input, &Extent::input);
  const Sizes sizes(input.shape[0], input.shape[1], output.shape[1], groups);
  require(output.shape[0] == sizes.batch, "the batches differ in size");
  const Output result =
      Output::empty(windows.shape(sizes.filters, sizes.group_channels(), &Extent::kernel));

  if (result.size() == 0 || output.size() == 0) {
    fill_with_zeros(result);
  } else if (sizes.is_depthwise()) {
    depthwise::convolve_to_weight(rounded_if(mixed, output), rounded_if(mixed, input), windows,
                                  result);
  } else if (!(sizes.suits_winograd(windows) &&
               winograd::convolve_to_weight(output, input, windows, mixed, result))) {
    correlate_trimmed(output, input, windows, sizes, mixed, result);
  }
  return windows.lowered(result);
}

}  // namespace typedtensor
