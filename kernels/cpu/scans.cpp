// Running results along a dim. Each line is one thread's, and is taken in order.
#include "folds.h"
#include "general.h"
#include "threads.h"

namespace typedtensor {
namespace {

// A scanner holds the state of one line. `next(value, weight, position)` gives each result.
template <class Op>
struct Folded {
  using In = typename Op::Value;
  using Out = In;

  Out next(In value, In, Index) {
    return total = Op::template combine<decltype(total)>(total, value);
  }

  typename Op::Total total = Op::identity;
};

// Where the extreme so far last occurred.
template <class T, bool Largest>
struct Leader {
  using In = T;
  using Out = std::int64_t;

  Out next(T value, T, Index position) {
    const bool leads = (Largest ? value >= best : value <= best) | (value != value);
    best = Extreme<T, Largest>::combine(best, value);
    return place += (position - place) & -Index{leads};
  }

  T best = Extreme<T, Largest>::identity;
  Index place = 0;
};

template <class T>
struct Recurrence {
  using In = T;
  using Out = T;

  Out next(T value, T weight, Index position) {
    return total = position ? value + weight * total : value;
  }

  double total = 0;
};

template <class T>
struct Lines {
  const T *values, *weights;
  Index stride;
};

// Neighbours in memory, whose steps make vectors.
template <class Scanner, class In = typename Scanner::In, class Out = typename Scanner::Out>
void scan_abreast(Lines<In> from, Out* __restrict to, Index length, Index count) {
  Scanner scanners[block_length / 2];
  for (Index position = 0; position < length; ++position) {
    const Index start = position * from.stride;
    for (Index line = 0; line < count; ++line) {
      const Index at = start + line;
      to[at] = scanners[line].next(from.values[at], from.weights[at], position);
    }
  }
}

// A few at once, since each step must wait for the one before it in its line.
template <class Scanner, Index Count, class In = typename Scanner::In,
          class Out = typename Scanner::Out>
void scan_apart(Lines<In> from, Out* __restrict to, Index length, Index gap) {
  Scanner scanners[Count];
  for (Index position = 0; position < length; ++position) {
    for (Index line = 0; line < Count; ++line) {
      const Index at = position * from.stride + line * gap;
      to[at] = scanners[line].next(from.values[at], from.weights[at], position);
    }
  }
}

// All three arrays have one layout, with no gaps.
template <class Scanner>
void scan_with(const Strided& values, const Strided& weights, const Strided& result, int dim) {
  using In = typename Scanner::In;
  if (result.size() == 0) return;
  const Index length = result.shape[dim], width = length > 1 ? result.strides[dim] : 1;
  const auto scan_range = [&](Range lines) {
    for (Index line = lines.start, count; line < lines.stop; line += count) {
      const Index first = line / width * width * length + line % width, left = lines.stop - line;
      const Lines<In> from{values.as<In>() + first, weights.as<In>() + first, width};
      auto* to = result.as<typename Scanner::Out>() + first;
      count = width == 1 ? std::min<Index>(left, 4)
                         : std::min({left, width - line % width, block_length / 2});
      if (count > 4) {
        scan_abreast<Scanner>(from, to, length, count);
      } else if (count == 4) {
        scan_apart<Scanner, 4>(from, to, length, width == 1 ? length : 1);
      } else {
        count = 1;
        scan_apart<Scanner, 1>(from, to, length, 0);
      }
    }
  };
  parallel_for(result.size() / length, 4 * length, scan_range, width == 1 ? 4 : 128);
}

Strided in_layout(const Strided& array, const Layout& layout) {
  if (array.matches(layout)) return array;
  const Strided copy = Strided::empty(layout, array.type);
  copy_elements(array, copy);
  return copy;
}

Strided result_for(const Strided& values, Index dim, ElementType type) {
  require(0 <= dim && dim < values.rank(), "the dim is out of range");
  return Strided::empty(values.compacted(), type);
}

}  // namespace

Strided scan(const Strided& values, Index dim, Fold fold, ElementType type) {
  const Strided result = result_for(values, dim, type), source = in_layout(values, result);
  const bool gives_places = fold == Fold::maximum || fold == Fold::minimum;
  require(gives_places ? type.is('i', 8) : type.size == values.type.size, "the dtype is wrong");
  with_number(values.type, [&](auto number) {
    using T = decltype(number);
    const auto run = fold == Fold::maximum   ? scan_with<Leader<T, true>>
                     : fold == Fold::minimum ? scan_with<Leader<T, false>>
                     : fold == Fold::product ? scan_with<Folded<Times<T>>>
                                             : scan_with<Folded<Sum<T>>>;
    run(source, source, result, dim);
  });
  return result;
}

std::optional<Strided> recur(const Strided& values, const Strided& weights, Index dim) {
  const bool is_float = values.type.is('f', 4);
  if (!(is_float || values.type.is('f', 8)) || weights.type.dtype != values.type.dtype) return {};
  const Strided result = result_for(values, dim, values.type);
  const auto run = is_float ? scan_with<Recurrence<float>> : scan_with<Recurrence<double>>;
  run(in_layout(values, result), in_layout(weights, result), result, dim);
  return result;
}

}  // namespace typedtensor
