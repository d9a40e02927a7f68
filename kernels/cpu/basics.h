// Sizes, ranges and checks.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace typedtensor {

using Index = std::ptrdiff_t;

// Arguments that do not fit together. Python sees a ValueError.
struct BadArgument {
  const char* problem;
};

inline void require(bool holds, const char* problem) {
  if (!holds) throw BadArgument{problem};
}

constexpr Index divide_up(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index unit) { return divide_up(value, unit) * unit; }

struct Range {
  Index start, stop;

  Index size() const { return stop - start; }

  // One of `parts` nearly equal pieces, which are cut at multiples of `unit`.
  Range part(Index number, Index parts, Index unit = 1) const {
    const Index units = divide_up(size(), unit);
    const auto cut = [&](Index at) {
      return std::min(stop, start + (units / parts * at + std::min(at, units % parts)) * unit);
    };
    return {cut(number), cut(number + 1)};
  }
};

// Calls `visit(block)` for consecutive blocks of `range`, all but the last of length `size`.
template <class Visit>
void for_each_block(Range range, Index size, const Visit& visit) {
  for (Index start = range.start; start < range.stop; start += size) {
    visit(Range{start, std::min(start + size, range.stop)});
  }
}

}  // namespace typedtensor
