// The kernels that Python calls. Each checks its sizes, and accepts any strides. One that returns
// false or an empty optional has declined, and leaves the call to the numpy form.
//
// `mixed` rounds the operands of products to bfloat16. Images come back channels-last.
//
// Given 16-bit floats, a kernel computes in float32. An `AnyOutput` is then rounded to the format
// of the input, and an `Output`, such as a gradient that sums, is left for the caller to round.
#pragma once

#include <tuple>

#include "formats.h"
#include "windows.h"

namespace typedtensor {

// numpy's bool, of which any byte but zero is true.
enum class Truth : std::uint8_t { no = 0 };
using Mask = Array<const Truth>;

// matmul.cpp
std::optional<AnyOutput> matmul(const AnyInput& left, const AnyInput& right, bool mixed);
MaybeOutput wide_matmul(const AnyInput& left, const AnyInput& right, bool mixed);
AnyOutput affine(const AnyInput& input, const AnyInput& weight, const MaybeAnyInput& bias,
                 bool mixed);
std::tuple<MaybeOutput, MaybeOutput, MaybeOutput> affine_gradients(const AnyInput& grad,
                                                                   const AnyInput& input,
                                                                   const AnyInput& weight,
                                                                   bool mixed, bool of_input,
                                                                   bool of_weight, bool of_bias);

// convolution.cpp
Output convolve(Input input, Input weight, const MaybeInput& bias, const Windows& windows,
                Index groups, bool mixed);
Output convolve_to_input(Input output, Input weight, const Windows& windows, Index groups,
                         bool mixed);
Output convolve_to_weight(Input output, Input input, const Windows& windows, Index groups,
                          bool mixed);

// pooling.cpp. The maxima come with the tap that won each, and a divisor of 0 means none.
std::optional<std::tuple<Output, Array<std::uint8_t>>> window_maxima(const Input& input,
                                                                     const Windows& windows);
Output window_maxima_gradient(const Input& grad, const Array<const std::uint8_t>& winners,
                              const Windows& windows);
Output window_means(const Input& input, const Windows& windows, bool count_padding, Index divisor);
Output window_means_gradient(const Input& grad, const Windows& windows, bool count_padding,
                             Index divisor);

// resampling.cpp. Both tables are (taps, outputs), and a source one past the end is unused.
Output resample(const Input& input, Index dim, const Labels& sources, const Input& weights);

// normalization.cpp. Gradients are those of the input, the weight and the bias.
AnyOutput normalize_rows(const AnyInput& input, const MaybeAnyInput& weight,
                         const MaybeAnyInput& bias, float eps, bool centered);
std::tuple<AnyOutput, Output, Output> normalize_rows_gradients(const AnyInput& grad,
                                                               const AnyInput& input,
                                                               const MaybeAnyInput& weight,
                                                               float eps, bool centered);
std::tuple<Output, Output> channel_moments(const Input& input);
Output normalize_channels(const Input& input, const Input& mean, const Input& variance,
                          const MaybeInput& weight, const MaybeInput& bias, float eps);
std::tuple<Output, Output, Output> normalize_channels_gradients(
    const Input& grad, const Input& input, const Input& mean, const Input& variance,
    const MaybeInput& weight, float eps, bool moments_are_own);

// softmax.cpp. The losses come with each row's peak and sum of exponentials.
AnyOutput softmax(const AnyInput& input, Index along, bool logarithm);
AnyOutput softmax_gradient(const AnyInput& grad, const AnyInput& result, Index along,
                           bool logarithm);
std::optional<std::tuple<Output, Output>> label_losses(const Input& logits, const Labels& labels,
                                                       Index ignored);
Output label_losses_gradient(const Input& grad, const Input& logits, const Labels& labels,
                             const Input& summaries, Index ignored);

// attention.cpp. Groups of the query's heads may share a head of keys and values, whose gradients
// still have one for each of the query's. dropout.h explains the last three arguments.
AnyOutput attend(const AnyInput& query, const AnyInput& key, const AnyInput& value,
                 const MaybeAnyInput& added, const std::optional<Mask>& visible, bool is_causal,
                 float scale, bool mixed, Index seed, Index threshold, float gain);
std::tuple<Output, Output, Output, MaybeOutput> attend_gradients(
    const AnyInput& grad, const AnyInput& query, const AnyInput& key, const AnyInput& value,
    const MaybeAnyInput& added, const std::optional<Mask>& visible, bool is_causal, float scale,
    bool mixed, bool of_mask, Index seed, Index threshold, float gain);

// recurrent.cpp. The next state comes with the opened gates, which its gradient needs.
std::tuple<Output, Output, Output> lstm_gates(Input by_input, Input by_hidden, Input cell);
std::tuple<Output, Output> lstm_gates_gradients(MaybeInput hidden_grad, MaybeInput cell_grad,
                                                Input gates, Input cell);
std::tuple<Output, Output> gru_gates(Input by_input, Input by_hidden, Input hidden);
std::tuple<Output, Output, Output> gru_gates_gradients(Input grad, Input gates, Input hidden);
// A layer's steps, which have `sizes` rows each. `gates` starts as the projection of the input. The
// results are the output, the last state, and for the gradient the states that the steps read.
std::tuple<Output, Output, Output, Output, Output> lstm_sweep(
    const Output& gates, const Input& first_hidden, const Input& first_cell, const Input& weight,
    const MaybeInput& bias, const Labels& sizes, bool reverse, bool mixed);
std::tuple<Output, Output, Output, Output> gru_sweep(Input by_input, const Input& first_hidden,
                                                     const Input& weight, const MaybeInput& bias,
                                                     const Labels& sizes, bool reverse, bool mixed);
// The gradients of the projections, and of the first state.
std::tuple<Output, Output, Output> lstm_sweep_gradients(
    MaybeInput output_grad, const Input& last_hidden_grad, const Input& last_cell_grad, Input gates,
    Input cells, const Input& weight, const Labels& sizes, bool reverse, bool mixed);
std::tuple<Output, Output, Output> gru_sweep_gradients(MaybeInput output_grad,
                                                       const Input& last_hidden_grad, Input gates,
                                                       Input hiddens, const Input& weight,
                                                       const Labels& sizes, bool reverse,
                                                       bool mixed);

// optimizers.cpp
bool adam_update(const Output& parameter, const Input& grad, const Output& mean,
                 const Output& square, float step_size, float mean_rate, float square_rate,
                 float spread_scale, float eps, float coupled_decay, float kept_share);
bool sgd_update(const Output& parameter, const Input& grad, const MaybeOutput& velocity,
                bool is_first, float rate, float momentum, float dampening, float decay,
                bool nesterov);

}  // namespace typedtensor
