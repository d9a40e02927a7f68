// Gathering and scattering. An array's first dims are indexed, by one int64 array each, and those
// broadcast together. The rest of its dims must make contiguous rows, which move whole.
#include <atomic>

#include "folds.h"
#include "general.h"
#include "simd.h"
#include "threads.h"

namespace typedtensor {
namespace {

// How many rows ahead of the one in hand the next are asked for.
constexpr Index lookahead = 8;

// The places that some indices name, in row-major order.
class Places {
 public:
  Places(const Strided& array, const Arrays& indices) : array_(array) {
    require(!indices.empty() && int(indices.size()) <= array.rank(), "too many or too few indices");
    for (const Strided& index : indices) {
      require(index.type.is('i', 8), "indices must be int64");
      shape = Layout::broadcast_shape(shape, index.shape);
    }
    for (const Strided& index : indices)
      blocks.respect(walks_.emplace_back(index.stretched(shape)));
    count = shape.product();
    row = Axis::spanning(array, indices.size(), array.rank());
  }

  bool has_whole_rows() const {
    return row.is_contiguous() && shape.rank + array_.rank() - Index(walks_.size()) <= max_rank;
  }

  Dims shape_with_rows() const {
    Dims whole = shape;
    for (int dim = walks_.size(); dim < array_.rank(); ++dim) whole.append(array_.shape[dim]);
    return whole;
  }

  // Lists where at most a block of them are. Returns false if any is out of range.
  bool locate(Range block, Index* __restrict offsets) const {
    std::uint64_t common = 0, outside = 0;
    bool is_listed = false;
    const Index length = block.size();
    for (std::size_t dim = 0; dim < walks_.size(); ++dim) {
      const std::uint64_t size = array_.shape[dim], stride = array_.strides[dim];
      // Negative indices count from the end. One out of range sets the top bit of `outside`.
      const auto wrapped = [size](std::int64_t index, std::uint64_t& outside) {
        const std::uint64_t place = index + (index < 0 ? size : 0);
        outside |= place | (size - 1 - place);
        return place;
      };
      const Walk& walk = walks_[dim];
      std::int64_t buffer[block_length];
      if (walk.is_level(block)) {
        walk.read({block.start, block.start + 1}, buffer);
        common += wrapped(*buffer, outside) * stride;
        continue;
      }
      const auto* indices = reinterpret_cast<const std::int64_t*>(walk.fetch(block, buffer));
      const std::uint64_t kept = -std::uint64_t{std::exchange(is_listed, true)};
      const auto add_offsets = [&, start = std::exchange(common, 0)](std::uint64_t step) {
        for (Index at = 0; at < length; ++at) {
          offsets[at] = (offsets[at] & kept) + start + wrapped(indices[at], outside) * step;
        }
      };
      stride == 1 ? add_offsets(1) : add_offsets(stride);  // vectors multiply int64 slowly
    }
    if (!is_listed) std::fill_n(offsets, length, 0);
    for (Index at = 0; common && at < length; ++at) offsets[at] += common;
    return !(outside >> 63);
  }

  // How many neighbouring places make a group that shares no element with any other, or 0 if that
  // is not plain. It is when the first index only counts upwards, along the first dim.
  Index group_size() const {
    const Axis& axis = walks_.front().axis();
    const Index group = axis.inner_size();
    if (axis.is_regular() || axis.inner_stride() != 0) return 0;
    std::int64_t last = -1, index;
    for (Index start = 0; start < count; start += group, last = index) {
      walks_.front().read({start, start + 1}, &index);
      if (index <= last) return 0;
    }
    return group;
  }

  Dims shape;
  Index count;
  Axis row;
  Blocks blocks;

 private:
  const Strided& array_;
  std::vector<Walk> walks_;
};

void prefetch_row(const char* row, Index bytes) {
  for (Index at = 0; at < std::min(bytes, 4 * cache_line); at += cache_line) prefetch(row, at);
}

void gather_block(const Strided& array, const Index* offsets, Index count, Index width, char* to) {
  const Index size = array.type.size, bytes = width * size;
  if (width == 1) {
    return with_size(size, [&](auto element) {
      const auto* from = array.as<decltype(element)>();
      auto* results = reinterpret_cast<decltype(element)*>(to);
      for (Index at = 0; at < count; ++at) results[at] = from[offsets[at]];
    });
  }
  for (Index at = 0; at < count; ++at) {
    if (at + lookahead < count) prefetch_row(array.data + offsets[at + lookahead] * size, bytes);
    std::memcpy(to + at * bytes, array.data + offsets[at] * size, bytes);
  }
}

template <class T>
struct Overwrite {
  using Value = T;
  static T combine(T, T next) { return next; }
};

// Combines `count` rows of values, which lie end to end, with those at some offsets.
template <class Op>
void combine_rows(char* data, const Index* offsets, const char* from, Index count, Index width) {
  using T = typename Op::Value;
  T* array = reinterpret_cast<T*>(data);
  const T* __restrict values = reinterpret_cast<const T*>(from);
  if (width == 1) {
    for (Index at = 0; at < count; ++at)
      array[offsets[at]] = Op::combine(array[offsets[at]], values[at]);
    return;
  }
  for (Index at = 0; at < count; ++at, values += width) {
    T* __restrict row = array + offsets[at];
    for (Index each = 0; each < width; ++each) row[each] = Op::combine(row[each], values[each]);
  }
}

struct Scatter {
  const Strided& array;
  const Places& places;
  Walk values;
  void (*combine)(char* data, const Index* offsets, const char* from, Index count, Index width);

