#include "thin_product.h"

#include "threads.h"

namespace typedtensor {
namespace {

// One core draws more from memory through several long streams than through one, or through many
// short ones. So the lines of the right operand are cut into shares, which are read side by side.
constexpr Index streams = 8;
constexpr Index rows_together = 3;  // as many as the registers allow
constexpr Index bytes_ahead = 512;
constexpr Index turns_between_interruptions = 128;

// One line from each share of some positions along an axis.
template <class T>
struct Lines {
  const T* starts[streams];
  Index first, gap, count;

  Index position(Index stream) const { return first + stream * gap; }
};

// Calls `visit(lines)` until each position has had its turn. Past `count`, the first line repeats.
template <class T, class Visit>
void for_each_turn(const T* data, const Axis& axis, Range positions, const Visit& visit) {
  const Index turns = divide_up(positions.size(), streams);
  const bool is_regular = axis.is_regular();
  const Index stride = axis.inner_stride();
  for (Index turn = 0; turn < turns; ++turn) {
    if (turn % turns_between_interruptions == 0) allow_interruption();
    Lines<T> lines{{}, positions.start + turn, turns, 0};
    for (Index stream = 0; stream < streams; ++stream) {
      const bool exists = lines.position(stream) < positions.stop;
      const Index position = exists ? lines.position(stream) : lines.first;
      lines.starts[stream] = data + (is_regular ? position * stride : axis.offset(position));
      lines.count += exists;
    }
    visit(lines);
  }
}

// Calls `visit(at, count)` for each vector of `Count` lines, and fetches ahead of that.
template <Index Count, class T, class Visit>
[[gnu::flatten]] void walk(const T* const* starts, Index length, const Visit& visit) {
  constexpr Index per_cache_line = cache_line / sizeof(T);
  Index at = 0;
  for (; at + per_cache_line <= length; at += per_cache_line) {
#pragma GCC unroll 8
    for (Index each = 0; each < Count; ++each) prefetch(starts[each], at + bytes_ahead / sizeof(T));
#pragma GCC unroll 1
    for (Index part = 0; part < per_cache_line; part += lanes) visit(at + part, lanes);
  }
#pragma GCC unroll 1
  for (; at < length; at += lanes) visit(at, length - at);
}

// The rows of a piece's left operand as floats, rounded if the product is mixed.
class Factors {
 public:
  Factors(const Product& product, const Piece& piece)
      : depth_(piece.depth.size()), values_(piece.rows.size() * depth_) {
    const auto& left = product.left;
    const auto start = left.data + left.batch.offset(piece.matrix) + piece.depth.start;
    for (Index row = 0; row < piece.rows.size(); ++row) {
      widen(start + left.rows.offset(piece.rows.start + row), depth_, values_ + row * depth_);
    }
    if (!product.mixed) return;
    for_each_vector({0, piece.rows.size() * depth_}, [&](Index at, Index count) {
      store(values_ + at, round_to_bfloat16(load(values_ + at, count)), count);
    });
  }

  const float* of_row(Index row) const { return values_ + row * depth_; }

