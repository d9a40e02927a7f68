// Images are cut into tiles of 4x4 outputs. Transformed, a convolution is 36 matrix products, one
// for each point of a 6x6 square: (tiles, channels) @ (channels, filters).
//
// The transformed operands are 2.25 and 4 times the size of the originals. So only the smaller is
// made whole, and the larger is made block by block and used while it is still in the cache.
#include <atomic>

#include "convolution.h"
#include "copying.h"
#include "tile.h"
#include "winograd_transforms.h"

namespace typedtensor::winograd {
namespace {

constexpr Index points = 36, taps = 9, tile_side = 4;
// How many of the result's channels are worked on together. Each panel reads the inputs again.
constexpr Index panel_columns = std::max<Index>(tile_columns, 32);

// A matrix for each point. Strides are kept off powers of two, which would crowd a few cache sets.
class Planes {
 public:
  Planes(Index rows, Index columns)
      : row_stride(round_up(columns, lanes) + (columns % 128 == 0 ? 16 : 0)),
        plane_stride(round_up(rows * row_stride, 32) + 16),
        storage_(points * plane_stride) {}

  float* at(Index row, Index column = 0) const { return storage_ + row * row_stride + column; }

  const Index row_stride, plane_stride;

 private:
  Scratch<float> storage_;
};

// A part of some planes: where it starts, and how to step along the product's rows and depth.
struct Factor {
  const float* data;
  Index plane_stride, row_stride, depth_stride;
};

Factor plain(const Planes& planes, Index row = 0, Index column = 0) {
  return {planes.at(row, column), planes.plane_stride, planes.row_stride, 1};
}

Factor transposed(const Planes& planes, Index column = 0) {
  return {planes.at(0, column), planes.plane_stride, 1, planes.row_stride};
}

// For each point, result[:rows, :columns] = left[:rows, :depth] @ right[:depth, columns].
void multiply_planes(const Factor& left, const Planes& right, Index rows, Index depth,
                     Range columns, const Planes& result, bool accumulate) {
  const Scratch<Index> depth_offsets(depth);
  for (Index k = 0; k < depth; ++k) depth_offsets[k] = k * left.depth_stride;
  Tile tile;
  tile.depth = depth;
  tile.depth_offsets = depth_offsets;
  tile.right_stride = right.row_stride;
  tile.accumulate = accumulate;
  const Index width = round_up(columns.size(), lanes), groups = divide_up(rows, tile_rows);
  const Index total_depth = groups * divide_up(width, tile_columns) * depth;
  for (Index point = 0; point < points; ++point) {
    const float* factors = right.at(0, columns.start) + point * right.plane_stride;
    if (point + 1 < points) {
      const bool is_plain = left.depth_stride == 1;
      tile.ahead[0] = {factors + right.plane_stride, depth, right.row_stride, width, total_depth};
      tile.ahead[1] = {left.data + (point + 1) * left.plane_stride, is_plain ? rows : depth,
                       left.row_stride * left.depth_stride, is_plain ? depth : rows, total_depth};
    }
    for (Index group = 0, top = 0; group < groups; ++group, top += tile.rows) {
      tile.rows = rows / groups + (group < rows % groups);
      for (Index row = 0; row < tile.rows; ++row) {
        tile.left[row] = left.data + point * left.plane_stride + (top + row) * left.row_stride;
      }
      for_each_block({0, width}, tile_columns, [&](Range part) {
        tile.columns = part.size();
        tile.right = factors + part.start;
        for (Index row = 0; row < tile.rows; ++row) {
          tile.result[row] = result.at(top + row, part.start) + point * result.plane_stride;
        }
        multiply_tile(tile);
      });
    }
  }
}

// Notes whether every vector that it is shown is finite.
class FiniteCheck {
 public:
  explicit FiniteCheck(std::atomic<bool>& verdict) : verdict_(verdict) {}
  ~FiniteCheck() {
    if (sum_of_lanes(zeros_) != 0) verdict_ = false;
  }
  void show(Vector value) { zeros_ += value * 0; }

 private:
  std::atomic<bool>& verdict_;
  Vector zeros_{};
};

// Channels-last images under a grid of tiles. The first tile begins at (-top, -left).
template <class T>
struct Tiled {
  Array<T> images;
  Index down, across, top = 0, left = 0;

  Index tiles() const { return images.shape[0] * down * across; }
  Index channels() const { return images.shape[1]; }

  Index to_later_tile() const { return 2 * tile_side * images.strides[4]; }

