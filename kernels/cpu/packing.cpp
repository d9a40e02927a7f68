#include "packing.h"

#include "copying.h"
#include "tile.h"

namespace typedtensor {
namespace {

// How many of the depths from `k` on are next to each other in memory.
Index run_from(const Depths& depths, Index k) {
  if (depths.axis.is_regular()) return depths.count - k;
  Index run = 1;
  while (k + run < depths.count && depths.offsets[k + run] == depths.offsets[k] + run) ++run;
  return run;
}

void gather(const float* source, Index step, Index length, float* target) {
  for (Index at = 0; at < length; ++at) target[at] = source[at * step];
}

template <class Half>
void gather(const Half* source, Index step, Index length, float* target) {
  for (Index at = 0; at < length; ++at) target[at] = load(source + at * step, 1)[0];
}

// target[k * stride + i] = source[depths.offsets[k] + i * step]
template <class T>
void pack_run(const T* source, const Depths& depths, Index step, Index length, float* target,
              Index stride) {
  const Index* offsets = depths.offsets;
  const Index depth = depths.count;
  if (step == 1 && length == tile_columns) {
    for (Index k = 0; k < depth; ++k) {
      const T* from = source + offsets[k];
      for (Index at = 0; at < tile_columns; at += lanes) {
        store(target + k * stride + at, load(from + at));
      }
    }
  } else if (step == 1) {
    for (Index k = 0; k < depth; ++k) {
      const T* from = source + offsets[k];
      float* to = target + k * stride;
      for_each_vector({0, length}, [&](Index at, Index count) {
        store(to + at, load(from + at, count), count);
      });
    }
  } else if (depths.axis.inner_stride() == 1 && depths.axis.inner_size() >= lanes / 4) {
    for (Index k = 0, run; k < depth; k += run) {
      run = run_from(depths, k);
      transpose_matrix(source + offsets[k], step, length, run, target + k * stride, stride);
    }
  } else {
    for (Index k = 0; k < depth; ++k)
      gather(source + offsets[k], step, length, target + k * stride);
  }
}

}  // namespace

void pack(Pointer<const AnyFloat> data, const Depths& depths, const Axis& across, Range range,
          float* packed, Index stride) {
  const Index width = range.size();
  if (width % lanes) {
    float* last = packed + width / lanes * lanes;
    for (Index k = 0; k < depths.count; ++k) store(last + k * stride, Vector{});
  }
  for (Index done = 0, length; done < width; done += length) {
    const Index position = range.start + done;
    length = std::min(width - done, across.inner_size() - position % across.inner_size());
    (data + across.offset(position)).typed([&](auto* source) {
      pack_run(source, depths, across.inner_stride(), length, packed + done, stride);
    });
  }
}

void round_packed(float* packed, Index depth, Index width, Index stride, bool paired) {
  const auto rounded = [&](Index k, Index at) {
    return k < depth ? round_to_bfloat16(load(packed + k * stride + at)) : Vector{};
  };
  for (Index k = 0; k < depth; k += paired ? 2 : 1) {
    for (Index at = 0; at < width; at += lanes) {
      if (paired) {
        const Bits pair = Bits(rounded(k, at)) >> 16 | Bits(rounded(k + 1, at));
        store(packed + k / 2 * stride + at, Vector(pair));
      } else {
        store(packed + k * stride + at, rounded(k, at));
      }
    }
  }
}

void pack_row(Pointer<const AnyFloat> data, const Depths& depths, float* packed) {
  for (Index k = 0, run; k < depths.count; k += run) {
    run = run_from(depths, k);
    widen(data + depths.offsets[k], run, packed + k);
  }
}

void round_row(float* packed, Index depth, bool paired) {
  // Whole vectors are stored, so an odd depth's last pair is completed with a zero.
  for_each_vector({0, depth}, [=](Index at, Index count) {
    const Vector values = load(packed + at, count);
    paired ? store(reinterpret_cast<BFloat16*>(packed) + at, values)
           : store(packed + at, round_to_bfloat16(values));
  });
}

void pack_tiles(const float* data, const Depths& depths, const Index* row_offsets, Index rows,
                float* packed) {
  for_each_block({0, depths.count}, 8, [&](Range part) {
    for (Index top = 0; top < rows; top += tile_rows) {
      const Index* offsets = row_offsets + top;
      const Index count = std::min(tile_rows, rows - top);
      bool is_run = count == tile_rows;
      for (Index row = 1; row < count; ++row) is_run &= offsets[row] == offsets[0] + row;
      for (Index k = part.start; k < part.stop; ++k) {
        const float* from = data + depths.offsets[k];
        float* to = packed + top * depths.count + k * tile_rows;
        if (is_run) {
          std::memcpy(to, from + offsets[0], tile_rows * sizeof(float));
        } else {
          for (Index row = 0; row < count; ++row) to[row] = from[offsets[row]];
        }
      }
    }
  });
}

}  // namespace typedtensor
