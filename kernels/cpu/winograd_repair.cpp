#include "winograd_repair.h"

#include "convolution.h"
#include "copying.h"

namespace typedtensor::winograd {
namespace {

bool is_most(const std::vector<char>& marks) {
  return 2 * std::count(marks.begin(), marks.end(), true) > static_cast<Index>(marks.size());
}

std::vector<Index> marked(const std::vector<char>& marks) {
  std::vector<Index> numbers;
  for (std::size_t number = 0; number < marks.size(); ++number) {
    if (marks[number]) numbers.push_back(number);
  }
  return numbers;
}

// An ordinary filter is cleared by its first kernel. A mask in a later one shows in `noise`.
bool is_round_or_masked(const Input& weight, Index filter) {
  const float* first = weight.data + filter * weight.strides[0];
  if (std::count(first, first + taps, 0.0f) % taps != 0) return true;
  for (Index channel = 0; channel < weight.shape[1]; ++channel) {
    if (!are_round(first + channel * weight.strides[1], taps)) return false;
  }
  return true;
}

Windows windows_between(const Layout& source, const Layout& result, Index top, Index left) {
  return {2,
          {{},
           {source.shape[3], result.shape[3], 3, 1, top},
           {source.shape[4], result.shape[4], 3, 1, left}}};
}

void recompute_filters(const Problem& problem, const std::vector<Index>& filters) {
  const Index count = filters.size(), channels = problem.source.channels();
  if (count == 0) return;
  const Output weight = Output::empty(problem.weight.shape.with(0, count));
  const Scratch<float> bias(count);
  for (Index number = 0; number < count; ++number) {
    bias[number] = problem.bias ? problem.bias[filters[number]] : 0;
    for (Index channel = 0; channel < channels; ++channel) {
      const float* kernel = problem.weight.data + filters[number] * problem.weight.strides[0] +
                            channel * problem.weight.strides[1];
      float* target = weight.data + (number * channels + channel) * taps;
      std::copy_n(kernel, taps, target);
      if (problem.is_turned) std::reverse(target, target + taps);
    }
  }
  const auto& source = problem.source;
  const Output& result = problem.result.images;
  const Output fresh = Output::empty(Layout::channels_last(result.shape.with(1, count)));
  direct::convolve(source.images, weight, bias,
                   windows_between(source.images, result, source.top, source.left), problem.mixed,
                   fresh);
  parallel_for(fresh.size() / count, 4 * count, [&](Range pixels) {
    for (Index pixel = pixels.start; pixel < pixels.stop; ++pixel) {
      for (Index number = 0; number < count; ++number) {
        result.data[pixel * result.shape[1] + filters[number]] = fresh.data[pixel * count + number];
      }
    }
  });
}

// Calls `visit(pixel of the images, pixel of the squares)` over the squares of some tiles.
template <class T, class Visit>
void pair_pixels(const Tiled<T>& images, const std::vector<Index>& tiles, const Output& squares,
                 bool is_turned, const Visit& visit) {
  const Index side = squares.shape[3], area = side * side;
  parallel_for(tiles.size(), area * images.channels(), [&](Range range) {
    for (Index number = range.start; number < range.stop; ++number) {
      T* pixels[points];
      images.locate(tiles[number], side, nullptr, pixels);
      if (is_turned) std::reverse(pixels, pixels + area);
      for (Index place = 0; place < area; ++place) {
        visit(pixels[place], squares.data + (number * area + place) * images.channels());
      }
    }
  });
}

// The tiles become a batch of small images. Turning those costs less than turning the kernels.
void recompute_tiles(const Problem& problem, const std::vector<Index>& tiles) {
  const Index count = tiles.size();
  if (count == 0) return;
  const Index depth = problem.source.channels(), width = problem.result.channels();
  const Output squares =
      Output::empty(Layout::channels_last({count, depth, 1, square_side, square_side}));
  const Output fresh =
      Output::empty(Layout::channels_last({count, width, 1, tile_side, tile_side}));
  pair_pixels(problem.source, tiles, squares, problem.is_turned, [&](const float* from, float* to) {
    from ? std::copy_n(from, depth, to) : std::fill_n(to, depth, 0.0f);
  });
  direct::convolve(squares, problem.weight, problem.bias, windows_between(squares, fresh, 0, 0),
                   problem.mixed, fresh);
  pair_pixels(problem.result, tiles, fresh, problem.is_turned, [&](float* to, const float* from) {
    if (to) std::copy_n(from, width, to);
  });
}

}  // namespace

Doubts::Doubts(const Problem& problem)
    : problem_(problem),
      vectors_(divide_up(problem.result.channels(), lanes)),
      lanes_(problem.result.tiles() * vectors_),
      filters_(problem.result.channels()),
      tiles_(problem.result.tiles()) {
  for (Index filter = 0; filter < problem.result.channels(); ++filter) {
    filters_[filter] = is_round_or_masked(problem.weight, filter);
  }
}

bool Doubts::covers_most_filters() const { return is_most(filters_); }

template <class Visit>
void Doubts::for_each_noted(const Visit& visit) const {
  for (Index at = 0, count = tiles_.size() * vectors_; at < count; ++at) {
    for (unsigned left = lanes_[at]; left; left &= left - 1) {
      visit(at / vectors_, at % vectors_ * lanes + __builtin_ctz(left));
    }
  }
}

// A filter that fails in most tiles is to blame itself. Any other failure is the tile's.
bool Doubts::repair() {
  std::vector<std::size_t> failures(filters_.size());
  for_each_noted([&](Index, Index filter) {
    if (2 * ++failures[filter] > tiles_.size()) filters_[filter] = true;
  });
  if (is_most(filters_)) return false;
  for_each_noted([&](Index tile, Index filter) { tiles_[tile] |= !filters_[filter]; });
  if (is_most(tiles_)) return false;
  recompute_tiles(problem_, marked(tiles_));
  // Last, so that a masked filter's bits do not depend on which tiles were in doubt.
  recompute_filters(problem_, marked(filters_));
  return true;
}

}  // namespace typedtensor::winograd