  // Finds the pixels of a tile's square, putting `outside` for those beyond the image.
  void locate(Index tile, Index side, T* outside, T** pixels) const {
    const Index first_y = tile / across % down * tile_side - top;
    const Index first_x = tile % across * tile_side - left;
    T* image = images.data + tile / (across * down) * images.strides[0];
    for (Index y = first_y; y < first_y + side; ++y) {
      for (Index x = first_x; x < first_x + side; ++x) {
        const bool inside = 0 <= y && y < images.shape[3] && 0 <= x && x < images.shape[4];
        *pixels++ = inside ? image + y * images.strides[3] + x * images.strides[4] : outside;
      }
    }
  }
};

Index tiles_along(Index size) { return divide_up(size, tile_side); }

// Transforms some tiles into the rows of `planes` from `first_row` on.
template <class Transform>
void transform_tiles(const Tiled<const float>& source, Range tiles, bool mixed,
                     const Planes& planes, Index first_row) {
  const Index channels = source.channels(), stride = planes.plane_stride;
  const Scratch<float> zeros(channels);
  std::fill_n(&zeros[0], channels, 0.0f);
  for (Index tile = tiles.start; tile < tiles.stop; ++tile) {
    const float* pixels[points];
    source.locate(tile, Transform::from, zeros, pixels);
    float* target = planes.at(first_row + tile - tiles.start);
    for (Index at = 0; at < channels; at += lanes) {
      const auto write = [=](int point, Vector value) {
        store(target + point * stride + at, value);
      };
      for (int place = 0; place < Transform::from * Transform::from; ++place) {
        if (place % Transform::from < tile_side)
          prefetch(pixels[place], at + source.to_later_tile());
      }
      const auto read = [&](int place) { return load(pixels[place] + at); };
      const auto read_any = [&](int place) {
        const Vector value = load(pixels[place] + at, channels - at);
        return mixed ? round_to_bfloat16(value) : value;
      };
      at + lanes <= channels && !mixed ? transform_square<Transform>(read, write)
                                       : transform_square<Transform>(read_any, write);
    }
  }
}

template <class Transform>
Planes transform_all_tiles(const Tiled<const float>& source, bool mixed) {
  Planes planes(source.tiles(), source.channels());
  parallel_for(source.tiles(), 2 * points * source.channels(), [&](Range tiles) {
    transform_tiles<Transform>(source, tiles, mixed, planes, tiles.start);
  });
  return planes;
}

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
          transform_square<Filters>(
              [&](int tap) { return gathered[row * taps + tap]; },
              [=](int point, Vector value) { store(target + point * stride, value); });
        }
      });
    });
  }
};

Range panel_of(Index channels, Index panel) {
  return {panel * panel_columns, std::min(channels, (panel + 1) * panel_columns)};
}

struct Convolution {
  Tiled<const float> source;
  FilterMatrix filters;
  const float* bias;
  Tiled<float> result;
  std::atomic<bool> is_finite{true};

  Index panels() const { return divide_up(result.channels(), panel_columns); }

  void write_tiles(const Planes& products, Range tiles, Range columns) {
    FiniteCheck check(is_finite);
    const Scratch<float> discarded(result.channels());
    const Index stride = products.plane_stride;
    for (Index tile = tiles.start; tile < tiles.stop; ++tile) {
      float* pixels[tile_side * tile_side];
      result.locate(tile, tile_side, discarded, pixels);
      for_each_vector(columns, [&](Index at, Index count) {
        const float* sums = products.at(tile - tiles.start, at - columns.start);
        const Vector shift = bias ? load(bias + at, count) : Vector{};
        transform_square<Outputs>([=](int point) { return load(sums + point * stride); },
                                  [&](int place, Vector value) {
                                    check.show(value);
                                    prefetch(pixels[place], at + result.to_later_tile());
                                    store(pixels[place] + at, value + shift, count);
                                  });
      });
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
        transform_tiles<Inputs>(source, tiles, filters.mixed, inputs, 0);
        for (Index panel = 0; panel < panels(); ++panel) {
          const Range columns = panel_of(width, panel);
          multiply_planes(plain(inputs), transformed[panel], tiles.size(), depth,
                          {0, columns.size()}, products, false);
          write_tiles(products, tiles, columns);
        }
      }
    };
    parallel_for(source.tiles(), points * (depth + width), convolve_share, 2 * tile_rows);
  }

  void run_with_inputs_whole() {
    const Planes inputs = transform_all_tiles<Inputs>(source, filters.mixed);
    const Index parts = std::min(divide_up(thread_count(), panels()), source.tiles());
    parallel_tasks(panels() * parts, [&](Index task) {
      const Range tiles = Range{0, source.tiles()}.part(task % parts, parts);
      const Range columns = panel_of(result.channels(), task / parts);
      // Each block of filters costs a pass over the products, so many tiles want deep blocks.
      const Index block = tiles.size() <= 32 ? 32 : tiles.size() <= 64 ? 64 : 128;
      const Planes transformed(block, panel_columns), products(tiles.size(), panel_columns);
      for_each_block({0, source.channels()}, block, [&](Range rows) {
        filters.transform(rows, columns, transformed, 0);
        multiply_planes(plain(inputs, tiles.start, rows.start), transformed, tiles.size(),
                        rows.size(), {0, columns.size()}, products, rows.start > 0);
      });
      write_tiles(products, tiles, columns);
    });
  }

  bool run() {
    source.tiles() > result.channels() ? run_with_filters_whole() : run_with_inputs_whole();
    return is_finite;
  }
};

