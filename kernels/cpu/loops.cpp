// The steps of formulas that numpy has no loop for, or a slow one.
#include "doubles.h"
#include "elementary.h"
#include "formula.h"
#include "halves.h"
#include "kernels.h"

namespace typedtensor {
namespace {

// A turn of the loop takes `Width` elements, in whole vectors.
template <auto Function, Index Width, class From, class To, std::size_t... Each>
[[gnu::flatten]] void map_vectors(char** arguments, const Index* length, const Index* strides,
                                  void*) {
  const From* sources[] = {reinterpret_cast<const From*>(arguments[Each])...};
  const Index steps[] = {strides[Each] ? Width : 0 ...};
  To* target = reinterpret_cast<To*>(arguments[sizeof...(Each)]);
  // The ragged end goes through copies, so that the function is compiled only once.
  From ends[sizeof...(Each)][Width];
  To last[Width];
  const Index whole = *length / Width * Width, rest = *length - whole;
  for (Index count = whole, pass = 0; pass <= (rest > 0); count = Width, ++pass) {
    if (pass) {
      std::memset(ends, 0, sizeof ends);
      (std::memcpy(ends[Each], sources[Each], rest * sizeof(From)), ...);
      ((sources[Each] = ends[Each]), ...);
    }
    To* to = pass ? last : target;
    for (Index at = 0; at < count; at += Width) {
#pragma GCC unroll 8
      for (Index own = 0; own < Width; own += lanes) {
        store(to + at + own, Function(load(sources[Each] + own)...));
      }
      ((sources[Each] += steps[Each]), ...);
    }
    if (pass) std::memcpy(target + whole, last, rest * sizeof(To));
  }
}

template <class From, class To>
void convert(char** arguments, const Index* length, const Index*, void*) {
  const From* __restrict source = reinterpret_cast<const From*>(arguments[0]);
  To* __restrict target = reinterpret_cast<To*>(arguments[1]);
  for (Index at = 0, count = *length; at < count; ++at) {
    if constexpr (std::is_same_v<From, Truth>) {
      target[at] = std::min(static_cast<std::uint8_t>(source[at]), std::uint8_t{1});
    } else if constexpr (std::is_floating_point_v<From> && sizeof(To) < 4) {
      target[at] = static_cast<std::int32_t>(source[at]);  // and then it wraps round
    } else {
      target[at] = source[at];
    }
  }
}

// In bits and without a branch, which a mask would make unpredictable.
template <class T>
void select(char** arguments, const Index* length, const Index*, void*) {
  const auto* mask = reinterpret_cast<const std::uint8_t*>(arguments[0]);
  const T *first = reinterpret_cast<T*>(arguments[1]), *second = reinterpret_cast<T*>(arguments[2]);
  T* target = reinterpret_cast<T*>(arguments[3]);
  for (Index at = 0, count = *length; at < count; ++at) {
    const T chosen = static_cast<std::int8_t>(-(mask[at] != 0));
    target[at] = (first[at] & chosen) | (second[at] & ~chosen);
  }
}

template <auto Function>
[[gnu::flatten]] void map_doubles(char** arguments, const Index* length, const Index*, void*) {
  const auto map = [=, source = arguments[0], target = arguments[1]](Index start, Index bytes) {
    Float64s values{};
    std::memcpy(&values, source + start, bytes);
    values = Function(values);
    std::memcpy(target + start, &values, bytes);
  };
  constexpr Index step = sizeof(Float64s);
  const Index bytes = *length * sizeof(double), whole = bytes / step * step;
  for (Index start = 0; start < whole; start += step) map(start, step);
  if (whole < bytes) map(whole, bytes - whole);
}

Vector same(Vector x) { return x; }
Vector add(Vector x, Vector y) { return x + y; }
Vector subtract(Vector x, Vector y) { return x - y; }
Vector multiply(Vector x, Vector y) { return x * y; }
Vector divide(Vector x, Vector y) { return x / y; }
Vector negative(Vector x) { return -x; }
Vector square(Vector x) { return x * x; }
Vector reciprocal(Vector x) { return 1 / x; }
Vector maximum(Vector x, Vector y) { return x == x ? at_least(y, x) : x; }
Vector minimum(Vector x, Vector y) { return x == x ? at_most(y, x) : x; }

// Hides a value's origin, or the compiler would fuse a product with a sum and round only once.
Vector rounded(Vector x) {
#if defined(__FMA__)
  asm("" : "+v"(x));
#elif defined(__aarch64__) && !defined(EMULATE_AVX512)
  asm("" : "+w"(x));
#endif
  return x;
}

template <auto Outer, auto Inner>
Vector first_from(Vector a, Vector b, Vector y) {
  return Outer(rounded(Inner(a, b)), y);
}

template <auto Outer, auto Inner>
Vector second_from(Vector x, Vector a, Vector b) {
  return Outer(x, rounded(Inner(a, b)));
}

Vector where_less(Vector a, Vector b, Vector x, Vector y) { return a < b ? x : y; }
Vector where_less_equal(Vector a, Vector b, Vector x, Vector y) { return a <= b ? x : y; }
Vector where_equal(Vector a, Vector b, Vector x, Vector y) { return a == b ? x : y; }

Vector natural_log(Vector x) { return log(x); }
Vector with_sign(Vector x, Vector y) { return with_sign_of(absolute(x), y); }
Vector next_after(Vector x, Vector y) {
  const Vector stepped = Vector(Bits(x) + Bits(((x < y) == (x > 0) ? 1 : Integers{} - 1)));
  const Vector next = x == y ? y : x == 0 ? Vector(sign_of(y) | 1) : stepped;
  return (x == x) & (y == y) ? next : x + y;
}
Vector to_radians(Vector x) { return x * float(pi / 180); }
Vector to_degrees(Vector x) { return x * float(180 / pi); }

Vector rectify(Vector x) { return at_least(x, Vector{}); }
Vector pass_where_positive(Vector value, Vector x) { return x <= 0 ? Vector{} : value; }
Vector clamp(Vector x, Vector low, Vector high) { return at_most(at_least(x, low), high); }
Vector pass_inside(Vector value, Vector x, Vector low, Vector high) {
  return (x <= low) | (x >= high) ? Vector{} : value;
}
Vector scale_unless_positive(Vector value, Vector x, Vector slope) {
  return x > 0 ? value : value * slope;
}

// The derivative of x * sigmoid(inner), without the cancellation of 1 - sigmoid(inner).
Vector gated_slope(Vector x, Vector inner, Vector inner_slope) {
  const Vector power = exponential(-absolute(inner));
  const Vector larger = 1 / (1 + power), smaller = power * larger;
  return (inner < 0 ? smaller : larger) + x * inner_slope * smaller * larger;
}

Vector silu(Vector x) { return x * sigmoid(x); }
Vector silu_gradient(Vector grad, Vector x) { return grad * gated_slope(x, x, broadcast(1)); }

Vector gelu(Vector x) { return x * gaussian(x).cumulative; }
Vector gelu_gradient(Vector grad, Vector x) {
  const Gaussian normal = gaussian(x);
  return grad * (normal.cumulative + x * normal.density);
}

// The tanh form of GELU is x * sigmoid(x * (linear + cubic * x^2)).
constexpr float gelu_linear = 1.5957691216f, gelu_cubic = gelu_linear * 0.044715f;

Vector tanh_gelu(Vector x) { return x * sigmoid(x * (gelu_linear + gelu_cubic * x * x)); }
Vector tanh_gelu_gradient(Vector grad, Vector x) {
  const Vector cubic = gelu_cubic * x * x;
  return grad * gated_slope(x, x * (gelu_linear + cubic), gelu_linear + 3 * cubic);
}

struct NamedLoop {
  const char* name;
  Loop loop;
};

template <auto Function, Index Width, class From, class To, std::size_t... Each>
constexpr Loop over_vectors(std::index_sequence<Each...>) {
  const auto run = map_vectors<Function, Width, From, To, Each...>;
  return {run, nullptr, sizeof...(Each) + 1, {(void(Each), sizeof(From))..., sizeof(To)}, true};
}

template <class... Vectors>
constexpr auto arguments_of(Vector (*)(Vectors...)) {
  return std::index_sequence_for<Vectors...>{};
}

template <auto Function>
constexpr Loop mapping = over_vectors<Function, lanes, float, float>(arguments_of(Function));

// For a function of so few instructions that those of the loop would count.
template <auto Function, class From = float, class To = float>
constexpr Loop unrolled = over_vectors<Function, widest_turn, From, To>(arguments_of(Function));

template <auto Function>
constexpr Loop of_doubles = {map_doubles<Function>, nullptr, 2, {sizeof(double), sizeof(double)}};

template <class From, class To>
constexpr Loop conversion = {convert<From, To>, nullptr, 2, {sizeof(From), sizeof(To)}};

template <class T>
constexpr Loop selection = {select<T>, nullptr, 4, {1, sizeof(T), sizeof(T), sizeof(T)}};

using std::int16_t, std::int32_t, std::int64_t, std::int8_t, std::uint8_t;

constexpr NamedLoop loops[] = {
    // Other conversions go by way of float32 or int64.
    {"astype:e->f", unrolled<same, Float16, float>},
    {"astype:E->f", unrolled<same, BFloat16, float>},
    {"astype:f->e", unrolled<same, float, Float16>},
    {"astype:f->E", unrolled<same, float, BFloat16>},
    {"astype:?->B", conversion<Truth, uint8_t>},
    {"astype:?->f", conversion<Truth, float>},
    {"astype:?->l", conversion<Truth, int64_t>},
    {"astype:B->f", conversion<uint8_t, float>},
    {"astype:B->l", conversion<uint8_t, int64_t>},
    {"astype:b->f", conversion<int8_t, float>},
    {"astype:b->l", conversion<int8_t, int64_t>},
    {"astype:h->f", conversion<int16_t, float>},
    {"astype:h->l", conversion<int16_t, int64_t>},
    {"astype:i->f", conversion<int32_t, float>},
    {"astype:i->l", conversion<int32_t, int64_t>},
    {"astype:l->B", conversion<int64_t, uint8_t>},
    {"astype:l->b", conversion<int64_t, uint8_t>},
    {"astype:l->h", conversion<int64_t, int16_t>},
    {"astype:l->i", conversion<int64_t, int32_t>},
    {"astype:l->f", conversion<int64_t, float>},
    {"astype:l->d", conversion<int64_t, double>},
    {"astype:f->B", conversion<float, uint8_t>},
    {"astype:f->b", conversion<float, uint8_t>},
    {"astype:f->h", conversion<float, int16_t>},
    {"astype:f->i", conversion<float, int32_t>},
    {"astype:f->l", conversion<float, int64_t>},
    {"astype:f->d", conversion<float, double>},
    {"astype:d->i", conversion<double, int32_t>},
    {"astype:d->l", conversion<double, int64_t>},
    {"astype:d->f", conversion<double, float>},

    // Selection goes by the size of the elements.
    {"where:1", selection<std::uint8_t>},
    {"where:2", selection<std::uint16_t>},
    {"where:4", selection<std::uint32_t>},
    {"where:8", selection<std::uint64_t>},

    // In place of numpy's and SciPy's of these names.
    {"add:ff->f", unrolled<add>},
    {"subtract:ff->f", unrolled<subtract>},
    {"multiply:ff->f", unrolled<multiply>},
    {"divide:ff->f", unrolled<divide>},
    {"negative:f->f", unrolled<negative>},
    {"square:f->f", unrolled<square>},
    {"reciprocal:f->f", unrolled<reciprocal>},
    {"maximum:ff->f", unrolled<maximum>},
    {"minimum:ff->f", unrolled<minimum>},
    {"absolute:f->f", unrolled<absolute>},
    {"copysign:ff->f", mapping<with_sign>},
    {"nextafter:ff->f", mapping<next_after>},
    {"deg2rad:f->f", mapping<to_radians>},
    {"rad2deg:f->f", mapping<to_degrees>},
    {"sqrt:f->f", mapping<square_root>},
    {"hypot:ff->f", mapping<hypot>},
    {"fmod:ff->f", mapping<fmod>},
    {"floor_divide:ff->f", mapping<floor_divide>},
    {"exp:f->f", mapping<exponential>},
    {"exp2:f->f", mapping<exp2>},
    {"expm1:f->f", mapping<expm1>},
    {"log:f->f", mapping<natural_log>},
    {"log2:f->f", mapping<log2>},
    {"log10:f->f", mapping<log10>},
    {"log1p:f->f", mapping<log1p>},
    {"logaddexp:ff->f", mapping<logaddexp>},
    {"logaddexp2:ff->f", mapping<logaddexp2>},
    {"power:ff->f", mapping<power>},
    {"sin:f->f", mapping<sin>},
    {"cos:f->f", mapping<cos>},
    {"tan:f->f", mapping<tan>},
    {"arcsin:f->f", mapping<asin>},
    {"arccos:f->f", mapping<acos>},
    {"arctan:f->f", mapping<atan>},
    {"arctan2:ff->f", mapping<atan2>},
    {"sinh:f->f", mapping<sinh>},
    {"cosh:f->f", mapping<cosh>},
    {"tanh:f->f", mapping<hyperbolic_tangent>},
    {"arcsinh:f->f", mapping<asinh>},
    {"arccosh:f->f", mapping<acosh>},
    {"arctanh:f->f", mapping<atanh>},
    {"erf:f->f", mapping<erf>},
    {"erfc:f->f", mapping<erfc>},
    {"erfinv:f->f", mapping<erfinv>},
    {"exp:d->d", of_doubles<exponential_of_doubles>},
    {"tanh:d->d", of_doubles<hyperbolic_tangent_of_doubles>},

    // Two steps in one, with the same bits. Cheap steps spend their time on loads and stores.
    {"add(add,_)", unrolled<first_from<add, add>>},
    {"add(subtract,_)", unrolled<first_from<add, subtract>>},
    {"add(multiply,_)", unrolled<first_from<add, multiply>>},
    {"subtract(add,_)", unrolled<first_from<subtract, add>>},
    {"subtract(subtract,_)", unrolled<first_from<subtract, subtract>>},
    {"subtract(multiply,_)", unrolled<first_from<subtract, multiply>>},
    {"multiply(add,_)", unrolled<first_from<multiply, add>>},
    {"multiply(subtract,_)", unrolled<first_from<multiply, subtract>>},
    {"multiply(multiply,_)", unrolled<first_from<multiply, multiply>>},
    {"divide(add,_)", unrolled<first_from<divide, add>>},
    {"divide(subtract,_)", unrolled<first_from<divide, subtract>>},
    {"divide(multiply,_)", unrolled<first_from<divide, multiply>>},
    {"subtract(_,add)", unrolled<second_from<subtract, add>>},
    {"subtract(_,subtract)", unrolled<second_from<subtract, subtract>>},
    {"subtract(_,multiply)", unrolled<second_from<subtract, multiply>>},
    {"divide(_,add)", unrolled<second_from<divide, add>>},
    {"divide(_,subtract)", unrolled<second_from<divide, subtract>>},
    {"divide(_,multiply)", unrolled<second_from<divide, multiply>>},
    {"where(less,_,_)", unrolled<where_less>},
    {"where(less_equal,_,_)", unrolled<where_less_equal>},
    {"where(equal,_,_)", unrolled<where_equal>},

    // Activations and their gradients, which models use enough to deserve one step each.
    {"rectify:f->f", unrolled<rectify>},
    {"pass_where_positive:ff->f", unrolled<pass_where_positive>},
    {"clamp:fff->f", unrolled<clamp>},
    {"pass_inside:ffff->f", unrolled<pass_inside>},
    {"scale_unless_positive:fff->f", unrolled<scale_unless_positive>},
    {"logistic:f->f", mapping<sigmoid>},
    {"silu:f->f", mapping<silu>},
    {"silu_gradient:ff->f", mapping<silu_gradient>},
    {"gelu:f->f", mapping<gelu>},
    {"gelu_gradient:ff->f", mapping<gelu_gradient>},
    {"tanh_gelu:f->f", mapping<tanh_gelu>},
    {"tanh_gelu_gradient:ff->f", mapping<tanh_gelu_gradient>},
};

}  // namespace

std::optional<Index> find_loop(std::string_view name) {
  for (const NamedLoop& each : loops) {
    if (name == each.name) return &each - loops;
  }
  return std::nullopt;
}

const Loop* numbered_loop(Index number) {
  return 0 <= number && number < Index{std::size(loops)} ? &loops[number].loop : nullptr;
}

}  // namespace typedtensor
