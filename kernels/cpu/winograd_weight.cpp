// The weight's gradient by Winograd's transforms: for each point, (channels, tiles) @ (tiles,
// filters).
#include "convolution.h"
#include "copying.h"
#include "sums.h"
#include "winograd_tiles.h"

namespace typedtensor::winograd {
namespace {

constexpr Index planes = noise_plane + 1;

struct Correlation {
  Tiled<const float> input, output;
  bool mixed;
  Output result;
  // For each vector of filters and each channel.
  std::vector<char> doubts =
      std::vector<char>(divide_up(output.channels(), lanes) * input.channels());

  Index panels() const { return divide_up(output.channels(), panel_columns); }

  Index doubt_of(Index channel, Index filter) const {
    return filter / lanes * input.channels() + channel;
  }

  // Writes the filters (channels, columns), where `read(channel, at, point)` is their transform.
  template <class Read>
  void write_filters(Range channels, Range columns, const Read& read) {
    for_each_block(columns, lanes, [&](Range part) {
      for_each_block(channels, lanes, [&](Range block) {
        Vector filters[lanes * taps];
        for (Index row = 0; row < block.size(); ++row) {
          for (Index at = 0; at < lanes * taps; at += floats_per_line) {
            prefetch(result.data, (part.start + row) * result.strides[0] + block.start * taps + at);
          }
          const Index channel = block.start + row;
          const auto sums = [&](int point) {
            return read(channel, part.start - columns.start, point);
          };
          Vector* kernel = filters + row * taps;
          transform_square<FilterGradients>(sums,
                                            [&](int tap, Vector value) { kernel[tap] = value; });
          const Integers good = is_accurate_gradient(kernel, sums(noise_plane));
          doubts[doubt_of(channel, part.start)] =
              false_lanes(good | ~first_lanes(part.size())) != 0;
        }
        transpose_matrix(reinterpret_cast<float*>(filters), lanes, block.size() * taps, part.size(),
                         result.data + part.start * result.strides[0] + block.start * taps,
                         result.strides[0]);
      });
    });
  }

  // Each thread sums over its own tiles, into transformed filters of its own.
  void run_with_filters_whole() {
    constexpr Index block = 48;
    const Index channels = input.channels(), width = output.channels();
    const Index parts = std::min(thread_count(), input.tiles());
    std::vector<Planes> sums;
    for (Index each = 0; each < parts * panels(); ++each)
      sums.emplace_back(channels, panel_columns);
    parallel_tasks(parts, [&](Index part) {
      const Range share = Range{0, input.tiles()}.part(part, parts);
      const Planes inputs(block, channels), gradients(block, width);
      for_each_block(share, block, [&](Range tiles) {
        transform_tiles<Inputs, Energy<square_side>>(input, tiles, mixed, inputs, 0);
        transform_tiles<OutputGradients, Energy<tile_side>>(output, tiles, mixed, gradients, 0);
        for (Index panel = 0; panel < panels(); ++panel) {
          multiply_planes(planes, transposed(inputs), gradients, channels, tiles.size(),
                          panel_of(width, panel), sums[panel * parts + part],
                          tiles.start > share.start);
        }
      });
    });

    const Index blocks = divide_up(channels, lanes);
    parallel_tasks(panels() * blocks, [&](Index task) {
      const Planes* partial = &sums[task / blocks * parts];
      write_filters(Range{0, channels}.part(task % blocks, blocks, lanes),
                    panel_of(width, task / blocks), [&](Index channel, Index at, int point) {
                      Vector sum{};
                      for (const Planes* each = partial; each < partial + parts; ++each) {
                        sum += load(each->at(channel, at) + point * each->plane_stride);
                      }
                      return sum;
                    });
    });
  }

