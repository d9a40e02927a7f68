// Resizing one dim by weighted sums of its elements.
#include <vector>

#include "copying.h"
#include "kernels.h"

namespace typedtensor {
namespace {

// For each output, the sources that it uses and their weights.
class Taps {
 public:
  struct Tap {
    Index source;
    float weight;
  };

  Taps(const Labels& sources, const Input& weights, Index size) {
    require(sources.rank() == 2 && sources.shape == weights.shape,
            "the sources and weights do not fit together");
    for (Index output = 0; output < sources.shape[1]; ++output) {
      for (Index tap = 0; tap < sources.shape[0]; ++tap) {
        const Index source = sources.data[tap * sources.strides[0] + output * sources.strides[1]];
        const float weight = weights.data[tap * weights.strides[0] + output * weights.strides[1]];
        require(0 <= source && source <= size, "a source is out of range");
        if (source < size) taps_.push_back({source, weight});
      }
      starts_.push_back(taps_.size());
      is_even_ &= starts_.back() == (output + 1) * starts_[1];
    }
  }

  struct OfOutput {
    const Tap *first, *last;

    // The sum of `weight * read(source)`.
    template <class Read>
    auto sum(const Read& read) const {
      auto total = first == last ? decltype(read(0)){} : first->weight * read(first->source);
      for (const Tap* tap = first + (first != last); tap != last; ++tap) {
        total += tap->weight * read(tap->source);
      }
      return total;
    }
  };

  OfOutput of(Index output) const {
    return {taps_.data() + starts_[output], taps_.data() + starts_[output + 1]};
  }

  // Some outputs of a line whose elements lie side by side.
  void along_line(const float* line, Range outputs, float* target) const {
    const Index each = is_even_ ? starts_[1] : 0;
    if (each == 1) return along_line_with<1>(line, outputs, target);
    if (each == 2) return along_line_with<2>(line, outputs, target);
    if (each == 4) return along_line_with<4>(line, outputs, target);
    for (Index output = outputs.start; output < outputs.stop; ++output) {
      *target++ = of(output).sum([=](Index place) { return line[place]; });
    }
  }

 private:
  template <Index Count>
  void along_line_with(const float* line, Range outputs, float* target) const {
    const Tap* own = taps_.data() + outputs.start * Count;
    for (Index at = 0; at < outputs.size(); ++at, own += Count) {
      float total = own->weight * line[own->source];
      for (Index tap = 1; tap < Count; ++tap) total += own[tap].weight * line[own[tap].source];
      target[at] = total;
    }
  }

  bool is_even_ = true;  // whether all outputs have one number of taps
  std::vector<Tap> taps_;
  std::vector<Index> starts_{0};
};

}  // namespace

Output resample(const Input& input, Index dim, const Labels& sources, const Input& weights) {
  require(0 <= dim && dim < input.rank(), "the dim is out of range");
  const Index size = input.shape[dim];
  const Taps taps(sources, weights, size);
  const Index count = sources.shape[1];
  const bool is_channels_last = input.rank() > 2 && input.shape[1] > 1 && input.strides[1] == 1;
  const auto layout = is_channels_last ? Layout::channels_last : Layout::row_major;
  const Input source = laid_out(input, layout(input.shape));
  const Output result = Output::empty(layout(input.shape.with(dim, count)));
  if (result.size() == 0) return result;

  // In memory these are (blocks, size, width) and (blocks, count, width).
  const Index width = result.strides[dim];
  parallel_for(result.size() / width, (width + 2) * sources.shape[0], [&](Range rows) {
    const float* block = source.data + rows.start / count * size * width;
    for (Index row = rows.start; row < rows.stop; block += size * width) {
      const Range outputs{row % count, std::min(count, row % count + rows.stop - row)};
      float* target = result.data + row * width;
      row += outputs.size();
      if (width == 1) {
        taps.along_line(block, outputs, target);
        continue;
      }
      for (Index output = outputs.start; output < outputs.stop; ++output, target += width) {
        for_each_vector({0, width}, [=, own = taps.of(output)](Index at, Index part) {
          const auto read = [=](Index place) { return load(block + place * width + at, part); };
          store(target + at, own.sum(read), part);
        });
      }
    }
  });
  return result;
}

}  // namespace typedtensor
