// Patches for convolution, whose products are cuBLAS's.
//
// A matrix of patches has a row for each (channel, tap) and a column for each (sample, window). To
// bound its size, it may hold only the `count` windows of each sample that start at `first`.
#include "common.cuh"
#include "windows.cuh"

extern "C" __global__ void gather_patches(const Element* input, Element* patches, Windows windows,
                                          Index samples, Index channels, Index first, Index count) {
  const Index columns = samples * count;
  for (Index at : share_of_grid(channels * columns)) {
    const Index channel = at / columns, column = at % columns;
    const Index sample = column / count, window = first + column % count;
    const Element* plane = input + (sample * channels + channel) * volume(windows.input_size);
    Element* target = patches + channel * volume(windows.kernel) * columns + column;
    windows.for_each_tap(window, [&](int tap, int position) {
      target[tap * columns] = position < 0 ? rounded(0) : plane[position];
    });
  }
}

// The transpose of gather_patches. The first windows set `totals`, and later ones add to it.
extern "C" __global__ void scatter_patches(const float* patches, float* totals, Windows windows,
                                           Index samples, Index channels, Index first,
                                           Index count) {
  const Index columns = samples * count, area = volume(windows.input_size);
  for (Index at : share_of_grid(samples * channels * area)) {
    const Index plane = at / area, sample = plane / channels, channel = plane % channels;
    const float* source = patches + channel * volume(windows.kernel) * columns + sample * count;
    float total = first == 0 ? 0 : totals[at];
    windows.for_each_cover(at % area, [&](int tap, int window) {
      const Index column = window - first;
      if (column >= 0 && column < count) total += source[tap * columns + column];
    });
    totals[at] = total;
  }
}
