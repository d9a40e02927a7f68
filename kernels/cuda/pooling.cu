// Max and average pooling of `planes` planes, and their gradients.
#include "common.cuh"
#include "windows.cuh"

// Of equal elements the first wins, and a NaN wins over all.
extern "C" __global__ void max_pool(const Element* input, Element* output, Index* indices,
                                    Windows windows, Index planes) {
  const Index count = volume(windows.output_size);
  for (Index at : share_of_grid(planes * count)) {
    const Element* plane = input + at / count * volume(windows.input_size);
    float best = -infinity();
    int winner = -1;
    windows.for_each_tap(at % count, [&](int, int position) {
      if (position < 0) return;
      const float value = widened(plane[position]);
      if (winner < 0 || value > best || value != value) {
        best = value;
        winner = position;
      }
    });
    output[at] = rounded(best);
    indices[at] = winner;
  }
}

extern "C" __global__ void max_pool_backward(const Element* grad, const Index* indices,
                                             Element* input_grad, Windows windows, Index planes) {
  const Index area = volume(windows.input_size);
  for (Index at : share_of_grid(planes * area)) {
    const Index start = at / area * volume(windows.output_size), position = at % area;
    float total = 0;
    windows.for_each_cover(position, [&](int, int window) {
      if (indices[start + window] == position) total += widened(grad[start + window]);
    });
    input_grad[at] = rounded(total);
  }
}

// How much of a window lies within `margin` of the input, along one dim.
__device__ inline int extent(int start, int width, int size, int margin) {
  return min(start + width, size + margin) - max(start, -margin);
}

// What a window's sum is divided by: `divisor`, or if that is 0 the number of its elements.
__device__ inline float divisor_of(const Windows& windows, int window, bool count_padding,
                                   Index divisor) {
  if (divisor != 0) return divisor;
  const Point start = windows.corner(window), margin = count_padding ? windows.padding : Point{};
  return extent(start.z, windows.kernel.z, windows.input_size.z, margin.z) *
         extent(start.y, windows.kernel.y, windows.input_size.y, margin.y) *
         extent(start.x, windows.kernel.x, windows.input_size.x, margin.x);
}

extern "C" __global__ void average_pool(const Element* input, Element* output, Windows windows,
                                        Index planes, bool count_padding, Index divisor) {
  const Index count = volume(windows.output_size);
  for (Index at : share_of_grid(planes * count)) {
    const Element* plane = input + at / count * volume(windows.input_size);
    const int window = at % count;
    float total = 0;
    windows.for_each_tap(window, [&](int, int position) {
      if (position >= 0) total += widened(plane[position]);
    });
    output[at] = rounded(total / divisor_of(windows, window, count_padding, divisor));
  }
}

extern "C" __global__ void average_pool_backward(const Element* grad, Element* input_grad,
                                                 Windows windows, Index planes, bool count_padding,
                                                 Index divisor) {
  const Index area = volume(windows.input_size);
  for (Index at : share_of_grid(planes * area)) {
    const Element* plane = grad + at / area * volume(windows.output_size);
    float total = 0;
    windows.for_each_cover(at % area, [&](int, int window) {
      total += widened(plane[window]) / divisor_of(windows, window, count_padding, divisor);
    });
    input_grad[at] = rounded(total);
  }
}