bool convolve_padded(const Input& source, const FilterMatrix& filters, const float* bias, Index top,
                     Index left, const Output& result) {
  const Index down = tiles_along(result.shape[3]), across = tiles_along(result.shape[4]);
  return Convolution{
      {channels_last(source), down, across, top, left}, filters, bias, {result, down, across}}
      .run();
}

// The weight's gradient: for each point, (channels, tiles) @ (tiles, filters).
struct Correlation {
  Tiled<const float> input, output;
  bool mixed;
  Output result;
  std::atomic<bool> is_finite{true};

  Index panels() const { return divide_up(output.channels(), panel_columns); }

  // Writes the filters (channels, columns), where `read(channel, at, point)` is their transform.
  template <class Read>
  void write_filters(Range channels, Range columns, const Read& read) {
    FiniteCheck check(is_finite);
    for_each_block(columns, lanes, [&](Range part) {
      for_each_block(channels, lanes, [&](Range block) {
        Vector filters[lanes * taps];
        for (Index row = 0; row < block.size(); ++row) {
          for (Index at = 0; at < lanes * taps; at += floats_per_line) {
            prefetch(result.data, (part.start + row) * result.strides[0] + block.start * taps + at);
          }
          transform_square<FilterGradients>(
              [&](int point) { return read(block.start + row, part.start - columns.start, point); },
              [&](int tap, Vector value) { check.show(filters[row * taps + tap] = value); });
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
        transform_tiles<Inputs>(input, tiles, mixed, inputs, 0);
        transform_tiles<OutputGradients>(output, tiles, mixed, gradients, 0);
        for (Index panel = 0; panel < panels(); ++panel) {
          multiply_planes(transposed(inputs), gradients, channels, tiles.size(),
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
    const Planes inputs = transform_all_tiles<Inputs>(input, mixed);
    const Planes gradients = transform_all_tiles<OutputGradients>(output, mixed);
    const Index blocks = divide_up(input.channels(), block);
    parallel_for(panels() * blocks, points * block * panel_columns, [&](Range range) {
      const Planes sums(block, panel_columns);
      for (Index item = range.start; item < range.stop; ++item) {
        const Range columns = panel_of(output.channels(), item / blocks);
        const Index first = item % blocks * block;
        const Range channels{first, std::min(first + block, input.channels())};
        multiply_planes(transposed(inputs, first), gradients, channels.size(), input.tiles(),
                        columns, sums, false);
        write_filters(channels, columns, [&](Index channel, Index at, int point) {
          return load(sums.at(channel - first, at) + point * sums.plane_stride);
        });
      }
    });
  }

  bool run() {
    const Index channels = input.channels(), width = output.channels();
    const bool has_many_tiles =
        input.tiles() * (channels + width) > 2 * thread_count() * channels * width;
    has_many_tiles ? run_with_filters_whole() : run_with_tiles_whole();
    return is_finite;
  }
};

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

bool convolve_to_weight(const Input& output, const Input& input, const Windows& windows, bool mixed,
                        const Output& result) {
  const Extent &rows = windows.along[1], &columns = windows.along[2];
  const Index down = tiles_along(rows.output), across = tiles_along(columns.output);
  const Tiled<const float> inputs{channels_last(input), down, across, rows.padding,
                                  columns.padding};
  const Tiled<const float> outputs{channels_last(output), down, across};
  return Correlation{inputs, outputs, mixed, result}.run();
}

}  // namespace typedtensor::winograd
