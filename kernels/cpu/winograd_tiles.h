// Images are cut into tiles of 4x4 outputs. Transformed, a convolution is 36 matrix products, one
// for each point of a 6x6 square: (tiles, channels) @ (channels, filters).
//
// The transformed operands are 2.25 and 4 times the size of the originals. So only the smaller is
// made whole, and the larger is made block by block and used while it is still in the cache.
#pragma once

#include "array.h"
#include "threads.h"
#include "tile.h"
#include "winograd_accuracy.h"

namespace typedtensor::winograd {

// How many of the result's channels are worked on together. Each panel reads the inputs again.
constexpr Index panel_columns = std::max<Index>(tile_columns, 32);

// A matrix for each point, and those that measure accuracy. Strides are kept off powers of two,
// which would crowd a few cache sets.
class Planes {
 public:
  Planes(Index rows, Index columns)
      : row_stride(round_up(columns, lanes) + (columns % 128 == 0 ? 16 : 0)),
        plane_stride(round_up(rows * row_stride, 32) + 16),
        storage_(most_planes * plane_stride) {}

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

inline Factor plain(const Planes& planes, Index row = 0, Index column = 0) {
  return {planes.at(row, column), planes.plane_stride, planes.row_stride, 1};
}

inline Factor transposed(const Planes& planes, Index column = 0) {
  return {planes.at(0, column), planes.plane_stride, 1, planes.row_stride};
}

// For each of `count` planes, result[:rows, :columns] = left[:rows, :depth] @ right[:depth,
// columns].
inline void multiply_planes(Index count, const Factor& left, const Planes& right, Index rows,
                            Index depth, Range columns, const Planes& result, bool accumulate) {
  allow_interruption();
  const Scratch<Index> depth_offsets(depth);
  for (Index k = 0; k < depth; ++k) depth_offsets[k] = k * left.depth_stride;
  Tile tile;
  tile.depth = depth;
  tile.depth_offsets = depth_offsets;
  tile.right_stride = right.row_stride;
  tile.accumulate = accumulate;
  const Index width = round_up(columns.size(), lanes), groups = divide_up(rows, tile_rows);
  const Index total_depth = groups * divide_up(width, tile_columns) * depth;
  for (Index point = 0; point < count; ++point) {
    const float* factors = right.at(0, columns.start) + point * right.plane_stride;
    if (point + 1 < count) {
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

inline Range panel_of(Index channels, Index panel) {
  return {panel * panel_columns, std::min(channels, (panel + 1) * panel_columns)};
}

inline Index tiles_along(Index size) { return divide_up(size, tile_side); }

// The tiles that cover the outputs of each image.
struct Grid {
  Index height, width;
  Index down = tiles_along(height), across = tiles_along(width);

  Index first_y(Index tile) const { return tile / across % down * tile_side; }
  Index first_x(Index tile) const { return tile % across * tile_side; }
  UsedPart used_part(Index tile) const {
    return {std::min(tile_side, height - first_y(tile)),
            std::min(tile_side, width - first_x(tile))};
  }
};

// Channels-last images under a grid of tiles. The first tile begins at (-top, -left).
template <class T>
struct Tiled {
  Array<T> images;
  Grid grid;
  Index top = 0, left = 0;

  Index tiles() const { return images.shape[0] * grid.down * grid.across; }
  Index channels() const { return images.shape[1]; }

  Index to_later_tile() const { return 2 * tile_side * images.strides[4]; }

  // Finds the pixels of a tile's square, putting `outside` for those beyond the image.
  void locate(Index tile, Index side, T* outside, T** pixels) const {
    const Index first_y = grid.first_y(tile) - top, first_x = grid.first_x(tile) - left;
    T* image = images.data + tile / (grid.across * grid.down) * images.strides[0];
    for (Index y = first_y; y < first_y + side; ++y) {
      for (Index x = first_x; x < first_x + side; ++x) {
        const bool inside = 0 <= y && y < images.shape[3] && 0 <= x && x < images.shape[4];
        *pixels++ = inside ? image + y * images.strides[3] + x * images.strides[4] : outside;
      }
    }
  }
};

// Transforms and measures some tiles, into the rows of `planes` from `first_row` on.
template <class Transform, class Measure>
void transform_tiles(const Tiled<const float>& source, Range tiles, bool mixed,
                     const Planes& planes, Index first_row) {
  const Index channels = source.channels(), stride = planes.plane_stride;
  const Scratch<float> zeros(channels);
  std::fill_n(&zeros[0], channels, 0.0f);
  for (Index tile = tiles.start; tile < tiles.stop; ++tile) {
    const float* pixels[points];
    source.locate(tile, Transform::from, zeros, pixels);
    const UsedPart used = source.grid.used_part(tile);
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
      const auto convert = [&](const auto& from) {
        transform_square<Transform>(from, write);
        Measure::apply(from, used, write);
      };
      at + lanes <= channels && !mixed ? convert(read) : convert(read_any);
    }
  }
}

template <class Transform, class Measure>
Planes transform_all_tiles(const Tiled<const float>& source, bool mixed) {
  Planes planes(source.tiles(), source.channels());
  parallel_for(source.tiles(), 2 * points * source.channels(), [&](Range tiles) {
    transform_tiles<Transform, Measure>(source, tiles, mixed, planes, tiles.start);
  });
  return planes;
}

}  // namespace typedtensor::winograd
