// Sliding windows over planes of three dims. Fewer dims are given as leading dims of size 1.
#ifndef TYPEDTENSOR_WINDOWS_CUH
#define TYPEDTENSOR_WINDOWS_CUH

struct Point {
  int z, y, x;
};

__device__ inline int volume(Point size) { return size.z * size.y * size.x; }

__device__ inline Point point_at(int position, Point size) {
  return {position / size.x / size.y, position / size.x % size.y, position % size.x};
}

struct Windows {
  Point input_size, output_size, kernel, stride, padding, dilation;

  // The first corner of a window, which may lie in the padding.
  __device__ Point corner(int window) const {
    const Point at = point_at(window, output_size);
    return {at.z * stride.z - padding.z, at.y * stride.y - padding.y, at.x * stride.x - padding.x};
  }

  // Calls `visit(tap, position)` for each tap of a window in order. In the padding, position is -1.
  template <typename Visit>
  __device__ void for_each_tap(int window, Visit visit) const {
    const Point first = corner(window);
    int tap = 0;
    for (int k = 0, z = first.z; k < kernel.z; ++k, z += dilation.z) {
      for (int j = 0, y = first.y; j < kernel.y; ++j, y += dilation.y) {
        for (int i = 0, x = first.x; i < kernel.x; ++i, x += dilation.x) {
          const bool inside = z >= 0 && z < input_size.z && y >= 0 && y < input_size.y && x >= 0 &&
                              x < input_size.x;
          visit(tap++, inside ? (z * input_size.y + y) * input_size.x + x : -1);
        }
      }
    }
  }

  // Calls `visit(tap, window)` for each window that covers a position of the input. Gradients
  // gather this way round, so that each element has one writer.
  template <typename Visit>
  __device__ void for_each_cover(int position, Visit visit) const {
    const Point at = point_at(position, input_size);
    for (int k = 0; k < kernel.z; ++k) {
      const int z = window_at(at.z + padding.z - k * dilation.z, stride.z, output_size.z);
      if (z < 0) continue;
      for (int j = 0; j < kernel.y; ++j) {
        const int y = window_at(at.y + padding.y - j * dilation.y, stride.y, output_size.y);
        if (y < 0) continue;
        for (int i = 0; i < kernel.x; ++i) {
          const int x = window_at(at.x + padding.x - i * dilation.x, stride.x, output_size.x);
          if (x < 0) continue;
          visit((k * kernel.y + j) * kernel.x + i, (z * output_size.y + y) * output_size.x + x);
        }
      }
    }
  }

  // Along one dim of the padded input, the window that starts at `start`, or -1 if none does.
  __device__ static int window_at(int start, int step, int count) {
    if (start < 0) return -1;
    const int window = step == 1 ? start : start / step;
    return window * step == start && window < count ? window : -1;
  }
};

#endif
