#include "product.h"

#include <memory>

#include "packing.h"
#include "thin_product.h"
#include "threads.h"
#include "tile.h"

namespace typedtensor {
namespace {

// A block of the right operand is packed to stay in the L2 cache, while strips of the left pass it.
// That cache is smaller on processors with narrower vectors.
constexpr Index block_floats = (lanes >= 16 ? 96 : 64) << 10;
constexpr Index block_depth = lanes >= 16 ? 384 : 256;
constexpr Index strip_rows = 8 * tile_rows;
// Sizes of a task, in multiplications.
constexpr double least_task_work = 1 << 18, ample_task_work = 1 << 25;

// How the tiles read a strip of the left operand.
enum class LeftForm { as_it_lies, by_tiles, by_rows, by_depths };

LeftForm left_form(const Operand& left, bool rounds) {
  const Index depth_stride = left.columns.inner_stride();
  if (rounds || !left.data.is_float32()) {
    const bool has_runs = depth_stride == 1 && left.columns.inner_size() >= lanes;
    return has_runs ? LeftForm::by_rows : LeftForm::by_depths;
  }
  // Packing floats pays when it saves striding through the cache.
  const bool strides_far = depth_stride > 1 && (depth_stride % 128 == 0 || depth_stride > 512);
  return left.rows.inner_stride() == 1 && strides_far ? LeftForm::by_tiles : LeftForm::as_it_lies;
}

struct Workspace {
  Scratch<float> right{block_floats}, left{block_depth * strip_rows};
  Index right_depths[block_depth];
  Index left_depths[4][block_depth];  // in each `LeftForm`

  Workspace() {
    Axis(block_depth, tile_rows).list_offsets({0, block_depth}, depths_in(LeftForm::by_tiles));
    Axis(block_depth, 1).list_offsets({0, block_depth}, depths_in(LeftForm::by_rows));
    Axis(block_depth, strip_rows).list_offsets({0, block_depth}, depths_in(LeftForm::by_depths));
  }

  Index* depths_in(LeftForm form) { return left_depths[static_cast<int>(form)]; }
};

// Taken away while it is in use, since a signal's handler may multiply in the middle of a product.
thread_local std::unique_ptr<Workspace> idle_workspace;

// The part of a matrix that will be packed next, where that is a simple enough shape.
Lookahead lookahead(Pointer<const AnyFloat> data, const Axis& depth_axis, Range depth,
                    const Axis& across, Range range, Index total_depth) {
  if (depth.size() <= 0 || range.size() <= 0) return {};
  const void* start = (data + depth_axis.offset(depth.start) + across.offset(range.start)).address;
  const Index size = size_of(data.format);
  if (across.inner_stride() == 1) {
    return {start, depth.size(), depth_axis.inner_stride() * size, range.size() * size,
            total_depth};
  }
  if (!depth_axis.is_contiguous()) return {};
  return {start, range.size(), across.inner_stride() * size, depth.size() * size, total_depth};
}

// Whether packing rounds the operands to bfloat16, and whether it then pairs them.
struct Rounding {
  bool rounds, pairs;

