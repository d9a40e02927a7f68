// The ways in which reductions, scans and scatters combine two numbers, or two vectors of them.
#pragma once

#include <limits>
#include <type_traits>

#include "strided.h"

namespace typedtensor {

// `Fold` in _backend/primitives.py has the same numbers.
enum class Fold : Index { sum, product, maximum, minimum };

// Integers wrap round, which C++ promises only of unsigned ones.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;

// `Value` is the type of the elements, and `Total` one in which many can be combined accurately.
template <class T>
struct Sum {
  using Value = Wrapping<T>;
  using Total = std::conditional_t<std::is_integral_v<T>, Value, double>;
  static constexpr Value identity = 0;
  template <class V>
  static V combine(V total, V next) {
    return total + next;
  }
};

template <class T>
struct Times {
  using Value = Wrapping<T>;
  using Total = typename Sum<T>::Total;
  static constexpr Value identity = 1;
  template <class V>
  static V combine(V total, V next) {
    return total * next;
  }
};

// NaN wins.
template <class T, bool Largest>
struct Extreme {
  using Value = T;
  using Total = T;
  using Limits = std::numeric_limits<T>;
  static constexpr T highest = Limits::has_infinity ? Limits::infinity() : Limits::max();
  static constexpr T identity = !Largest               ? highest
                                : Limits::has_infinity ? -highest
                                                       : Limits::min();
  template <class V>
  static V combine(V best, V next) {
    const V better = (Largest ? next > best : next < best) ? next : best;
    return next == next ? better : next;
  }
};

// Calls `visit` with the one of the structs above that does a fold on a type.
template <class Visit>
void with_fold(Fold fold, ElementType type, const Visit& visit) {
  with_number(type, [&](auto number) {
    using T = decltype(number);
    if (fold == Fold::sum) return visit(Sum<T>{});
    if (fold == Fold::product) return visit(Times<T>{});
    if (fold == Fold::maximum) return visit(Extreme<T, true>{});
    require(fold == Fold::minimum, "there is no such fold");
    visit(Extreme<T, false>{});
  });
}

}  // namespace typedtensor
