// The gates of LSTM and GRU cells, given the projections of the input and of the hidden state.
//
// Each function works on some rows and units of one step. Arrays are row-major, with one stretch of
// columns for each gate, and a result may take the place of the argument that it follows from.
#pragma once

#include "array.h"

namespace typedtensor {

// Of both cells. A GRU has three, and keeps a fourth number for its gradient.
constexpr Index kept_gates = 4;

struct LstmStep {
  Input by_input, by_hidden, cell;
  Output gates, next_hidden, next_cell;

  void operator()(Range rows, Range units) const;
};

// The gradients of the hidden state add up, and each of the three that arrive may be missing.
struct LstmStepBack {
  MaybeInput hidden_grad, output_grad, cell_grad;
  Input gates, cell;
  Output gates_grad, earlier_grad;

  void operator()(Range rows, Range units) const;
};

struct GruStep {
  Input by_input, by_hidden, hidden;
  Output gates, next;

  void operator()(Range rows, Range units) const;
};

// `earlier_grad` lacks what flows through the projection of the hidden state.
struct GruStepBack {
  MaybeInput hidden_grad, output_grad;
  Input gates, hidden;
  Output by_input_grad, by_hidden_grad, earlier_grad;

  void operator()(Range rows, Range units) const;
};

}  // namespace typedtensor
