// Random numbers from Philox 4x32-10 (Salmon and others, 2011). Four words are a function of the
// key and their place alone, so the numbers do not depend on the grid and there is no state.
#include "common.cuh"

using Key = unsigned long long;

constexpr int words_per_draw = 4;

struct Draw {
  unsigned words[words_per_draw];
};

__device__ inline Draw philox(Key key, Index place) {
  constexpr unsigned first_factor = 0xD2511F53, second_factor = 0xCD9E8D57;
  unsigned a = place, b = place >> 32, c = 0, d = 0, low_key = key, high_key = key >> 32;
  for (int round = 0; round < 10; ++round) {
    const unsigned next_a = __umulhi(second_factor, c) ^ b ^ low_key;
    const unsigned next_c = __umulhi(first_factor, a) ^ d ^ high_key;
    b = second_factor * c;
    d = first_factor * a;
    a = next_a;
    c = next_c;
    low_key += 0x9E3779B9;
    high_key += 0xBB67AE85;
  }
  return {{a, b, c, d}};
}

// From 0 up to 1, in the 24 bits that a float holds.
__device__ inline float fraction(unsigned word) { return (word >> 8) * 0x1p-24f; }

// Sets each element to `value(draw, part)`, where `part` is its place among the draw's four.
template <typename Value>
__device__ void fill(Element* output, Index count, Key key, Value value) {
  for (Index place : share_of_grid((count + words_per_draw - 1) / words_per_draw)) {
    const Draw draw = philox(key, place);
    for (int part = 0; part < words_per_draw; ++part) {
      const Index at = place * words_per_draw + part;
      if (at < count) output[at] = rounded(value(draw, part));
    }
  }
}

extern "C" __global__ void draw_uniform(Element* output, Index count, Key key) {
  fill(output, count, key, [](const Draw& draw, int part) { return fraction(draw.words[part]); });
}

// Box and Muller's transform makes two normal numbers of each two words.
extern "C" __global__ void draw_normal(Element* output, Index count, Key key) {
  fill(output, count, key, [](const Draw& draw, int part) {
    const float radius = sqrtf(-2 * logf(1 - fraction(draw.words[part & 2])));
    const float angle = 6.28318531f * fraction(draw.words[part | 1]);
    return radius * (part % 2 ? sinf(angle) : cosf(angle));
  });
}

// Ones with probability threshold / 2^32.
extern "C" __global__ void draw_bernoulli(Element* output, Index count, Key key, Index threshold) {
  fill(output, count, key,
       [=](const Draw& draw, int part) { return draw.words[part] < threshold ? 1.0f : 0.0f; });
}
