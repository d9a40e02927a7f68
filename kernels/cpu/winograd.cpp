// Winograd's convolution, and its transpose in the input.
#include "convolution.h"
#include "copying.h"
#include "winograd_repair.h"

namespace typedtensor::winograd {
namespace {

// A row-major weight, as a matrix of filters (source channels, result channels).
struct FilterMatrix {
  Input weight;
  bool backward;  // the channels swap roles, and each filter is turned half round
  bool mixed;

  // Transforms part of it into `planes`, from their row `first_row` and their first column on.
  void transform(Range rows, Range columns, const Planes& planes, Index first_row) const {
    const Index stride = planes.plane_stride, filter_stride = weight.strides[0];
    for_each_block(columns, lanes, [&](Range part) {
      for_each_block(rows, lanes, [&](Range block) {
        Vector gathered[lanes * taps];
        float* floats = reinterpret_cast<float*>(gathered);
        if (part.size() < lanes) std::fill_n(gathered, lanes * taps, Vector{});
        if (backward) {
          for (Index row = block.start; row < block.stop; ++row) {
            transpose_matrix(weight.data + row * filter_stride + part.start * taps, taps,
                             part.size(), taps, floats + ((row - block.start) * taps + 8) * lanes,
                             -lanes);
          }
        } else {
          transpose_matrix(weight.data + part.start * filter_stride + block.start * taps,
                           filter_stride, part.size(), block.size() * taps, floats, lanes);
        }
        for (Index at = 0; mixed && at < block.size() * taps; ++at) {
          gathered[at] = round_to_bfloat16(gathered[at]);
        }
        const Index later = block.start + rows.size();  // the same place in the next call
        const Index later_filters = backward ? later * filter_stride + part.start * taps
                                             : part.start * filter_stride + later * taps;
        for (Index row = 0; row < block.size(); ++row) {
          for (Index at = 0; at < lanes * taps; at += floats_per_line) {
            prefetch(weight.data, later_filters + row * filter_stride + at);
          }
          float* target =
              planes.at(first_row + block.start - rows.start + row, part.start - columns.start);
          const auto write = [=](int point, Vector value) {
            store(target + point * stride, value);
          };
          transform_square<Filters>([&](int tap) { return gathered[row * taps + tap]; }, write);
          measure_kernel(gathered + row * taps, write);
        }
      });
    });
  }
};

// Where a tile or a filter has nothing but zeros, so have its products, and the outputs are exact.
Integers is_blank(const float* products, Index stride) {
  Integers blank = load(products + noise_plane * stride) == 0;
  for (Index point = 0; point < points; ++point) blank &= load(products + point * stride) == 0;
  return blank;
}

struct Convolution {
  Tiled<const float> source;
  FilterMatrix filters;
  const float* bias;
  Tiled<float> result;
  Doubts& doubts;

  Index panels() const { return divide_up(result.channels(), panel_columns); }

  void write_tiles(const Planes& products, Range tiles, Range columns) {
    const Scratch<float> discarded(result.channels());
    const Index stride = products.plane_stride;
    for (Index tile = tiles.start; tile < tiles.stop; ++tile) {
      float* pixels[tile_side * tile_side];
      result.locate(tile, tile_side, discarded, pixels);
      Vector energies[tile_side * tile_side] = {};
      for_each_vector(columns, [&](Index at, Index count) {
        const float* sums = products.at(tile - tiles.start, at - columns.start);
        const Vector shift = bias ? load(bias + at, count) : Vector{};
        transform_square<Outputs>([=](int point) { return load(sums + point * stride); },
                                  [&](int place, Vector value) {
                                    energies[place] += value * value;
                                    prefetch(pixels[place], at + result.to_later_tile());
                                    store(pixels[place] + at, value + shift, count);
                                  });
        const Vector noise = load(sums + noise_plane * stride);
        const Integers good =
            is_accurate(noise, load(sums + margin_plane * stride)) | ~first_lanes(count);
        doubts.note_lanes(tile, at,
                          false_lanes(good) ? false_lanes(good | is_blank(sums, stride)) : 0);
      });
      // The first panel's filters are sample enough.
      if (columns.start == 0 && !is_even(energies, result.grid.used_part(tile))) {
        doubts.note_tile(tile);
      }
    }
  }

