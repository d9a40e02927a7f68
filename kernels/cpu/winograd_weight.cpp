// The weight's gradient by Winograd's transforms: for each point, (channels, tiles) @ (tiles,
// filters).
#include "convolution.h"
#include "copying.h"
#include "winograd_tiles.h"

namespace typedtensor::winograd {
namespace {

constexpr Index planes = noise_plane + 1;

struct Correlation {
  Tiled<const float> input, output;
  bool mixed;
  Output result;
  // The `headroom` of each kernel, by channel and then filter.
  Output headrooms = Output::empty(Dims{input.channels(), round_up(output.channels(), lanes)});

  Index panels() const { return divide_up(output.channels(), panel_columns); }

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
          const Vector size = square_root(sums(noise_plane)), peak = peak_of_taps(kernel);
          store(headrooms.data + channel * headrooms.strides[0] + part.start, headroom(peak, size));
          restore_zeros(kernel, peak, size);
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

  // Sparse activations leave single kernels empty. An outlier drowns a whole channel or filter.
  bool is_above_noise() const {
    const Index width = output.channels();
    std::vector<float> of_filters(headrooms.shape[1]);
    for (Index channel = 0; channel < input.channels(); ++channel) {
      Vector of_channel{};
      for_each_vector({0, width}, [&](Index at, Index count) {
        const Vector own = load(headrooms.data + channel * headrooms.strides[0] + at, count);
        store(&of_filters[at], load(&of_filters[at]) + own);
        of_channel += own;
      });
      if (!(sum_of_lanes(of_channel) >= 0)) return false;
    }
    return std::all_of(of_filters.begin(), of_filters.end(), [](float sum) { return sum >= 0; });
  }

  bool run() {
    const Index channels = input.channels(), width = output.channels();
    const bool has_many_tiles =
        input.tiles() * (channels + width) > 2 * thread_count() * channels * width;
    has_many_tiles ? run_with_filters_whole() : run_with_tiles_whole();
    return is_above_noise();
  }
};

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
  return Correlation{inputs, outputs, mixed, result}.run();
}

}  // namespace typedtensor::winograd
