// Arrays that may hold float32, bfloat16 or float16. Only the loops that read or write the elements
// are compiled for each format. All arithmetic is done once, on floats.
#pragma once

#include <type_traits>

#include "array.h"
#include "halves.h"

namespace typedtensor {

enum class Format : std::uint8_t { float32, bfloat16, float16 };

constexpr Index size_of(Format format) { return format == Format::float32 ? 4 : 2; }

// The element of an array whose format is known only at run time.
struct AnyFloat;

template <class Element>
class FloatPointer {
  template <class T>
  using To = std::conditional_t<std::is_const_v<Element>, const T, T>*;

 public:
  To<void> address = nullptr;
  Format format = Format::float32;

  FloatPointer() = default;
  FloatPointer(To<float> address) : address(address) {}
  FloatPointer(To<void> address, Format format) : address(address), format(format) {}
  template <class Mutable, class = std::enable_if_t<!std::is_const_v<Mutable>>>
  FloatPointer(FloatPointer<Mutable> other) : address(other.address), format(other.format) {}

  FloatPointer operator+(Index count) const {
    return {static_cast<To<char>>(address) + count * size_of(format), format};
  }
  FloatPointer& operator+=(Index count) { return *this = *this + count; }

  bool is_float32() const { return format == Format::float32; }
  To<float> floats() const { return static_cast<To<float>>(address); }

  // Calls `visit` with a pointer of the elements' own type.
  template <class Visit>
  void typed(const Visit& visit) const {
    is_float32() ? visit(floats()) : typed_half(visit);
  }
  template <class Visit>
  void typed_half(const Visit& visit) const {
    format == Format::bfloat16 ? visit(static_cast<To<BFloat16>>(address))
                               : visit(static_cast<To<Float16>>(address));
  }
};

template <>
struct PointerTo<AnyFloat> {
  using Type = FloatPointer<AnyFloat>;
};
template <>
struct PointerTo<const AnyFloat> {
  using Type = FloatPointer<const AnyFloat>;
};

using AnyInput = Array<const AnyFloat>;
using AnyOutput = Array<AnyFloat>;
using MaybeAnyInput = std::optional<AnyInput>;

// Uninitialised elements, in a layout with no gaps.
AnyOutput empty_in(Format format, const Layout& layout);

// Convert a run on the calling thread.
void widen(Pointer<const AnyFloat> source, Index count, float* target);
void narrow(const float* source, Index count, Pointer<AnyFloat> target);

// The array as floats: itself if it holds those, and otherwise a copy.
Input widened(const AnyInput& array);
MaybeInput widened(const MaybeAnyInput& array);

// An array with no gaps in a format: itself if that is float32, and otherwise a rounded copy.
AnyOutput narrowed(const Output& array, Format format);

// A copy that still holds floats.
Output rounded_to_bfloat16(const Input& input);

// The array in a layout with no gaps: itself if it has that one, and otherwise a copy in floats.
AnyInput readable_as(const AnyInput& array, const Layout& layout);

// Shows runs of up to `longest` elements as floats, one at a time. Floats are read where they are.
class RunReader {
 public:
  RunReader(Pointer<const AnyFloat> data, Index longest) : data_(data) {
    if (!data.is_float32()) space_.emplace(longest);
  }

  const float* read(Index start, Index count) const {
    if (!space_) return data_.floats() + start;
    widen(data_ + start, count, *space_);
    return *space_;
  }

 private:
  Pointer<const AnyFloat> data_;
  std::optional<Scratch<float>> space_;
};

// Takes runs of up to `longest` elements as floats. Floats are written where they belong.
class RunWriter {
 public:
  RunWriter(Pointer<AnyFloat> data, Index longest) : data_(data) {
    if (!data.is_float32()) space_.emplace(longest);
  }

  // `fill(target)` must write the `count` floats.
  template <class Fill>
  void write(Index start, Index count, const Fill& fill) const {
    fill(space_ ? static_cast<float*>(*space_) : data_.floats() + start);
    if (space_) narrow(*space_, count, data_ + start);
  }

 private:
  Pointer<AnyFloat> data_;
  std::optional<Scratch<float>> space_;
};

}  // namespace typedtensor
