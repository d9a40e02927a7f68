// A recurrent layer's pass through time, forwards or backwards.
#pragma once

#include <array>
#include <vector>

#include "product.h"
#include "threads.h"
#include "tile.h"

namespace typedtensor {

// The rows of the batch and the units that a thread works on. `part` numbers the range of units.
struct Patch {
  Range rows, units;
  Index part;
};

// The steps of sequences whose rows are stored one step after another, and how threads share them.
// A step with fewer rows than the batch is taken by the batch's first rows.
class Sweep {
 public:
  Sweep(const Labels& sizes, bool reverse, const Input& state, Index total_rows)
      : batch_(state.shape[0]), width_(state.shape[1]) {
    require(sizes.rank() == 1, "the sizes of the steps must be a vector");
    Index start = 0;
    for (Index step = 0; step < sizes.shape[0]; ++step) {
      const Index size = sizes.data[step * sizes.strides[0]];
      require(0 <= size && size <= batch_, "a step is larger than the batch");
      steps_.push_back({start, start + size});
      start += size;
    }
    require(start == total_rows, "the steps do not add up to the rows");
    if (reverse) std::reverse(steps_.begin(), steps_.end());

    // Threads that divide the batch never wait for each other, but each reads all the weights.
    const Index threads = thread_count();
    const bool divides_units = width_ >= wide && (width_ >= 2 * wide || batch_ < threads * deep);
    parts_ = divides_units ? std::min(threads, width_ / tile_columns) : 1;
    bands_ = std::clamp<Index>(batch_ / tile_rows, 1, threads / parts_);
    bands_ = std::min(bands_, std::max<Index>(1, tasks_for(total_rows, width_ * width_)));
  }

  Index parts() const { return parts_; }
  Range units(Index part) const { return Range{0, width_}.part(part, parts_, tile_columns); }

  // Calls `phase(step, patch)` for each phase of each step. A phase may read what the earlier ones
  // wrote for any unit of its own rows.
  template <class... Phase>
  void run(const Phase&... phases) const {
    const auto take = [&](const auto& phase, Range step, Index task) {
      const Range band = Range{0, batch_}.part(task / parts_, bands_);
      const Range rows{band.start, std::min(band.stop, step.size())};
      if (rows.size() > 0) phase(step, Patch{rows, units(task % parts_), task % parts_});
    };
    if (parts_ == 1) {
      return parallel_tasks(bands_, [&](Index task) {
        for (const Range step : steps_) {
          allow_interruption();
          (take(phases, step, task), ...);
        }
      });
    }
    for (const Range step : steps_) {
      allow_interruption();
      (parallel_tasks(bands_ * parts_, [&](Index task) { take(phases, step, task); }), ...);
    }
  }

 private:
  // Units whose weights fill a core's cache, and rows enough to make up for reading them.
  static constexpr Index wide = 160, deep = 4 * tile_rows;

  Index batch_, width_, parts_, bands_;
  std::vector<Range> steps_;
};

// A matrix that multiplies at every step, and so is packed once. Its columns are some gates, each
// with one for every unit.
class StepFactor {
 public:
  StepFactor(const Sweep& sweep, const Input& matrix, Index gates, bool mixed)
      : matrix_(matrix), gates_(gates), width_(matrix.shape[1] / gates), mixed_(mixed) {
    if (mixed) return;
    for (Index piece = 0; piece < sweep.parts() * gates; ++piece) {
      packed_.emplace_back(matrix.shape[0], sweep.units(piece / gates).size());
    }
    parallel_for(packed_.size(), matrix.size() / packed_.size(), [&](Range pieces) {
      for (Index piece = pieces.start; piece < pieces.stop; ++piece) {
        const Range rows{0, matrix.shape[0]};
        packed_[piece].fill(corner(matrix, rows, piece % gates, sweep.units(piece / gates)));
      }
    });
  }

  // A patch of `result = left @ matrix + bias`, or with `accumulate` of `result += ...`.
  void multiply(const Input& left, const Output& result, Patch patch, const float* bias,
                bool accumulate) const {
    const Range depth{0, matrix_.shape[0]};
    for (Index gate = 0; gate < gates_; ++gate) {
      Product product{corner(left, patch.rows, 0, depth), corner(matrix_, depth, gate, patch.units),
                      corner(result, patch.rows, gate, patch.units), mixed_};
      product.bias = bias ? bias + gate * width_ + patch.units.start : nullptr;
      product.accumulate = accumulate;
      product.packed = mixed_ ? nullptr : &packed_[patch.part * gates_ + gate];
      const bool suits_panels = !mixed_ && patch.rows.size() > 3;
      suits_panels ? multiply_by_panels(product) : multiply_on_this_thread(product);
    }
  }

 private:
  static constexpr Index panel_depth = 4096 / tile_columns;  // half of an L1 cache
  // The offsets of the columns of a row-major matrix.
  static constexpr std::array<Index, panel_depth> depths = [] {
    std::array<Index, panel_depth> offsets{};
    for (Index k = 0; k < panel_depth; ++k) offsets[k] = k;
    return offsets;
  }();

  // A step has few rows for its weights, which seldom fit a near cache. So all the rows pass each
  // panel while it is near, and meanwhile the next is fetched.
  static void multiply_by_panels(const Product& product) {
    const Index rows = product.left.rows.size(), tiles = divide_up(rows, tile_rows);
    const Index left_step = product.left.rows.inner_stride();
    const Index result_step = product.result.rows.inner_stride();
    Tile tile;
    tile.depth_offsets = depths.data();
    tile.right_stride = tile_columns;
    for_each_block({0, product.right.columns.size()}, tile_columns, [&](Range panel) {
      for_each_block({0, product.left.columns.size()}, panel_depth, [&](Range depth) {
        const Index size = depth.size() * tile_columns;
        tile.columns = panel.size();
        tile.depth = depth.size();
        tile.right = product.packed->at(depth.start, panel.start);
        tile.bias = product.bias && depth.start == 0 ? product.bias + panel.start : nullptr;
        tile.accumulate = product.accumulate || depth.start > 0;
        tile.ahead[0] =
            Lookahead(tile.right + size, 1, 0, size * sizeof(float), tiles * depth.size());
        for (Index number = 0, top = 0; number < tiles; ++number, top += tile.rows) {
          tile.rows = divide_up(rows - top, tiles - number);
          for (Index row = 0; row < tile.rows; ++row) {
            tile.left[row] = product.left.data.floats() + (top + row) * left_step + depth.start;
            tile.result[row] = product.result.data + (top + row) * result_step + panel.start;
          }
          multiply_tile(tile);
        }
      });
    });
  }

  template <class T>
  Matrices<T> corner(const Array<T>& array, Range rows, Index gate, Range units) const {
    const Index column = gate * width_ + units.start;
    return {array.data + rows.start * array.strides[0] + column * array.strides[1],
            Axis(rows.size(), array.strides[0]), Axis(units.size(), array.strides[1])};
  }

  const Input matrix_;
  const Index gates_, width_;
  const bool mixed_;
  std::vector<PackedMatrix> packed_;
};

}  // namespace typedtensor