 private:
  Index depth_;
  Scratch<float> values_;
};

float* result_row(const Product& product, const Piece& piece, Index row) {
  const auto& result = product.result;
  return result.data + result.batch.offset(piece.matrix) +
         result.rows.offset(piece.rows.start + row);
}

// Sets a piece of the result to what its products are to be added to.
void start_sums(const Product& product, const Piece& piece) {
  const float* bias =
      product.bias ? product.bias + piece.matrix * product.result.columns.size() : nullptr;
  for (Index row = 0; row < piece.rows.size(); ++row) {
    float* result = result_row(product, piece, row);
    for_each_vector(piece.columns, [&](Index at, Index count) {
      const Vector old = product.accumulate ? load(result + at, count) : Vector{};
      store(result + at, bias ? old + load(bias + at, count) : old, count);
    });
  }
}

// dots[row * streams + line], for `Rows` rows of factors and `Count` lines.
template <Index Rows, Index Count, bool Rounds, class T>
[[gnu::noinline]] void compute_dots(const float* const* factors, const T* const* lines, Index depth,
                                    float* dots) {
  Vector sums[Rows][Count] = {};
  walk<Count>(lines, depth, [&](Index at, Index count) {
    Vector own[Rows];
#pragma GCC unroll 3
    for (Index row = 0; row < Rows; ++row) own[row] = load(factors[row] + at, count);
#pragma GCC unroll 8
    for (Index line = 0; line < Count; ++line) {
      Vector values = load(lines[line] + at, count);
      if (Rounds) values = round_to_bfloat16(values);
#pragma GCC unroll 3
      for (Index row = 0; row < Rows; ++row) sums[row][line] += own[row] * values;
    }
  });
#pragma GCC unroll 12
  for (Index each = 0; each < Rows * Count; ++each) {
    dots[each / Count * streams + each % Count] = sum_of_lanes(sums[each / Count][each % Count]);
  }
}

// For a right operand whose columns each lie in a line: one dot product for each result.
template <bool Rounds, class T>
void add_dots(const Product& product, const Piece& piece, const Factors& left, const T* right) {
  const Index rows = piece.rows.size(), depth = piece.depth.size();
  const float* factors[most_thin_rows + rows_together];
  float* results[most_thin_rows];
  for (Index row = 0; row < rows + rows_together; ++row) factors[row] = left.of_row(row % rows);
  for (Index row = 0; row < rows; ++row) results[row] = result_row(product, piece, row);
  const auto add = [&](const Lines<T>& columns) {
    float dots[(most_thin_rows + rows_together) * streams];
    for (Index row = 0; row < rows; row += rows_together) {
      float* own = dots + row * streams;
      if (row + 1 == rows) {
        compute_dots<1, streams, Rounds>(factors + row, columns.starts, depth, own);
        continue;
      }
      for (const Index half : {Index{0}, streams / 2}) {
        compute_dots<rows_together, streams / 2, Rounds>(factors + row, columns.starts + half,
                                                         depth, own + half);
      }
    }
    for (Index row = 0; row < rows; ++row) {
      for (Index each = 0; each < columns.count; ++each) {
        results[row][columns.position(each)] += dots[row * streams + each];
      }
    }
  };
  for_each_turn(right + piece.depth.start, product.right.columns, piece.columns, add);
}

// For a right operand whose rows each lie in a line: a multiple of each is added to the result.
template <class T>
void add_multiples(const Product& product, const Piece& piece, const Factors& left,
                   const T* right) {
  const Index width = piece.columns.size();
  const auto add = [&](const Lines<T>& depths) {
    for (Index row = 0; row < piece.rows.size(); ++row) {
      float* result = result_row(product, piece, row) + piece.columns.start;
      Vector factors[streams] = {};
      for (Index each = 0; each < depths.count; ++each) {
        factors[each] = broadcast(left.of_row(row)[depths.position(each) - piece.depth.start]);
      }
      const auto add_terms = [&](Index terms, Index at, Index count) {
        Vector sum{};
#pragma GCC unroll 8
        for (Index each = 0; each < terms; ++each) {
          sum += factors[each] * load(depths.starts[each] + at, count);
        }
        store(result + at, load(result + at, count) + sum, count);
      };
      if (depths.count == streams) {
        walk<streams>(depths.starts, width,
                      [&](Index at, Index count) { add_terms(streams, at, count); });
      } else {
        for (Index at = 0; at < width; at += lanes) add_terms(depths.count, at, width - at);
      }
    }
  };
  for_each_turn(right + piece.columns.start, product.right.rows, piece.depth, add);
}

// Each dot product ends in a sum across lanes, so more rows need more depth to beat packing.
bool suits_dots(const Product& product) {
  const Index rows = product.left.rows.size(), depth = product.right.rows.size();
  if (!product.right.rows.is_contiguous() || depth < lanes) return false;
  return rows <= rows_together || (!product.packed && !product.mixed && depth >= 2 * rows * lanes);
}

// The tiles can read floats as they lie too, and are quicker unless those come from memory.
bool suits_multiples(const Product& product) {
  constexpr Index most_rows = 4, least_floats = 1 << 17;
  const auto& right = product.right;
  if (product.left.rows.size() > most_rows || product.mixed || product.packed) return false;
  const Index width = right.columns.size();
  const bool is_large = width >= 16 * lanes && right.rows.size() >= least_floats / width;
  return right.columns.is_contiguous() && (is_large || !right.data.is_float32());
}

}  // namespace

bool multiply_if_thin(const Product& product, const Piece& piece) {
  const auto &left = product.left, &right = product.right;
  if (left.rows.size() > most_thin_rows || !left.columns.is_contiguous() || product.paired) {
    return false;
  }
  const bool by_dots = suits_dots(product);
  if (!by_dots && !suits_multiples(product)) return false;

  const Factors factors(product, piece);
  const auto data = right.data + right.batch.offset(piece.matrix);
  start_sums(product, piece);
  if (!by_dots) {
    data.typed([&](auto* elements) { add_multiples(product, piece, factors, elements); });
  } else if (product.mixed) {
    add_dots<true>(product, piece, factors, data.floats());
  } else {
    data.typed([&](auto* elements) { add_dots<false>(product, piece, factors, elements); });
  }
  return true;
}

}  // namespace typedtensor
