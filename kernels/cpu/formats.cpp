#include "formats.h"

#include "copying.h"
#include "runs.h"

namespace typedtensor {
namespace {

template <class From, class To>
void convert(const From* source, Index count, To* target) {
  for_each_vector({0, count},
                  [=](Index at, Index size) { store(target + at, load(source + at, size), size); });
}

template <class Half>
void widen_strided(const Half* source, Index step, Index count, float* target) {
  for (Index at = 0; at < count; at += lanes) {
    const Index size = std::min(lanes, count - at);
    Half gathered[lanes] = {};
    for (Index lane = 0; lane < size; ++lane) gathered[lane] = source[(at + lane) * step];
    store(target + at, load(gathered), size);
  }
}

// The shape without what broadcasting repeats.
Dims distinct_shape(const Layout& layout) {
  Dims shape = layout.shape;
  for (int dim = 0; dim < shape.rank; ++dim) {
    if (layout.strides[dim] == 0) shape[dim] = std::min<Index>(shape[dim], 1);
  }
  return shape;
}

}  // namespace

AnyOutput empty_in(Format format, const Layout& layout) {
  Memory memory(layout.size(), size_of(format));
  const Pointer<AnyFloat> data{memory.get(), format};
  return {layout, data, std::move(memory)};
}

void widen(Pointer<const AnyFloat> source, Index count, float* target) {
  source.typed([=](auto* elements) { convert(elements, count, target); });
}

void narrow(const float* source, Index count, Pointer<AnyFloat> target) {
  target.typed([=](auto* elements) { convert(source, count, elements); });
}

Input widened(const AnyInput& array) {
  if (array.data.is_float32()) return {array, array.data.floats(), array.memory};
  const Layout distinct{distinct_shape(array), array.strides};
  const Output result = Output::empty(distinct.compacted());
  const Layout layouts[] = {result, distinct};
  const Runs runs(layouts, 2);
  runs.for_each(1, [&](const Index* offsets, Index count) {
    const auto source = array.data + offsets[1];
    float* target = result.data + offsets[0];
    if (runs.steps[1] == 1) return widen(source, count, target);
    source.typed_half([&](auto* halves) { widen_strided(halves, runs.steps[1], count, target); });
  });
  return distinct.shape == array.shape ? result : result.viewed(result.broadcast_to(array.shape));
}

MaybeInput widened(const MaybeAnyInput& array) {
  return array ? MaybeInput(widened(*array)) : std::nullopt;
}

AnyOutput narrowed(const Output& array, Format format) {
  if (format == Format::float32) return array;
  const AnyOutput result = empty_in(format, array);
  const auto visit = [&](Range range) {
    narrow(array.data + range.start, range.size(), result.data + range.start);
  };
  parallel_for(result.size(), 1, visit, lanes);
  return result;
}

AnyInput readable_as(const AnyInput& array, const Layout& layout) {
  if (array.matches(layout)) return array.viewed(layout);
  return laid_out(widened(array), layout);
}

}  // namespace typedtensor
