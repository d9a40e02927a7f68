// Softmax, its logarithm, and cross-entropy.
#include "softmax.h"

#include <atomic>
#include <cmath>

#include "copying.h"
#include "kernels.h"

namespace typedtensor {
namespace {

// Calls `visit(rows..., length, target)` for each row of sources that have one
// layout, in which `dim` is innermost. The result has the order and the format of `model`.
template <class Visit, class... Others>
AnyOutput map_rows(int dim, const AnyInput& model, const Visit& visit, const AnyInput& source,
                   const Others&... others) {
  const bool is_in_order = source.matches(model.compacted());
  const AnyOutput result = is_in_order ? empty_in(model.data.format, model.compacted())
                                       : empty_in(Format::float32, source);
  const Index length = source.shape[dim];
  parallel_for(source.shape.with(dim, 1).product(), 4 * round_up(length, lanes), [&](Range rows) {
    const RunWriter writer(result.data, length);
    const auto through = [&](const auto&... readers) {
      for (Index row = rows.start; row < rows.stop; ++row) {
        writer.write(row * length, length, [&](float* target) {
          visit(readers.read(row * length, length)..., length, target);
        });
      }
    };
    through(RunReader(source.data, length), RunReader(others.data, length)...);
  });
  if (is_in_order) return result;
  const Output in_order = Output::empty(model.compacted());
  copy(Input(result, result.data.floats()), in_order);
  return narrowed(in_order, model.data.format);
}

int checked_dim(const Layout& input, Index dim) {
  require(-input.rank() <= dim && dim < input.rank(), "the dim is out of range");
  return dim < 0 ? dim + input.rank() : dim;
}

void check_labels(const Input& logits, const Labels& labels) {
  require(logits.rank() == 2 && labels.shape == logits.shape.first(1),
          "there must be one label for each row");
}

}  // namespace

AnyOutput softmax(const AnyInput& input, Index along, bool logarithm) {
  const int dim = checked_dim(input, along);
  const AnyInput source = readable_as(input, input.with_innermost(dim));
  const auto of_row = [&](const float* row, Index length, float* target) {
    const float peak = peak_of(row, length);
    const float sum = sum_exponentials(row, length, peak, logarithm ? nullptr : target);
    if (!logarithm) return scale_row(target, length, 1 / sum);
    const float log_sum = std::log(sum);
    for_each_vector({0, length}, [=](Index at, Index count) {
      store(target + at, load(row + at, count) - peak - log_sum, count);
    });
  };
  return map_rows(dim, input, of_row, source);
}

AnyOutput softmax_gradient(const AnyInput& grad, const AnyInput& result, Index along,
                           bool logarithm) {
  const int dim = checked_dim(result, along);
  const AnyInput shares = readable_as(result, result.with_innermost(dim));
  const AnyInput gradient = readable_as(grad, shares);
  const auto of_row = [&](const float* row, const float* grads, Index length, float* target) {
    if (!logarithm) return pull_back_softmax(grads, row, length, target);
    const auto arriving = [=](Index at, Index count) { return load(grads + at, count); };
    const float sum = sum_over({0, length}, arriving);
    for_each_vector({0, length}, [=](Index at, Index count) {
      store(target + at, arriving(at, count) - exponential(load(row + at, count)) * sum, count);
    });
  };
  return map_rows(dim, result, of_row, shares, gradient);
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
