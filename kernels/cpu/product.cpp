#include "product.h"

#include <memory>

#include "copying.h"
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

// The part of one matrix's product that a task computes.
struct Piece {
  Index matrix;
  Range rows, columns, depth;
};

struct Workspace {
  Scratch<float> right{block_floats}, left{block_depth * strip_rows};
  Index left_depths[block_depth], right_depths[block_depth], strip_depths[block_depth],
      tile_depths[block_depth];

  Workspace() {
    Axis(block_depth, strip_rows).list_offsets({0, block_depth}, strip_depths);
    Axis(block_depth, tile_rows).list_offsets({0, block_depth}, tile_depths);
  }
};

// Taken away while it is in use, since a signal's handler may multiply in the middle of a product.
thread_local std::unique_ptr<Workspace> idle_workspace;

// packed[k * stride + i] = data[depth_offsets[k] + across.offset(range.start + i)], with each row
// filled up with zeros to a whole number of vectors.
void pack(const float* data, const Axis& depth_axis, const Index* depth_offsets, Index depth,
          const Axis& across, Range range, float* packed, Index stride) {
  const Index width = range.size();
  if (width % lanes) {
    for (Index k = 0; k < depth; ++k) store(packed + k * stride + width / lanes * lanes, Vector{});
  }
  const Index step = across.inner_stride();
  for (Index done = 0, length; done < width; done += length) {
    const Index position = range.start + done;
    length = std::min(width - done, across.inner_size() - position % across.inner_size());
    const float* source = data + across.offset(position);
    float* target = packed + done;
    if (step == 1 && length == tile_columns) {
      for (Index k = 0; k < depth; ++k) {
        const float* from = source + depth_offsets[k];
        for (Index at = 0; at < tile_columns; at += lanes) {
          store(target + k * stride + at, load(from + at));
        }
      }
    } else if (step == 1) {
      for (Index k = 0; k < depth; ++k) {
        const float* from = source + depth_offsets[k];
        float* to = target + k * stride;
        for_each_vector({0, length}, [&](Index at, Index count) {
          store(to + at, load(from + at, count), count);
        });
      }
    } else if (depth_axis.inner_stride() == 1 && depth_axis.inner_size() >= lanes / 4) {
      for (Index k = 0, run; k < depth; k += run) {
        run = depth_axis.is_regular() ? depth : 1;
        while (k + run < depth && depth_offsets[k + run] == depth_offsets[k] + run) ++run;
        transpose_matrix(source + depth_offsets[k], step, length, run, target + k * stride, stride);
      }
    } else {
      for (Index k = 0; k < depth; ++k) {
        const float* from = source + depth_offsets[k];
        for (Index at = 0; at < length; ++at) target[k * stride + at] = from[at * step];
      }
    }
  }
}

// Packs rows of a transposed matrix tile by tile, so that each tile's part fits the L1 cache:
// packed[(row / tile_rows * depth + k) * tile_rows + row % tile_rows].
void pack_tiles(const float* data, const Index* depth_offsets, Index depth,
                const Index* row_offsets, Index rows, float* packed) {
  for_each_block({0, depth}, 8, [&](Range depths) {
    for (Index top = 0; top < rows; top += tile_rows) {
      const Index* offsets = row_offsets + top;
      const Index count = std::min(tile_rows, rows - top);
      bool is_run = count == tile_rows;
      for (Index row = 1; row < count; ++row) is_run &= offsets[row] == offsets[0] + row;
      for (Index k = depths.start; k < depths.stop; ++k) {
        const float* from = data + depth_offsets[k];
        float* to = packed + top * depth + k * tile_rows;
        if (is_run) {
          std::memcpy(to, from + offsets[0], tile_rows * sizeof(float));
        } else {
          for (Index row = 0; row < count; ++row) to[row] = from[offsets[row]];
        }
      }
    }
  });
}

// Rounds packed rows to bfloat16 in place. If `paired`, each two rows then become one.
void round_packed(float* packed, Index depth, Index width, Index stride, bool paired) {
  const auto rounded = [&](Index k, Index at) {
    return k < depth ? round_to_bfloat16(load(packed + k * stride + at)) : Vector{};
  };
  for (Index k = 0; k < depth; k += paired ? 2 : 1) {
    for (Index at = 0; at < width; at += lanes) {
      if (paired) {
        const Bits pair = Bits(rounded(k, at)) >> 16 | Bits(rounded(k + 1, at));
        store(packed + k / 2 * stride + at, Vector(pair));
      } else {
        store(packed + k * stride + at, rounded(k, at));
      }
    }
  }
}