  void run_with_filters_whole() {
    const Index depth = source.channels(), width = result.channels();
    std::vector<Planes> transformed;
    for (Index panel = 0; panel < panels(); ++panel) transformed.emplace_back(depth, panel_columns);
    const Index blocks = divide_up(depth, lanes);
    parallel_for(panels() * blocks, points * lanes * panel_columns, [&](Range range) {
      for (Index item = range.start; item < range.stop; ++item) {
        const Range rows = Range{0, depth}.part(item % blocks, blocks, lanes);
        filters.transform(rows, panel_of(width, item / blocks), transformed[item / blocks],
                          rows.start);
      }
    });

    const Index block = std::clamp<Index>(depth / 16, 4, 8) * tile_rows;
    const auto convolve_share = [&](Range share) {
      const Planes inputs(block, depth), products(block, panel_columns);
      const Index blocks_in_share = divide_up(share.size(), block);
      for (Index number = 0; number < blocks_in_share; ++number) {
        const Range tiles = share.part(number, blocks_in_share, tile_rows);
        transform_tiles<Inputs, EnergyAndFaintestWindow>(source, tiles, filters.mixed, inputs, 0);
        for (Index panel = 0; panel < panels(); ++panel) {
          const Range columns = panel_of(width, panel);
          multiply_planes(most_planes, plain(inputs), transformed[panel], tiles.size(), depth,
                          {0, columns.size()}, products, false);
          write_tiles(products, tiles, columns);
        }
      }
    };
    parallel_for(source.tiles(), points * (depth + width), convolve_share, 2 * tile_rows);
  }

  void run_with_inputs_whole() {
    const Planes inputs =
        transform_all_tiles<Inputs, EnergyAndFaintestWindow>(source, filters.mixed);
    const Index parts = std::min(divide_up(thread_count(), panels()), source.tiles());
    parallel_tasks(panels() * parts, [&](Index task) {
      const Range tiles = Range{0, source.tiles()}.part(task % parts, parts);
      const Range columns = panel_of(result.channels(), task / parts);
      // Each block of filters costs a pass over the products, so many tiles want deep blocks.
      const Index block = tiles.size() <= 32 ? 32 : tiles.size() <= 64 ? 64 : 128;
      const Planes transformed(block, panel_columns), products(tiles.size(), panel_columns);
      for_each_block({0, source.channels()}, block, [&](Range rows) {
        filters.transform(rows, columns, transformed, 0);
        multiply_planes(most_planes, plain(inputs, tiles.start, rows.start), transformed,
                        tiles.size(), rows.size(), {0, columns.size()}, products, rows.start > 0);
      });
      write_tiles(products, tiles, columns);
    });
  }

  void run() {
    source.tiles() > result.channels() ? run_with_filters_whole() : run_with_inputs_whole();
  }
};

bool convolve_padded(const Input& source, const FilterMatrix& filters, const float* bias, Index top,
                     Index left, const Output& result) {
  const Grid grid{result.shape[3], result.shape[4]};
  const Problem problem{{channels_last(source), grid, top, left},
                        filters.backward ? filters.weight.transposed(0, 1) : filters.weight,
                        filters.backward,
                        bias,
                        filters.mixed,
                        {result, grid}};
  Doubts doubts(problem);
  if (doubts.covers_most_filters()) return false;
  Convolution{problem.source, filters, bias, problem.result, doubts}.run();
  return doubts.repair();
}

}  // namespace

bool is_worthwhile(const Windows& windows, Index batch, Index channels, Index filters) {
  const auto& [planes, rows, columns] = windows.along;
  const auto suits = [](const Extent& extent) {
    return extent.kernel == 3 && extent.stride == 1 && extent.dilation == 1;
  };
  const bool is_flat =
      planes.input == 1 && planes.output == 1 && planes.kernel == 1 && planes.padding == 0;
  if (!is_flat || !suits(rows) || !suits(columns) || std::min(channels, filters) < 16) return false;
  // What it costs to move one element through a transform or a packing, in multiplications.
  constexpr double filter_cost = 10, image_cost = 20;
  const double tiles = 1.0 * batch * tiles_along(rows.output) * tiles_along(columns.output);
  const double pixels = 1.0 * batch * rows.output * columns.output;
  const double pairs = 1.0 * channels * filters;
  return points * ((tiles + filter_cost) * pairs + image_cost * tiles * (channels + filters)) <
         0.9 * taps * (pixels + filter_cost) * pairs;
}

bool convolve(const Input& input, const Input& weight, const float* bias, const Windows& windows,
              bool mixed, const Output& result) {
  return convolve_padded(input, {row_major(weight), false, mixed}, bias, windows.along[1].padding,
                         windows.along[2].padding, result);
}

bool convolve_to_input(const Input& output, const Input& weight, const Windows& windows, bool mixed,
                       const Output& result) {
  return convolve_padded(output, {row_major(weight), true, mixed}, nullptr,
                         2 - windows.along[1].padding, 2 - windows.along[2].padding, result);
}

}  // namespace typedtensor::winograd
