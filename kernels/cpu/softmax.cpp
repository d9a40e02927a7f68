// Softmax, its logarithm, and cross-entropy.
#include "softmax.h"

#include <atomic>
#include <cmath>

#include "copying.h"
#include "kernels.h"

namespace typedtensor {
namespace {

// Calls `visit(start, length, target)` for each row of a layout whose `dim` is innermost. The
// result is put in the order of `model`.
template <class Visit>
Input map_rows(const Layout& layout, int dim, const Layout& model, const Visit& visit) {
  const Output result = Output::empty(layout);
  const Index length = layout.shape[dim];
  parallel_for(layout.shape.with(dim, 1).product(), 4 * round_up(length, lanes), [&](Range rows) {
    for (Index row = rows.start; row < rows.stop; ++row) {
      visit(row * length, length, result.data + row * length);
    }
  });
  return laid_out(result, model.compacted());
}

int checked_dim(const Input& input, Index dim) {
  require(-input.rank() <= dim && dim < input.rank(), "the dim is out of range");
  return dim < 0 ? dim + input.rank() : dim;
}

void check_labels(const Input& logits, const Labels& labels) {
  require(logits.rank() == 2 && labels.shape == logits.shape.first(1),
          "there must be one label for each row");
}

}  // namespace

Input softmax(const Input& input, Index along, bool logarithm) {
  const int dim = checked_dim(input, along);
  const Input source = laid_out(input, input.with_innermost(dim));
  return map_rows(source, dim, input, [&](Index start, Index length, float* target) {
    const float* row = source.data + start;
    const float peak = peak_of(row, length);
    const float sum = sum_exponentials(row, length, peak, logarithm ? nullptr : target);
    if (!logarithm) return scale_row(target, length, 1 / sum);
    const float log_sum = std::log(sum);
    for_each_vector({0, length}, [=](Index at, Index count) {
      store(target + at, load(row + at, count) - peak - log_sum, count);
    });
  });
}

Input softmax_gradient(const Input& grad, const Input& result, Index along, bool logarithm) {
  const int dim = checked_dim(result, along);
  const Input shares = laid_out(result, result.with_innermost(dim));
  const Input gradient = laid_out(grad, shares);
  return map_rows(shares, dim, result, [&](Index start, Index length, float* target) {
    const float *row = shares.data + start, *grads = gradient.data + start;
    if (!logarithm) return pull_back_softmax(grads, row, length, target);
    const auto arriving = [=](Index at, Index count) { return load(grads + at, count); };
    const float sum = sum_over({0, length}, arriving);
    for_each_vector({0, length}, [=](Index at, Index count) {
      store(target + at, arriving(at, count) - exponential(load(row + at, count)) * sum, count);
    });
  });
}

std::optional<std::tuple<Output, Output>> label_losses(const Input& logits, const Labels& labels,
                                                       Index ignored) {
  check_labels(logits, labels);
  const Input source = with_contiguous_rows(logits);
  const Index count = source.shape[0], classes = source.shape[1];
  const Output losses = Output::empty(Dims{count}), summaries = Output::empty(Dims{count, 2});
  std::atomic<bool> labels_fit{true};
  parallel_for(count, 4 * round_up(classes, lanes), [&](Range rows) {
    for (Index number = rows.start; number < rows.stop; ++number) {
      const float* row = source.data + number * source.strides[0];
      const float peak = summaries.data[2 * number] = peak_of(row, classes);
      const float sum = summaries.data[2 * number + 1] =
          sum_exponentials(row, classes, peak, nullptr);
      const std::int64_t label = labels.data[number * labels.strides[0]];
      if (label == ignored) {
        losses.data[number] = 0;
      } else if (0 <= label && label < classes) {
        losses.data[number] = std::log(sum) - (row[label] - peak);
      } else {
        labels_fit = false;
      }
    }
  });
  if (!labels_fit) return std::nullopt;
  return {{losses, summaries}};
}

Output label_losses_gradient(const Input& grad, const Input& logits, const Labels& labels,
                             const Input& summaries, Index ignored) {
  check_labels(logits, labels);
  const Input source = with_contiguous_rows(logits);
  const Index classes = source.shape[1];
  require(grad.shape == labels.shape && summaries.matches(Layout::row_major({source.shape[0], 2})),
          "the gradient has the wrong shape");
  const Output result = Output::empty(source.shape);
  parallel_for(source.shape[0], 4 * round_up(classes, lanes), [&](Range rows) {
    for (Index number = rows.start; number < rows.stop; ++number) {
      const std::int64_t label = labels.data[number * labels.strides[0]];
      require(label == ignored || (0 <= label && label < classes), "a label is out of range");
      const float arriving = label == ignored ? 0 : grad.data[number * grad.strides[0]];
      const float peak = summaries.data[2 * number];
      const float factor = arriving / summaries.data[2 * number + 1];
      const float* row = source.data + number * source.strides[0];
      float* target = result.data + number * classes;
      for_each_vector({0, classes}, [=](Index at, Index count) {
        store(target + at, exponential(load(row + at, count) - peak) * factor, count);
      });
      if (label != ignored) target[label] -= arriving;
    }
  });
  return result;
}

}  // namespace typedtensor