// The part of a matrix that `pack` will read next, where that is a simple enough shape.
Lookahead lookahead(const float* data, const Axis& depth_axis, Range depth, const Axis& across,
                    Range range, Index total_depth) {
  if (depth.size() <= 0 || range.size() <= 0) return {};
  const float* start = data + depth_axis.offset(depth.start) + across.offset(range.start);
  if (across.inner_stride() == 1) {
    return {start, depth.size(), depth_axis.inner_stride(), range.size(), total_depth};
  }
  if (!depth_axis.is_contiguous()) return {};
  return {start, range.size(), across.inner_stride(), depth.size(), total_depth};
}

// Multiplies a piece whose right operand fits the workspace. `next` will follow it.
void multiply_block(const Product& product, const Piece& block, const Piece& next, bool is_first,
                    Workspace& space) {
  const auto &left = product.left, &right = product.right;
  const auto& result = product.result;
  const bool mixed = product.mixed, prepacked = product.packed;
  const float* left_data = left.data + left.batch.offset(block.matrix);
  const float* right_data = right.data + right.batch.offset(block.matrix);
  float* result_data = result.data + result.batch.offset(block.matrix);
  const Index depth = block.depth.size();
  left.columns.list_offsets(block.depth, space.left_depths);
  right.rows.list_offsets(block.depth, space.right_depths);

  const bool paired = mixed && has_bfloat16_instructions();
  // Packing pays when it is read often, or saves striding through the cache.
  const bool is_left_transposed = left.rows.inner_stride() == 1 && left.columns.inner_stride() > 1;
  const bool packs_left = mixed || (is_left_transposed && (left.columns.inner_stride() % 128 == 0 ||
                                                           left.columns.inner_stride() > 512));
  const bool needs_panels =
      mixed || depth == 0 || !right.columns.is_contiguous() || !right.rows.is_regular() ||
      block.columns.size() % lanes != 0 ||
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
    const Index together = right.columns.inner_stride() == 1 && !mixed ? 16 : block_depth;
    for_each_block({0, depth}, together, [&](Range part) {
      for_each_block(block.columns, tile_columns, [&](Range panel) {
        float* packed = panel_at(panel.start) + part.start * panel_stride;
        pack(right_data, right.rows, space.right_depths + part.start, part.size(), right.columns,
             panel, packed, panel_stride);
        if (mixed) round_packed(packed, depth, panel.size(), panel_stride, paired);
      });
    });
  }

  Tile tile;
  tile.depth = paired ? divide_up(depth, 2) : depth;
  tile.depth_offsets = mixed        ? space.strip_depths
                       : packs_left ? space.tile_depths
                                    : space.left_depths;
  tile.right_stride = reads_panels ? panel_stride : right.rows.inner_stride();
  tile.accumulate = product.accumulate || !is_first;
  const Index panels = divide_up(block.columns.size(), tile_columns);
  const Index to_next_left =
      packs_left || is_left_transposed ? 0 : 2 * tile_rows * left.rows.inner_stride();
  const float* biases =
      product.bias && is_first ? product.bias + block.matrix * right.columns.size() : nullptr;
  for (Index start = block.rows.start; start < block.rows.stop; start += strip_rows) {
    allow_interruption();
    const Range strip{start, std::min(start + strip_rows, block.rows.stop)};
    Index left_rows[strip_rows], result_rows[strip_rows];
    result.rows.list_offsets(strip, result_rows);
    const Index strip_depth = divide_up(strip.size(), tile_rows) * panels * tile.depth;
    const Index strips_left = divide_up(block.rows.stop - start, strip_rows);
    // The next block of the right operand is fetched late, so as not to crowd out this one.
    if (!prepacked && strips_left == std::min<Index>(2, divide_up(block.rows.size(), strip_rows))) {
      const Index tiles_left = divide_up(block.rows.stop - start, tile_rows) * panels;
      tile.ahead[0] = lookahead(right_data, right.rows, next.depth, right.columns, next.columns,
                                tiles_left * tile.depth);
    }
    if (packs_left || is_left_transposed) {
      const Index top = strips_left > 1 ? strip.stop : block.rows.start;
      tile.ahead[1] =
          lookahead(left_data, left.columns, strips_left > 1 ? block.depth : next.depth, left.rows,
                    {top, std::min(top + strip_rows, block.rows.stop)}, strip_depth);
    }
    left.rows.list_offsets(strip, left_rows);
    if (mixed) {
      pack(left_data, left.columns, space.left_depths, depth, left.rows, strip, space.left,
           strip_rows);
      round_packed(space.left, depth, strip.size(), strip_rows, paired);
    } else if (packs_left) {
      pack_tiles(left_data, space.left_depths, depth, left_rows, strip.size(), space.left);
    }
    for (Index top = 0; top < strip.size(); top += tile_rows) {
      tile.rows = std::min(tile_rows, strip.size() - top);
      for (Index row = 0; row < tile.rows; ++row) {
        tile.left[row] = packs_left ? space.left + top * (mixed ? 1 : depth) + row
                                    : left_data + left_rows[top + row];
      }
      for_each_block(block.columns, tile_columns, [&](Range panel) {
        tile.columns = panel.size();
        tile.to_next_left = panel.start == block.columns.start ? to_next_left : 0;
        tile.right =
            reads_panels ? panel_at(panel.start) : right_data + space.right_depths[0] + panel.start;
        tile.bias = biases ? biases + panel.start : nullptr;
        for (Index row = 0; row < tile.rows; ++row) {
          tile.result[row] = result_data + result_rows[top + row] + panel.start;
        }
        paired ? multiply_paired_tile(tile) : multiply_tile(tile);
      });
    }
  }
}

