// The special cases of convolution. All take volumes, and fill a result that is given.
#pragma once

#include "windows.h"

namespace typedtensor {

// One filter for each channel. Results are channels-last, and the weight's gradient is (C, taps).
namespace depthwise {

void convolve(const Input& input, const Input& weight, const float* bias, const Windows& windows,
              const Output& result);
void convolve_to_input(const Input& output, const Input& weight, const Windows& windows,
                       const Output& result);
void convolve_to_weight(const Input& output, const Input& input, const Windows& windows,
                        const Output& result);

}  // namespace depthwise

// One group, with each output summed over its own window.
namespace direct {

void convolve(const Input& input, const Input& weight, const float* bias, const Windows& windows,
              bool mixed, const Output& result);

}  // namespace direct

// 3x3 filters with stride 1, in a quarter of the multiplications.
//
// Winograd's transforms spread rounding errors over a whole tile, so results that would suffer are
// computed again directly. Where that is most of them, these return false and leave it to the
// caller.
namespace winograd {

bool is_worthwhile(const Windows& windows, Index batch, Index channels, Index filters);

bool convolve(const Input& input, const Input& weight, const float* bias, const Windows& windows,
              bool mixed, const Output& result);
bool convolve_to_input(const Input& output, const Input& weight, const Windows& windows, bool mixed,
                       const Output& result);
bool convolve_to_weight(const Input& output, const Input& input, const Windows& windows, bool mixed,
                        const Output& result);

}  // namespace winograd
}  // namespace typedtensor
