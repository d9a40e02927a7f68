// Reducing the value of a formula, a block at a time, so that nothing of its size is stored.
// Floats are combined in short runs, and the runs in double, so error does not grow with length.
#include "folds.h"
#include "formula.h"
#include "general.h"
#include "simd.h"
#include "threads.h"

namespace typedtensor {
namespace {

template <class T>
struct VectorOf {
  typedef T Type __attribute__((vector_size(sizeof(Vector))));
  static constexpr Index length = sizeof(Type) / sizeof(T);

  static Type load(const T* source) {
    Type value;
    std::memcpy(&value, source, sizeof value);
    return value;
  }
};

// All that depends on the fold and the type. Totals are kept apart from values by their own type.
template <class Op>
struct Folding {
  using T = typename Op::Value;
  using Total = typename Op::Total;
  using Pack = VectorOf<T>;

  static T fold_short(const T* values, Index count, Index stride) {
    T total = Op::identity;
    for (Index at = 0; at < count; ++at) total = Op::combine(total, values[at * stride]);
    return total;
  }

  [[gnu::noinline]] static T fold_row(const T* values, Index count) {
    constexpr Index chains = 4, step = Pack::length;
    typename Pack::Type totals[chains];
    for (auto& total : totals) total = Op::identity - typename Pack::Type{};
    Index at = 0;
    for (; at + chains * step <= count; at += chains * step) {
      for (Index chain = 0; chain < chains; ++chain) {
        totals[chain] = Op::combine(totals[chain], Pack::load(values + at + chain * step));
      }
    }
    for (; at + step <= count; at += step)
      totals[0] = Op::combine(totals[0], Pack::load(values + at));
    const auto all =
        Op::combine(Op::combine(totals[0], totals[1]), Op::combine(totals[2], totals[3]));
    T parts[step];
    std::memcpy(parts, &all, sizeof all);
    for (Index half = step / 2; half; half /= 2) {
      for (Index each = 0; each < half; ++each) {
        parts[each] = Op::combine(parts[each], parts[each + half]);
      }
    }
    return Op::combine(parts[0], fold_short(values + at, count - at, 1));
  }

  [[gnu::noinline]] static void fold_into(T* totals, const T* values, Index count) {
    Index at = 0;
    for (; at + Pack::length <= count; at += Pack::length) {
      const auto total = Op::combine(Pack::load(totals + at), Pack::load(values + at));
      std::memcpy(totals + at, &total, sizeof total);
    }
    for (; at < count; ++at) totals[at] = Op::combine(totals[at], values[at]);
  }

  // Folds the rows of each of some matrices.
  static void fold_matrices(const void* from, Index count, Index rows, Index width, void* to) {
    const T* values = static_cast<const T*>(from);
    T* results = static_cast<T*>(to);
    for (Index matrix = 0; matrix < count; ++matrix, values += rows * width, results += width) {
      if (width == 1) {
        *results = rows < 2 * Pack::length ? fold_short(values, rows, 1) : fold_row(values, rows);
      } else if (width < Pack::length) {
        for (Index at = 0; at < width; ++at) results[at] = fold_short(values + at, rows, width);
      } else {
        std::fill_n(results, width, Op::identity);
        for (Index row = 0; row < rows; ++row) fold_into(results, values + row * width, width);
      }
    }
  }

  // Folds some rows of a matrix, of which `columns` are wanted, into a total for each of those.
  static void fold_rows(Evaluator& evaluator, const Blocks& blocks, Range rows, Index width,
                        Range columns, void* to) {
    constexpr Index run = 64;
    Total* totals = static_cast<Total*>(to);
    const auto values = [&](Range range) {
      return reinterpret_cast<const T*>(evaluator.run(range));
    };
    std::fill_n(totals, columns.size(), Op::identity);
    if (width == 1) {
      return blocks.for_each(rows, [&](Range block) {
        *totals = Op::template combine<Total>(*totals, fold_row(values(block), block.size()));
      });
    }
    // Narrow rows are taken several at a time, as one wide one.
    const Index together = std::clamp<Index>(block_length / width, 1, divide_up(rows.size(), 8));
    const Index span = together * columns.size();
    for_each_block(rows, run * together, [&](Range some) {
      alignas(cache_line) T partial[block_length];
      std::fill_n(partial, span, Op::identity);
      for_each_block(some, together, [&](Range group) {
        const Range range{group.start * width + columns.start,
                          (group.stop - 1) * width + columns.stop};
        fold_into(partial, values(range), range.size());
      });
      for (Index start = 0; start < span; start += columns.size()) {
        for (Index at = 0; at < columns.size(); ++at) {
          totals[at] = Op::template combine<Total>(totals[at], partial[start + at]);
        }
      }
    });
  }