  // Carries out those of some places whose offsets are in `own`.
  void run(Range range, std::optional<Range> own) const {
    const Index width = places.row.size(), size = array.type.size;
    Index offsets[block_length] = {}, chosen[block_length];
    alignas(cache_line) char buffer[block_length * 16];
    places.blocks.for_each(range, [&](Range block) {
      require(places.locate(block, offsets), "an index is out of range");
      if (!own && width < floats_per_line) {
        return for_each_block(block, block_length / width, [&](Range some) {
          const char* from = values.fetch({some.start * width, some.stop * width}, buffer);
          combine(array.data, offsets + (some.start - block.start), from, some.size(), width);
        });
      }
      Index count = 0;
      for (Index at = 0; at < block.size(); ++at) {
        chosen[count] = at;
        count += !own || (own->start <= offsets[at]) & (offsets[at] < own->stop);
      }
      for (Index each = 0; each < count; ++each) {
        if (each + lookahead < count) {
          const Index next = chosen[each + lookahead], start = (block.start + next) * width;
          prefetch_row(array.data + offsets[next] * size, width * size);
          if (const char* row = values.find({start, start + 1})) prefetch_row(row, width * size);
        }
        const Index start = (block.start + chosen[each]) * width;
        for_each_block({0, width}, block_length, [&](Range part) {
          const Index offset = offsets[chosen[each]] + part.start;
          const char* from = values.fetch({start + part.start, start + part.stop}, buffer);
          combine(array.data, &offset, from, 1, part.size());
        });
      }
    });
  }
};

// From the least offset of an element to just past the greatest.
Range offsets_of(const Layout& layout) {
  Range range{0, 1};
  for (int dim = 0; dim < layout.rank(); ++dim) {
    const Index reach = (layout.shape[dim] - 1) * layout.strides[dim];
    (reach < 0 ? range.start : range.stop) += reach;
  }
  return range;
}

}  // namespace

std::optional<Strided> gather(const Strided& array, const Arrays& indices) {
  const Places places(array, indices);
  if (!places.has_whole_rows()) return std::nullopt;
  const Strided result = Strided::empty(Layout::row_major(places.shape_with_rows()), array.type);
  const Index width = places.row.size();
  std::atomic<bool> indices_fit{true};
  parallel_for(places.count, width + 4, [&](Range range) {
    Index offsets[block_length] = {};
    places.blocks.for_each(range, [&](Range block) {
      if (!places.locate(block, offsets)) return indices_fit.store(false);
      char* to = result.data + block.start * width * array.type.size;
      if (width) gather_block(array, offsets, block.size(), width, to);
    });
  });
  return indices_fit ? std::optional(result) : std::nullopt;
}

// Each element is one task's, which takes its values in order. So the threads change no result.
bool scatter(const Target& array, const Arrays& indices, const Strided& values,
             std::optional<Fold> fold) {
  const Places places(array, indices);
  const auto overlaps = [&](const Strided& other) { return may_overlap(array, other); };
  if (!places.has_whole_rows() || values.type.dtype != array.type.dtype || overlaps(values) ||
      std::any_of(indices.begin(), indices.end(), overlaps)) {
    return false;
  }
  Scatter work{array, places, Walk(values.stretched(places.shape_with_rows())), nullptr};
  const auto choose = [&](auto op) { work.combine = combine_rows<decltype(op)>; };
  if (fold) {
    with_fold(*fold, array.type, choose);
  } else {
    with_size(array.type.size, [&](auto element) { choose(Overwrite<decltype(element)>{}); });
  }
  const Index width = places.row.size();
  if (places.count == 0 || width == 0) return true;
  if (const Index group = places.group_size()) {
    parallel_for(places.count, width + 4, [&](Range range) { work.run(range, {}); }, group);
    return true;
  }
  const Index most = width < floats_per_line ? 1 : thread_count();
  const Index tasks = std::min(tasks_for(places.count, width), most);
  parallel_tasks(tasks, [&](Index task) {
    const Range own = offsets_of(array).part(task, tasks);
    work.run({0, places.count}, tasks > 1 ? std::optional(own) : std::nullopt);
  });
  return true;
}

}  // namespace typedtensor
