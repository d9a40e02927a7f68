// The gates of LSTM and GRU cells, given the projections of the input and of the hidden state.
#include "copying.h"
#include "functions.h"
#include "kernels.h"

namespace typedtensor {
namespace {

// A vector's worth of units, in one row of the batch.
struct Units {
  Index row, width, at, count;

  // Arrays are row-major, with one stretch of `width` columns for each gate.
  template <class T>
  Vector read(const Array<T>& array, Index gate = 0) const {
    return load(array.data + row * array.shape[1] + gate * width + at, count);
  }
  Vector read_or_zero(const MaybeInput& array) const { return array ? read(*array) : Vector{}; }
  void write(const Output& array, Vector value, Index gate = 0) const {
    store(array.data + row * array.shape[1] + gate * width + at, value, count);
  }
};

// Several short passes overlap better in the processor than one long chain of dependent steps.
template <class... Pass>
void for_each_units(const Input& state, const Pass&... passes) {
  const Index width = state.shape[1];
  parallel_for(state.shape[0], 16 * width, [&](Range rows) {
    const auto run = [&](const auto& pass) {
      for (Index row = rows.start; row < rows.stop; ++row) {
        for_each_vector({0, width},
                        [&](Index at, Index count) { pass(Units{row, width, at, count}); });
      }
    };
    (run(passes), ...);
  });
}

Dims gates_shape(const Input& state, Index gates) {
  require(state.rank() == 2, "the state must be a batch of vectors");
  return {state.shape[0], gates * state.shape[1]};
}

Input as_gates(const Input& array, const Input& state, Index gates) {
  return laid_out(array, Layout::row_major(gates_shape(state, gates)));
}

enum LstmGate { admit, keep, candidate, emit };
// The last is kept for the gradient only.
enum GruGate { reset, retain, fresh, fresh_by_hidden };

}  // namespace

std::tuple<Output, Output, Output> lstm_gates(Input by_input, Input by_hidden, Input cell) {
  by_input = as_gates(by_input, cell, 4);
  by_hidden = as_gates(by_hidden, cell, 4);
  cell = row_major(cell);
  const Output next_hidden = Output::empty(cell.shape), next_cell = Output::empty(cell.shape);
  const Output gates = Output::empty(by_input.shape);
  for_each_units(
      cell,
      [&](Units units) {
        const auto sum = [&](LstmGate gate) {
          return units.read(by_input, gate) + units.read(by_hidden, gate);
        };
        const Vector admitted = sigmoid(sum(admit)), kept = sigmoid(sum(keep));
        const Vector proposed = hyperbolic_tangent(sum(candidate)), emitted = sigmoid(sum(emit));
        units.write(next_cell, kept * units.read(cell) + admitted * proposed);
        units.write(gates, admitted, admit);
        units.write(gates, kept, keep);
        units.write(gates, proposed, candidate);
        units.write(gates, emitted, emit);
      },
      [&](Units units) {
        units.write(next_hidden,
                    units.read(gates, emit) * hyperbolic_tangent(units.read(next_cell)));
      });
  return {next_hidden, next_cell, gates};
}

std::tuple<Output, Output> lstm_gates_gradients(MaybeInput hidden_grad, MaybeInput cell_grad,
                                                Input gates, Input cell) {
  gates = as_gates(gates, cell, 4);
  cell = row_major(cell);
  if (hidden_grad) hidden_grad = as_gates(*hidden_grad, cell, 1);
  if (cell_grad) cell_grad = as_gates(*cell_grad, cell, 1);
  const Output gates_grad = Output::empty(gates.shape), earlier_grad = Output::empty(cell.shape);
  for_each_units(cell, [&](Units units) {
    const Vector admitted = units.read(gates, admit), kept = units.read(gates, keep);
    const Vector proposed = units.read(gates, candidate), emitted = units.read(gates, emit);
    const Vector earlier = units.read(cell), arriving = units.read_or_zero(hidden_grad);
    const Vector squashed = hyperbolic_tangent(kept * earlier + admitted * proposed);
    const Vector slope =
        units.read_or_zero(cell_grad) + arriving * emitted * (1 - squashed * squashed);
    units.write(gates_grad, slope * proposed * admitted * (1 - admitted), admit);
    units.write(gates_grad, slope * earlier * kept * (1 - kept), keep);
    units.write(gates_grad, slope * admitted * (1 - proposed * proposed), candidate);
    units.write(gates_grad, arriving * squashed * emitted * (1 - emitted), emit);
    units.write(earlier_grad, slope * kept);
  });
  return {gates_grad, earlier_grad};
}

std::tuple<Output, Output> gru_gates(Input by_input, Input by_hidden, Input hidden) {
  by_input = as_gates(by_input, hidden, 3);
  by_hidden = as_gates(by_hidden, hidden, 3);
  hidden = row_major(hidden);
  const Output next = Output::empty(hidden.shape), gates = Output::empty(gates_shape(hidden, 4));
  for_each_units(hidden, [&](Units units) {
    const Vector let_in = sigmoid(units.read(by_input, reset) + units.read(by_hidden, reset));
    const Vector kept = sigmoid(units.read(by_input, retain) + units.read(by_hidden, retain));
    const Vector recalled = units.read(by_hidden, fresh);
    const Vector proposed = hyperbolic_tangent(units.read(by_input, fresh) + let_in * recalled);
    units.write(next, proposed + kept * (units.read(hidden) - proposed));
    units.write(gates, let_in, reset);
    units.write(gates, kept, retain);
    units.write(gates, proposed, fresh);
    units.write(gates, recalled, fresh_by_hidden);
  });
  return {next, gates};
}

std::tuple<Output, Output, Output> gru_gates_gradients(Input grad, Input gates, Input hidden) {
  gates = as_gates(gates, hidden, 4);
  grad = as_gates(grad, hidden, 1);
  hidden = row_major(hidden);
  const Output by_input_grad = Output::empty(gates_shape(hidden, 3));
  const Output by_hidden_grad = Output::empty(by_input_grad.shape);
  const Output hidden_grad = Output::empty(hidden.shape);
  for_each_units(hidden, [&](Units units) {
    const Vector let_in = units.read(gates, reset), kept = units.read(gates, retain);
    const Vector proposed = units.read(gates, fresh), arriving = units.read(grad);
    const Vector fresh_slope = arriving * (1 - kept) * (1 - proposed * proposed);
    const Vector reset_slope =
        fresh_slope * units.read(gates, fresh_by_hidden) * let_in * (1 - let_in);
    const Vector retain_slope = arriving * (units.read(hidden) - proposed) * kept * (1 - kept);
    for (const Output* target : {&by_input_grad, &by_hidden_grad}) {
      units.write(*target, reset_slope, reset);
      units.write(*target, retain_slope, retain);
    }
    units.write(by_input_grad, fresh_slope, fresh);
    units.write(by_hidden_grad, fresh_slope * let_in, fresh);
    units.write(hidden_grad, arriving * kept);
  });
  return {by_input_grad, by_hidden_grad, hidden_grad};
}

}  // namespace typedtensor