// With so few rows, as when generating text, the right operand is read once and not worth packing.
bool is_few_dot_products(const Product& product) {
  return product.left.rows.size() <= 3 && product.left.columns.is_contiguous() &&
         product.right.rows.is_contiguous() && product.right.rows.size() >= lanes;
}

void multiply_by_dots(const Product& product, const Piece& piece) {
  constexpr Index together = 8;
  const auto &left = product.left, &right = product.right;
  const float* left_data = left.data + left.batch.offset(piece.matrix);
  const float* right_data = right.data + right.batch.offset(piece.matrix);
  float* result_data = product.result.data + product.result.batch.offset(piece.matrix);
  const auto read = [mixed = product.mixed](const float* source, Index count) {
    return mixed ? round_to_bfloat16(load(source, count)) : load(source, count);
  };
  for_each_block(piece.columns, together, [&](Range columns) {
    if ((columns.start - piece.columns.start) % 1024 == 0) allow_interruption();
    Index offsets[together];
    right.columns.list_offsets(columns, offsets);
    std::fill(offsets + columns.size(), offsets + together, offsets[0]);
    for (Index row = piece.rows.start; row < piece.rows.stop; ++row) {
      const float* factors = left_data + left.rows.offset(row);
      Vector sums[together] = {};
      for_each_vector(piece.depth, [&](Index at, Index count) {
        const Vector factor = read(factors + at, count);
#pragma GCC unroll 8
        for (Index each = 0; each < together; ++each) {
          sums[each] += factor * read(right_data + offsets[each] + at, count);
        }
      });
      float* result = result_data + product.result.rows.offset(row);
      for (Index column = columns.start; column < columns.stop; ++column) {
        float sum = sum_of_lanes(sums[column - columns.start]);
        if (product.bias) sum += product.bias[piece.matrix * right.columns.size() + column];
        result[column] = product.accumulate ? result[column] + sum : sum;
      }
    }
  });
}

void multiply_piece(const Product& product, const Piece& piece) {
  if (piece.rows.size() == 0 || piece.columns.size() == 0) return;
  if (is_few_dot_products(product)) return multiply_by_dots(product, piece);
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
  const auto& [left, right, result, mixed, bias, accumulate, prepacked] = product;
  require(left.columns.size() == right.rows.size() && left.rows.size() == result.rows.size() &&
              right.columns.size() == result.columns.size() &&
              left.batch.size() == result.batch.size() && right.batch.size() == result.batch.size(),
          "the matrices do not fit together");
  require(result.columns.is_contiguous(), "the result's columns must be contiguous");
}

}  // namespace

PackedMatrix::PackedMatrix(Index rows, Index columns)
    : rows_(rows), panels_(Dims{rows, round_up(columns, tile_columns)}.product()) {}

float* PackedMatrix::at(Index row, Index column) const {
  return panels_ + column * rows_ + row * tile_columns;
}

void PackedMatrix::fill(const Matrices<const float>& matrix) {
  for_each_block({0, rows_}, block_depth, [&](Range rows) {
    Index offsets[block_depth];
    matrix.rows.list_offsets(rows, offsets);
    for_each_block({0, matrix.columns.size()}, tile_columns, [&](Range panel) {
      pack(matrix.data, matrix.rows, offsets, rows.size(), matrix.columns, panel,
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
    const Matrices<float> own{partial + (layer - 1) * result_size, Axis(rows, columns),
                              Axis(columns, 1), Axis(matrices, rows * columns)};
    multiply_piece({product.left, product.right, own, product.mixed}, piece);
  });
  if (cuts.depth > 1) add_partial_results(product.result, partial, cuts.depth - 1);
}

}  // namespace typedtensor