  explicit Rounding(const Product& product) {
    const bool is_exact = product.left.data.format == Format::bfloat16 &&
                          product.right.data.format == Format::bfloat16;
    pairs = (product.mixed || is_exact) && has_bfloat16_instructions();
    rounds = product.mixed || pairs;
  }
};

// Makes a strip of the left operand readable in a form, and notes where each of its rows starts.
void prepare_strip(LeftForm form, Pointer<const AnyFloat> data, const Depths& depths,
                   const Axis& rows, Range strip, Rounding rounding, float* space,
                   const float** starts) {
  Index offsets[strip_rows];
  rows.list_offsets(strip, offsets);
  const Index count = strip.size();
  switch (form) {
    case LeftForm::as_it_lies:
      for (Index row = 0; row < count; ++row) starts[row] = data.floats() + offsets[row];
      return;
    case LeftForm::by_tiles:
      pack_tiles(data.floats(), depths, offsets, count, space);
      for (Index row = 0; row < count; ++row) {
        starts[row] = space + row / tile_rows * tile_rows * depths.count + row % tile_rows;
      }
      return;
    case LeftForm::by_rows:
      for (Index row = 0; row < count; ++row) {
        float* packed = space + row * block_depth;
        pack_row(data + offsets[row], depths, packed);
        if (rounding.rounds) round_row(packed, depths.count, rounding.pairs);
        starts[row] = packed;
      }
      return;
    case LeftForm::by_depths:
      pack(data, depths, rows, strip, space, strip_rows);
      if (rounding.rounds) round_packed(space, depths.count, count, strip_rows, rounding.pairs);
      for (Index row = 0; row < count; ++row) starts[row] = space + row;
  }
}

// Multiplies a piece whose right operand fits the workspace. `next` will follow it.
void multiply_block(const Product& product, const Piece& block, const Piece& next, bool is_first,
                    Workspace& space) {
  const auto &left = product.left, &right = product.right;
  const auto& result = product.result;
  const bool prepacked = product.packed;
  const auto left_data = left.data + left.batch.offset(block.matrix);
  const auto right_data = right.data + right.batch.offset(block.matrix);
  float* result_data = result.data + result.batch.offset(block.matrix);
  const Index depth = block.depth.size();
  const Depths left_depths{left.columns, space.depths_in(LeftForm::as_it_lies), depth};
  left.columns.list_offsets(block.depth, space.depths_in(LeftForm::as_it_lies));
  right.rows.list_offsets(block.depth, space.right_depths);

  const Rounding rounding(product);
  const LeftForm form = left_form(left, rounding.rounds);
  const bool is_left_transposed = left.rows.inner_stride() == 1 && left.columns.inner_stride() > 1;
  const bool fetches_strips = form != LeftForm::as_it_lies || is_left_transposed;
  // Packing floats pays when they are read often.
  const bool needs_panels =
      rounding.rounds || !right.data.is_float32() || depth == 0 || !right.columns.is_contiguous() ||
      !right.rows.is_regular() || block.columns.size() % lanes != 0 ||
      (block.rows.size() > 2 * tile_rows && right.rows.inner_stride() > tile_columns);
  const bool reads_panels = needs_panels || prepacked;
  const Index panel_stride =
      prepacked ? tile_columns : std::min(tile_columns, round_up(block.columns.size(), lanes));
  const auto panel_at = [&](Index column) {
    return product.packed ? product.packed->at(block.depth.start, column)
                          : space.right + (column - block.columns.start) * depth;
  };
  if (needs_panels && !prepacked) {
    // Contiguous rows are read a few at a time, from end to end.
    const Index together = right.columns.inner_stride() == 1 && !rounding.pairs ? 16 : block_depth;
    for_each_block({0, depth}, together, [&](Range part) {
      for_each_block(block.columns, tile_columns, [&](Range panel) {
        float* packed = panel_at(panel.start) + part.start * panel_stride;
        pack(right_data, {right.rows, space.right_depths + part.start, part.size()}, right.columns,
             panel, packed, panel_stride);
        if (rounding.rounds) {
          round_packed(packed, part.size(), panel.size(), panel_stride, rounding.pairs);
        }
      });
    });
  }

  Tile tile;
  tile.depth = rounding.pairs ? divide_up(depth, 2) : depth;
  tile.depth_offsets = space.depths_in(form);
  tile.right_stride = reads_panels ? panel_stride : right.rows.inner_stride();
  tile.accumulate = product.accumulate || !is_first;
  const Index panels = divide_up(block.columns.size(), tile_columns);
  const Index to_next_left = fetches_strips ? 0 : 2 * tile_rows * left.rows.inner_stride();
  const float* biases =
      product.bias && is_first ? product.bias + block.matrix * right.columns.size() : nullptr;
  for (Index start = block.rows.start; start < block.rows.stop; start += strip_rows) {
    allow_interruption();
    const Range strip{start, std::min(start + strip_rows, block.rows.stop)};
    Index result_rows[strip_rows];
    result.rows.list_offsets(strip, result_rows);
    const Index strip_depth = divide_up(strip.size(), tile_rows) * panels * tile.depth;
    const Index strips_left = divide_up(block.rows.stop - start, strip_rows);
    // The next block of the right operand is fetched late, so as not to crowd out this one.
    if (!prepacked && strips_left == std::min<Index>(2, divide_up(block.rows.size(), strip_rows))) {
      const Index tiles_left = divide_up(block.rows.stop - start, tile_rows) * panels;
      tile.ahead[0] = lookahead(right_data, right.rows, next.depth, right.columns, next.columns,
                                tiles_left * tile.depth);
    }
    if (fetches_strips) {
      const Index top = strips_left > 1 ? strip.stop : block.rows.start;
      tile.ahead[1] =
          lookahead(left_data, left.columns, strips_left > 1 ? block.depth : next.depth, left.rows,
                    {top, std::min(top + strip_rows, block.rows.stop)}, strip_depth);
    }
    const float* left_rows[strip_rows];
    prepare_strip(form, left_data, left_depths, left.rows, strip, rounding, space.left, left_rows);
    for (Index top = 0; top < strip.size(); top += tile_rows) {
      tile.rows = std::min(tile_rows, strip.size() - top);
      for (Index row = 0; row < tile.rows; ++row) tile.left[row] = left_rows[top + row];
      for_each_block(block.columns, tile_columns, [&](Range panel) {
        tile.columns = panel.size();
        tile.to_next_left = panel.start == block.columns.start ? to_next_left : 0;
        tile.right = reads_panels ? panel_at(panel.start)
                                  : right_data.floats() + space.right_depths[0] + panel.start;
        tile.bias = biases ? biases + panel.start : nullptr;
        for (Index row = 0; row < tile.rows; ++row) {
          tile.result[row] = result_data + result_rows[top + row] + panel.start;
        }
        rounding.pairs || product.paired ? multiply_paired_tile(tile) : multiply_tile(tile);
      });
    }
  }
}

void multiply_piece(const Product& product, const Piece& piece) {
  if (piece.rows.size() == 0 || piece.columns.size() == 0) return;
  if (multiply_if_thin(product, piece)) return;
  const Index depth_blocks = std::max<Index>(1, divide_up(piece.depth.size(), block_depth));
  const Index depth = std::max<Index>(1, divide_up(piece.depth.size(), depth_blocks));
  const Index widest = block_floats / depth / tile_columns * tile_columns;
  const Index column_blocks = divide_up(piece.columns.size(), widest);
  auto space = idle_workspace ? std::move(idle_workspace) : std::make_unique<Workspace>();
  const Index blocks = column_blocks * depth_blocks;
  const auto block = [&](Index number) {
    if (number == blocks) return Piece{};
    return Piece{piece.matrix, piece.rows,
                 piece.columns.part(number / depth_blocks, column_blocks, tile_columns),
                 piece.depth.part(number % depth_blocks, depth_blocks)};
  };
  for (Index number = 0; number < blocks; ++number) {
    multiply_block(product, block(number), block(number + 1), number % depth_blocks == 0, *space);
  }
  idle_workspace = std::move(space);
}

Piece whole(const Product& product, Index matrix) {
  return {matrix,
          {0, product.left.rows.size()},
          {0, product.right.columns.size()},
          {0, product.left.columns.size()}};
}

struct Cuts {
  Index rows = 1, columns = 1, depth = 1;
};

// Cuts a piece into `count`, mostly across its longest side, which repeats the least packing.
Cuts cuts_into(Index count, const Piece& piece) {
  Cuts cuts;
  for (Index factor = 2; count > 1; ++factor) {
    for (; count % factor == 0; count /= factor) {
      const Index rows = piece.rows.size() / cuts.rows;
      const Index width = piece.columns.size() / cuts.columns;
      // A cut in depth costs a partial result, so it must be much the longest.
      const bool is_deep = piece.depth.size() / cuts.depth / 3 > std::max(rows, width);
      // Columns that fill several blocks are cut anyway.
      const bool fills_blocks = width >= factor * (block_floats / block_depth);
      const bool is_wide = width >= std::max(rows, factor * tile_columns);
      if (is_deep && !fills_blocks) {
        cuts.depth *= factor;
      } else {
        (fills_blocks || is_wide ? cuts.columns : cuts.rows) *= factor;
      }
    }
  }
  return cuts;
}

// Adds the matrices of `partial`, `count` for each of the result's, to the result.
void add_partial_results(const Matrices<float>& result, const float* partial, Index count) {
  const Index rows = result.rows.size(), columns = result.columns.size();
  const Index all_rows = result.batch.size() * rows;
  parallel_for(all_rows, columns * count, [&](Range range) {
    for (Index row = range.start; row < range.stop; ++row) {
      float* target =
          result.data + result.batch.offset(row / rows) + result.rows.offset(row % rows);
      for_each_vector({0, columns}, [&](Index at, Index width) {
        Vector sum = load(target + at, width);
        for (Index part = 0; part < count; ++part) {
          sum += load(partial + (part * all_rows + row) * columns + at, width);
        }
        store(target + at, sum, width);
      });
    }
  });
}

void check(const Product& product) {
  const auto &left = product.left, &right = product.right;
  const auto& result = product.result;
  require(left.columns.size() == right.rows.size() && left.rows.size() == result.rows.size() &&
              right.columns.size() == result.columns.size() &&
              left.batch.size() == result.batch.size() && right.batch.size() == result.batch.size(),
          "the matrices do not fit together");
  require(result.columns.is_contiguous(), "the result's columns must be contiguous");
  require(!product.mixed || (left.data.is_float32() && right.data.is_float32()),
          "only floats can be rounded");
}

}  // namespace

PackedMatrix::PackedMatrix(Index rows, Index columns)
    : rows_(rows), panels_(Dims{rows, round_up(columns, tile_columns)}.product()) {}

float* PackedMatrix::at(Index row, Index column) const {
  return panels_ + column * rows_ + row * tile_columns;
}

void PackedMatrix::fill(const Operand& matrix) {
  for_each_block({0, rows_}, block_depth, [&](Range rows) {
    Index offsets[block_depth];
    matrix.rows.list_offsets(rows, offsets);
    for_each_block({0, matrix.columns.size()}, tile_columns, [&](Range panel) {
      pack(matrix.data, {matrix.rows, offsets, rows.size()}, matrix.columns, panel,
           at(rows.start, panel.start), tile_columns);
    });
  });
}

void multiply_on_this_thread(const Product& product) {
  check(product);
  for (Index matrix = 0; matrix < product.result.batch.size(); ++matrix) {
    multiply_piece(product, whole(product, matrix));
  }
}

void multiply(const Product& product) {
  check(product);
  const Piece all = whole(product, 0);
  const Index matrices = product.result.batch.size(), threads = thread_count();
  const Index rows = all.rows.size(), columns = all.columns.size();
  if (matrices == 0 || rows == 0 || columns == 0) return;
  const double work = static_cast<double>(matrices) * round_up(rows, tile_rows) *
                      round_up(columns, lanes) * (all.depth.size() + 8);
  const Index rounds = std::clamp<double>(work / ample_task_work / threads, 1, 4);
  const Index wanted = std::min<double>(threads * rounds, work / least_task_work);
  if (threads == 1 || wanted <= 1) return multiply_on_this_thread(product);
  if (matrices >= 4 * wanted || matrices % wanted == 0) {
    return parallel_tasks(wanted, [&](Index task) {
      const Range share = Range{0, matrices}.part(task, wanted);
      for (Index matrix = share.start; matrix < share.stop; ++matrix) {
        multiply_piece(product, whole(product, matrix));
      }
    });
  }

  const Cuts cuts = cuts_into(divide_up(wanted, matrices), all);
  const Index result_size = matrices * rows * columns;
  const Scratch<float> partial((cuts.depth - 1) * result_size);
  const Index per_matrix = cuts.rows * cuts.columns, per_depth = matrices * per_matrix;
  parallel_tasks(cuts.depth * per_depth, [&](Index task) {
    const Index layer = task / per_depth, cell = task % per_matrix;
    const Piece piece{task % per_depth / per_matrix,
                      all.rows.part(cell / cuts.columns, cuts.rows, tile_rows),
                      all.columns.part(cell % cuts.columns, cuts.columns, lanes),
                      all.depth.part(layer, cuts.depth)};
    if (layer == 0) return multiply_piece(product, piece);
    Product own = product;
    own.result = {partial + (layer - 1) * result_size, Axis(rows, columns), Axis(columns, 1),
                  Axis(matrices, rows * columns)};
    own.bias = nullptr;
    own.accumulate = false;
    multiply_piece(own, piece);
  });
  if (cuts.depth > 1) add_partial_results(product.result, partial, cuts.depth - 1);
}

}  // namespace typedtensor
