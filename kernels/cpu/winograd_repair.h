// Computing directly the outputs that Winograd's convolution left in doubt.
#pragma once

#include <vector>

#include "winograd_tiles.h"

namespace typedtensor::winograd {

// A convolution of tiles. The input's gradient is one too, with its kernels turned half round.
struct Problem {
  Tiled<const float> source;
  Input weight;  // (result channels, source channels, 1, 3, 3), with each kernel contiguous
  bool is_turned;
  const float* bias;
  bool mixed;
  Tiled<float> result;
};

class Doubts {
 public:
  // Begins with the filters that are round or plainly masked.
  explicit Doubts(const Problem& problem);

  bool covers_most_filters() const;

  // Each vector of each tile must be noted once. Threads may note different ones at the same time.
  void note_lanes(Index tile, Index first_filter, unsigned doubted) {
    lanes_[tile * vectors_ + first_filter / lanes] = doubted;
  }
  void note_tile(Index tile) { tiles_[tile] = true; }

  // Returns false, having done nothing, if so much is in doubt that all is best computed again.
  bool repair();

 private:
  template <class Visit>
  void for_each_noted(const Visit& visit) const;

  const Problem& problem_;
  const Index vectors_;
  const Scratch<std::uint16_t> lanes_;
  std::vector<char> filters_, tiles_;
};

}  // namespace typedtensor::winograd
