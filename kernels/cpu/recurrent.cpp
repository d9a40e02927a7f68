// LSTMs and GRUs: one step of a cell, and all the steps of a layer.
#include "copying.h"
#include "gates.h"
#include "kernels.h"
#include "sweep.h"

namespace typedtensor {
namespace {

Dims gates_shape(const Input& state, Index gates) {
  require(state.rank() == 2, "the state must be a batch of vectors");
  return {state.shape[0], gates * state.shape[1]};
}

Input as_gates(const Input& array, const Input& state, Index gates) {
  return laid_out(array, Layout::row_major(gates_shape(state, gates)));
}

template <class Step>
void run_on_all(const Input& state, const Step& step) {
  const Index width = state.shape[1];
  parallel_for(state.shape[0], 16 * width, [&](Range rows) { step(rows, {0, width}); });
}

// A state that the steps of a layer change in place.
Output running_copy(const Input& state, const Dims& shape) {
  require(state.rank() == 2 && state.shape == shape, "the states do not fit together");
  const Output result = Output::empty(shape);
  copy(state, result);
  return result;
}

// Room for a state at every step.
Output history_of(const Input& state, const Input& steps) {
  require(steps.rank() == 2, "the steps must be the rows of a matrix");
  return Output::empty(state.shape.with(0, steps.shape[0]));
}

void record(const Output& state, const Output& history, Range step, Patch patch) {
  const Index width = state.shape[1];
  for (Index row = patch.rows.start; row < patch.rows.stop; ++row) {
    std::copy_n(state.data + row * width + patch.units.start, patch.units.size(),
                history.data + (step.start + row) * width + patch.units.start);
  }
}

// With no claim on the memory, whose count all threads would have to share.
template <class T>
Array<T> at(const Array<T>& array, Range step) {
  return {array, array.data + step.start * array.shape[1]};
}

template <class T>
Array<T> whole(const Array<T>& array) {
  return {array, array.data};
}

MaybeInput at(const MaybeInput& array, Range step) {
  return array ? MaybeInput(at(*array, step)) : std::nullopt;
}

const Input& checked_weight(const Input& weight, const Input& state, Index gates) {
  require(weight.shape == Dims{gates * state.shape[1], state.shape[1]},
          "the weight does not fit the state");
  return weight;
}

}  // namespace

std::tuple<Output, Output, Output> lstm_gates(Input by_input, Input by_hidden, Input cell) {
  const LstmStep step{
      as_gates(by_input, cell, 4),   as_gates(by_hidden, cell, 4), row_major(cell),
      Output::empty(by_input.shape), Output::empty(cell.shape),    Output::empty(cell.shape)};
  run_on_all(cell, step);
  return {step.next_hidden, step.next_cell, step.gates};
}

std::tuple<Output, Output> lstm_gates_gradients(MaybeInput hidden_grad, MaybeInput cell_grad,
                                                Input gates, Input cell) {
  gates = as_gates(gates, cell, kept_gates);
  if (hidden_grad) hidden_grad = as_gates(*hidden_grad, cell, 1);
  if (cell_grad) cell_grad = as_gates(*cell_grad, cell, 1);
  const Output gates_grad = Output::empty(gates.shape), earlier_grad = Output::empty(cell.shape);
  run_on_all(cell, LstmStepBack{hidden_grad, std::nullopt, cell_grad, gates, row_major(cell),
                                gates_grad, earlier_grad});
  return {gates_grad, earlier_grad};
}

std::tuple<Output, Output> gru_gates(Input by_input, Input by_hidden, Input hidden) {
  const GruStep step{as_gates(by_input, hidden, 3), as_gates(by_hidden, hidden, 3),
                     row_major(hidden), Output::empty(gates_shape(hidden, kept_gates)),
                     Output::empty(hidden.shape)};
  run_on_all(hidden, step);
  return {step.next, step.gates};
}

std::tuple<Output, Output, Output> gru_gates_gradients(Input grad, Input gates, Input hidden) {
  const Output by_input_grad = Output::empty(gates_shape(hidden, 3));
  const Output by_hidden_grad = Output::empty(by_input_grad.shape);
  const Output earlier_grad = Output::empty(hidden.shape);
  run_on_all(hidden, GruStepBack{as_gates(grad, hidden, 1), std::nullopt,
                                 as_gates(gates, hidden, kept_gates), row_major(hidden),
                                 by_input_grad, by_hidden_grad, earlier_grad});
  return {by_input_grad, by_hidden_grad, earlier_grad};
}

std::tuple<Output, Output, Output, Output, Output> lstm_sweep(
    const Output& gates, const Input& first_hidden, const Input& first_cell, const Input& weight,
    const MaybeInput& bias, const Labels& sizes, bool reverse, bool mixed) {
  const Output hidden = running_copy(first_hidden, first_cell.shape);
  const Output cell = running_copy(first_cell, hidden.shape);
  const Output output = history_of(hidden, gates);
  const Output hiddens = history_of(hidden, gates), cells = history_of(cell, gates);
  const Layout wanted = Layout::row_major(gates_shape(output, 4));
  require(gates.shape == wanted.shape && gates.matches(wanted), "the gates do not fit the state");
  const Sweep sweep(sizes, reverse, hidden, gates.shape[0]);
  const StepFactor factor(sweep, checked_weight(weight, hidden, 4).transposed(0, 1), 4, mixed);
  const Input biases = vector_of(bias, weight.shape[0]);
  const Output by_hidden = Output::empty(gates_shape(hidden, 4));
  sweep.run(
      [&](Range step, Patch patch) {
        record(hidden, hiddens, step, patch);
        record(cell, cells, step, patch);
      },
      [&](Range step, Patch patch) {
        factor.multiply(at(hiddens, step), by_hidden, patch, biases.data, false);
        LstmStep{at(gates, step), whole(by_hidden), whole(cell),
                 at(gates, step), whole(hidden),    whole(cell)}(patch.rows, patch.units);
        record(hidden, output, step, patch);
      });
  return {output, hidden, cell, hiddens, cells};
}

std::tuple<Output, Output, Output> lstm_sweep_gradients(
    MaybeInput output_grad, const Input& last_hidden_grad, const Input& last_cell_grad, Input gates,
    Input cells, const Input& weight, const Labels& sizes, bool reverse, bool mixed) {
  const Output hidden_grad = running_copy(last_hidden_grad, last_cell_grad.shape);
  const Output cell_grad = running_copy(last_cell_grad, hidden_grad.shape);
  gates = as_gates(gates, cells, kept_gates);
  cells = laid_out(cells, Layout::row_major(hidden_grad.shape.with(0, gates.shape[0])));
  if (output_grad) output_grad = as_gates(*output_grad, cells, 1);
  const Sweep sweep(sizes, !reverse, hidden_grad, gates.shape[0]);
  const StepFactor factor(sweep, checked_weight(weight, cells, 4), 1, mixed);
  const Output gates_grad = Output::empty(gates.shape);
  sweep.run(
      [&](Range step, Patch patch) {
        LstmStepBack{whole(hidden_grad), at(output_grad, step), whole(cell_grad), at(gates, step),
                     at(cells, step),    at(gates_grad, step),  whole(cell_grad)}(patch.rows,
                                                                                  patch.units);
      },
      [&](Range step, Patch patch) {
        factor.multiply(at(gates_grad, step), hidden_grad, patch, nullptr, false);
      });
  return {gates_grad, hidden_grad, cell_grad};
}

std::tuple<Output, Output, Output, Output> gru_sweep(Input by_input, const Input& first_hidden,
                                                     const Input& weight, const MaybeInput& bias,
                                                     const Labels& sizes, bool reverse,
                                                     bool mixed) {
  const Output hidden = running_copy(first_hidden, first_hidden.shape);
  const Output output = history_of(hidden, by_input), hiddens = history_of(hidden, by_input);
  by_input = as_gates(by_input, output, 3);
  const Sweep sweep(sizes, reverse, hidden, by_input.shape[0]);
  const StepFactor factor(sweep, checked_weight(weight, hidden, 3).transposed(0, 1), 3, mixed);
  const Input biases = vector_of(bias, weight.shape[0]);
  const Output by_hidden = Output::empty(gates_shape(hidden, 3));
  const Output gates = Output::empty(gates_shape(output, kept_gates));
  sweep.run([&](Range step, Patch patch) { record(hidden, hiddens, step, patch); },
            [&](Range step, Patch patch) {
              factor.multiply(at(hiddens, step), by_hidden, patch, biases.data, false);
              GruStep{at(by_input, step), whole(by_hidden), whole(hidden), at(gates, step),
                      whole(hidden)}(patch.rows, patch.units);
              record(hidden, output, step, patch);
            });
  return {output, hidden, gates, hiddens};
}

std::tuple<Output, Output, Output> gru_sweep_gradients(MaybeInput output_grad,
                                                       const Input& last_hidden_grad, Input gates,
                                                       Input hiddens, const Input& weight,
                                                       const Labels& sizes, bool reverse,
                                                       bool mixed) {
  const Output hidden_grad = running_copy(last_hidden_grad, last_hidden_grad.shape);
  gates = as_gates(gates, hiddens, kept_gates);
  hiddens = laid_out(hiddens, Layout::row_major(hidden_grad.shape.with(0, gates.shape[0])));
  if (output_grad) output_grad = as_gates(*output_grad, hiddens, 1);
  const Sweep sweep(sizes, !reverse, hidden_grad, gates.shape[0]);
  const StepFactor factor(sweep, checked_weight(weight, hiddens, 3), 1, mixed);
  const Output by_input_grad = Output::empty(gates_shape(hiddens, 3));
  const Output by_hidden_grad = Output::empty(by_input_grad.shape);
  sweep.run(
      [&](Range step, Patch patch) {
        GruStepBack{whole(hidden_grad), at(output_grad, step),   at(gates, step),
                    at(hiddens, step),  at(by_input_grad, step), at(by_hidden_grad, step),
                    whole(hidden_grad)}(patch.rows, patch.units);
      },
      [&](Range step, Patch patch) {
        factor.multiply(at(by_hidden_grad, step), hidden_grad, patch, nullptr, true);
      });
  return {by_input_grad, by_hidden_grad, hidden_grad};
}

}  // namespace typedtensor