  void run_with_tiles_whole() {
    constexpr Index block = 48;
    const Planes inputs = transform_all_tiles<Inputs, Energy<square_side>>(input, mixed);
    const Planes gradients = transform_all_tiles<OutputGradients, Energy<tile_side>>(output, mixed);
    const Index blocks = divide_up(input.channels(), block);
    parallel_for(panels() * blocks, points * block * panel_columns, [&](Range range) {
      const Planes sums(block, panel_columns);
      for (Index item = range.start; item < range.stop; ++item) {
        const Range columns = panel_of(output.channels(), item / blocks);
        const Index first = item % blocks * block;
        const Range channels{first, std::min(first + block, input.channels())};
        multiply_planes(planes, transposed(inputs, first), gradients, channels.size(),
                        input.tiles(), columns, sums, false);
        write_filters(channels, columns, [&](Index channel, Index at, int point) {
          return load(sums.at(channel - first, at) + point * sums.plane_stride);
        });
      }
    });
  }

  void run() {
    const Index channels = input.channels(), width = output.channels();
    const bool has_many_tiles =
        input.tiles() * (channels + width) > 2 * thread_count() * channels * width;
    has_many_tiles ? run_with_filters_whole() : run_with_tiles_whole();
  }
};

// The kernels that join one channel to a vector of filters.
struct Kernels {
  Index channel, first_filter, filters;
};

std::vector<Kernels> doubted_kernels(const Correlation& correlation) {
  std::vector<Kernels> doubted;
  for (Index channel = 0; channel < correlation.input.channels(); ++channel) {
    for_each_block({0, correlation.output.channels()}, lanes, [&](Range filters) {
      if (correlation.doubts[correlation.doubt_of(channel, filters.start)]) {
        doubted.push_back({channel, filters.start, filters.size()});
      }
    });
  }
  return doubted;
}

void recompute(const Correlation& correlation, const Windows& windows,
               const std::vector<Kernels>& doubted) {
  const Input &input = correlation.input.images, &output = correlation.output.images;
  const Index channels = input.shape[1], width = output.shape[1];
  const Index count = doubted.size() * taps * lanes;
  const auto rounded = [mixed = correlation.mixed](Vector value) {
    return mixed ? round_to_bfloat16(value) : value;
  };
  const Links links(windows, Links::of_outputs);
  const auto add = [&](Range rows, float* sums) {
    links.for_each_pixel(rows, [&](Index pixel, Links::Neighbours neighbours) {
      float* own = sums;
      for (const Kernels& each : doubted) {
        const Vector grads =
            rounded(load(output.data + pixel * width + each.first_filter, each.filters));
        neighbours.for_each([&](Index linked, Index tap) {
          const Vector value = rounded(broadcast(input.data[linked * channels + each.channel]));
          store(own + tap * lanes, load(own + tap * lanes) + grads * value);
        });
        own += taps * lanes;
      }
    });
  };
  const Index length = links.row_length();
  const Output sums = parallel_sums(input.shape[0] * links.rows_per_volume(), count, length * count,
                                    add, divide_up(512, length));
  const Output& result = correlation.result;
  const float* own = sums.data;
  for (const Kernels& each : doubted) {
    transpose_matrix(own, lanes, taps, each.filters,
                     result.data + each.first_filter * result.strides[0] + each.channel * taps,
                     result.strides[0]);
    own += taps * lanes;
  }
}

// Of an array with no gaps. Ordinary data is told by its first few values that are not zero.
bool is_round(const Input& array) {
  for (Index at = 0, size = array.size(); at < size; at += 64) {
    if (!are_round(array.data + at, std::min<Index>(64, size - at))) return false;
  }
  return true;
}

}  // namespace

bool convolve_to_weight(const Input& output, const Input& input, const Windows& windows, bool mixed,
                        const Output& result) {
  const Extent &rows = windows.along[1], &columns = windows.along[2];
  const Grid grid{rows.output, columns.output};
  const Tiled<const float> inputs{channels_last(input), grid, rows.padding, columns.padding};
  const Tiled<const float> outputs{channels_last(output), grid};
  if (is_round(outputs.images) && is_round(inputs.images)) return false;
  Correlation correlation{inputs, outputs, mixed, result};
  correlation.run();
  const std::vector<Kernels> doubted = doubted_kernels(correlation);
  // One at a time, kernels cost several times what they do all together.
  if (8 * doubted.size() > correlation.doubts.size()) return false;
  if (!doubted.empty()) recompute(correlation, windows, doubted);
  return true;
}

}  // namespace typedtensor::winograd
