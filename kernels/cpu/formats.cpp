#include "formats.h"

#include "copying.h"
#include "strided.h"
#include "threads.h"

namespace typedtensor {
namespace {

template <class From, class To>
void convert(const From* source, Index count, To* target) {
  for_each_vector({0, count},
                  [=](Index at, Index size) { store(target + at, load(source + at, size), size); });
}

// The layout without what broadcasting repeats.
Layout without_repeats(Layout layout) {
  for (int dim = 0; dim < layout.rank(); ++dim) {
    if (layout.strides[dim] == 0 && layout.shape[dim] > 1) layout.shape[dim] = 1;
  }
  return layout;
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
  const Layout distinct = without_repeats(array);
  const Output result = Output::empty(distinct.compacted());
  const auto* halves = static_cast<const char*>(array.data.address);
  const Walk walk({distinct, const_cast<char*>(halves), {size_of(array.data.format)}},
                  result.order());
  Blocks blocks;
  blocks.respect(walk);
  const auto widen_range = [&](Range range) {
    blocks.for_each(range, [&](Range block) {
      alignas(cache_line) std::uint16_t buffer[block_length];
      widen({walk.fetch(block, buffer), array.data.format}, block.size(),
            result.data + block.start);
    });
  };
  parallel_for(result.size(), 1, widen_range, cache_line);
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

Output rounded_to_bfloat16(const Input& input) {
  const Input source = compact(input);
  const Output result = Output::empty(source);
  const auto round_range = [&](Range range) {
    for_each_vector(range, [&](Index at, Index count) {
      store(result.data + at, round_to_bfloat16(load(source.data + at, count)), count);
    });
  };
  parallel_for(result.size(), 1, round_range, lanes);
  return result;
}

AnyInput readable_as(const AnyInput& array, const Layout& layout) {
  if (array.matches(layout)) return array.viewed(layout);
  return laid_out(widened(array), layout);
}

}  // namespace typedtensor
