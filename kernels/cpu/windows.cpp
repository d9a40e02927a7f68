#include "windows.h"

#include "copying.h"
#include "simd.h"

namespace typedtensor {

Input Windows::lifted(const Input& array, Index Extent::* size) const {
  require(array.rank() == rank + 2, "an array has the wrong number of dims for its windows");
  Layout layout{array.shape.first(2), array.strides.first(2)};
  for (int dim = -3; dim < 0; ++dim) {
    layout.shape.append(dim < -rank ? 1 : array.shape[dim]);
    layout.strides.append(dim < -rank ? 0 : array.strides[dim]);
  }
  require(layout.shape == shape(array.shape[0], array.shape[1], size),
          "an array has the wrong size for its windows");
  return array.viewed(layout);
}

Output Windows::lowered(const Output& volumes) const {
  Layout layout = volumes;
  while (layout.rank() > rank + 2) layout = {layout.shape.without(2), layout.strides.without(2)};
  return volumes.viewed(layout);
}

Input padded(const Input& volumes, const Range (&cover)[3]) {
  // The few channels of a picture can be read in any layout.
  const bool has_few_channels = volumes.shape[1] <= 4;
  Input inside = volumes;
  Dims shape = volumes.shape;
  Range places[3];
  for (int dim = 0; dim < 3; ++dim) {
    const Index size = volumes.shape[dim + 2], start = cover[dim].start;
    const Range kept{std::clamp<Index>(start, 0, size),
                     std::clamp<Index>(cover[dim].stop, 0, size)};
    const Index place = std::clamp<Index>(-start, 0, cover[dim].size());
    inside = inside.sliced(dim + 2, kept);
    places[dim] = {place, place + kept.size()};
    shape[dim + 2] = cover[dim].size();
  }
  if (inside.shape == shape) {
    return has_few_channels || inside.strides[1] == 1 ? inside : channels_last(inside);
  }

  const Output result = Output::empty(has_few_channels ? Layout::ordered(shape, volumes.order())
                                                       : Layout::channels_last(shape));
  const bool has_thin_borders = shape[1] < lanes;
  if (has_thin_borders) fill_with_zeros(result);
  Output middle = result;
  for (int dim = 0; dim < 3; ++dim) {
    for (const Range border : {Range{0, places[dim].start}, {places[dim].stop, shape[dim + 2]}}) {
      if (has_thin_borders || border.size() == 0) continue;
      const float zero = 0;
      const Output target = middle.sliced(dim + 2, border);
      copy(Input(Layout{}.broadcast_to(target.shape), &zero), target);
    }
    middle = middle.sliced(dim + 2, places[dim]);
  }
  copy(inside, middle);
  return result;
}

Links::Links(const Windows& windows, Side side) {
  Index pixel_step = 1, tap_step = 1;
  for (int dim = 2; dim >= 0; --dim) {
    const auto [input, output, kernel, stride, padding, dilation] = windows.along[dim];
    sizes_[dim] = side == of_outputs ? output : input;
    const Index linked_size = side == of_outputs ? input : output;
    for (Index position = 0; position < sizes_[dim]; ++position) {
      starts_[dim].push_back(links_[dim].size());
      for (Index tap = 0; tap < kernel; ++tap) {
        const Index shift = tap * dilation - padding;
        if (side == of_inputs && (position - shift) % stride != 0) continue;
        const Index linked =
            side == of_outputs ? position * stride + shift : (position - shift) / stride;
        if (0 <= linked && linked < linked_size) {
          links_[dim].push_back({linked * pixel_step, tap * tap_step});
        }
      }
    }
    starts_[dim].push_back(links_[dim].size());
    pixel_step *= linked_size;
    tap_step *= kernel;
  }
  linked_volume_ = pixel_step;
}

void Links::list_linked_rows(Index row, std::vector<Link>& linked) const {
  const Index volume = row / rows_per_volume(), z = row / sizes_[1] % sizes_[0],
              y = row % sizes_[1];
  linked.clear();
  for (Index plane = starts_[0][z]; plane < starts_[0][z + 1]; ++plane) {
    for (Index line = starts_[1][y]; line < starts_[1][y + 1]; ++line) {
      const Link &outer = links_[0][plane], &inner = links_[1][line];
      linked.push_back(
          {volume * linked_volume_ + outer.pixel + inner.pixel, outer.tap + inner.tap});
    }
  }
}

}  // namespace typedtensor