  // Combines the totals of several parts, which are `stride` apart, and rounds them.
  static void finish(const void* from, Index parts, Index stride, Index count, void* to) {
    const Total* totals = static_cast<const Total*>(from);
    for (Index at = 0; at < count; ++at) {
      Total total = totals[at];
      for (Index part = 1; part < parts; ++part) {
        total = Op::combine(total, totals[part * stride + at]);
      }
      static_cast<T*>(to)[at] = total;
    }
  }
};

// A reduction seen as that of (matrices, rows, width) over its rows.
struct Reduction {
  Reduction(const Layout& layout, const Dims& axes) {
    bool is_reduced[max_rank] = {};
    Dims shape = layout.shape;
    for (int each = 0; each < axes.rank; ++each) {
      require(-shape.rank <= axes[each] && axes[each] < shape.rank, "an axis is out of range");
      is_reduced[(axes[each] + shape.rank) % shape.rank] = true;
      shape[axes[each]] = 1;
    }
    const Dims in_memory = layout.order();
    kept = dropped = Layout::ordered(shape, in_memory);
    for (int dim = shape.rank - 1; dim >= 0; --dim) {
      if (is_reduced[dim]) dropped = {dropped.shape.without(dim), dropped.strides.without(dim)};
    }
    int inner = shape.rank;
    while (inner && shape[in_memory[inner - 1]] == layout.shape[in_memory[inner - 1]]) --inner;
    const auto take = [&](int first, int last, auto is_wanted, Index& count) {
      for (int place = first; place < last; ++place) {
        if (!is_wanted(is_reduced[in_memory[place]])) continue;
        order.append(in_memory[place]);
        count *= layout.shape[in_memory[place]];
      }
    };
    take(0, inner, [](bool reduced) { return !reduced; }, matrices);
    take(0, inner, [](bool reduced) { return reduced; }, rows);
    take(inner, shape.rank, [](bool) { return true; }, width);
  }

  Layout kept, dropped;  // the result's, with the reduced dims and without them
  Dims order;
  Index matrices = 1, rows = 1, width = 1;
};

// One `Folding`, so that what follows is compiled once.
struct Folder {
  decltype(&Folding<Sum<float>>::fold_matrices) fold_matrices;
  decltype(&Folding<Sum<float>>::fold_rows) fold_rows;
  decltype(&Folding<Sum<float>>::finish) finish;
  Index total_size;
};

// For matrices so small that a block holds several.
void reduce_small(const Plan& plan, const Reduction& work, Folder folder, const Strided& result) {
  const Index area = work.rows * work.width;
  parallel_for(work.matrices, area * plan.cost(), [&](Range share) {
    Evaluator evaluator(plan);
    for_each_block(share, block_length / area, [&](Range some) {
      folder.fold_matrices(evaluator.run({some.start * area, some.stop * area}), some.size(),
                           work.rows, work.width,
                           result.data + some.start * work.width * result.type.size);
    });
  });
}

// Threads share out bands of columns, and if those are few, parts of the rows too.
void reduce_large(const Plan& plan, const Reduction& work, Folder folder, const Strided& result) {
  const Index across = divide_up(work.width, block_length), bands = work.matrices * across;
  const Index row_cost = std::min(work.width, block_length) * plan.cost();
  const Index tasks = tasks_for(bands * work.rows, row_cost), outputs = result.size();
  const Index parts = bands >= tasks ? 1 : std::min(divide_up(tasks, bands), work.rows);
  const Scratch<char> shared(parts > 1 ? parts * outputs * folder.total_size : 0);
  parallel_for(bands * parts, work.rows / parts * row_cost, [&](Range share) {
    Evaluator evaluator(plan);
    for (Index item = share.start; item < share.stop; ++item) {
      const Index part = item % parts, matrix = item / parts / across;
      const Range columns =
          Range{0, work.width}.part(item / parts % across, across, floats_per_line);
      const Range rows = Range{matrix * work.rows, (matrix + 1) * work.rows}.part(part, parts);
      const Index first = matrix * work.width + columns.start;
      alignas(cache_line) char own[block_length * sizeof(double)];
      char* totals = parts > 1 ? shared + (part * outputs + first) * folder.total_size : own;
      folder.fold_rows(evaluator, plan.blocks(), rows, work.width, columns, totals);
      if (parts > 1) continue;
      folder.finish(own, 1, 0, columns.size(), result.data + first * result.type.size);
    }
  });
  if (parts > 1) folder.finish(shared, parts, outputs, outputs, result.data);
}

}  // namespace

std::optional<Strided> reduce(const Formula& formula, const Arrays& operands, ElementType type,
                              Fold fold, const Dims& axes, bool keepdims) {
  const Layout layout = layout_after(operands);
  const Reduction work(layout, axes);
  if (layout.size() == 0) return std::nullopt;
  const Plan plan(formula, operands, {}, layout.shape, work.order);
  require(plan.value_size() == type.size, "the formula's value has another dtype");
  Folder folder;
  with_fold(fold, type, [&](auto op) {
    using F = Folding<decltype(op)>;
    folder = {F::fold_matrices, F::fold_rows, F::finish, sizeof(typename F::Total)};
  });
  const Strided result = Strided::empty(keepdims ? work.kept : work.dropped, type);
  const bool is_small = work.rows * work.width <= block_length / 2;
  (is_small ? reduce_small : reduce_large)(plan, work, folder, result);
  return result;
}

}  // namespace typedtensor
