// The gates of LSTM and GRU cells, given the projections of the input and of the hidden state.
//
// A row of gates has a stretch of `width` columns for each. A thread reads all that it needs of one
// unit before it writes, so a result may take the place of the argument that it follows from.
#include "common.cuh"

__device__ inline float sigmoid(float value) { return 1 / (1 + expf(-value)); }

__device__ inline float or_zero(const Element* array, Index at) {
  return array ? widened(array[at]) : 0;
}

__device__ inline void write_if_wanted(Element* array, Index at, Element value) {
  if (array) array[at] = value;
}

// One unit in one row of the batch, where states are at `at`.
struct Unit {
  Index at, width;

  __device__ Index column(int gate) const { return gate * width + at % width; }
  __device__ Index of(int gate, int gates) const {
    return at / width * gates * width + column(gate);
  }
  __device__ float biased(const float* sums, const Element* bias, int gate, int gates) const {
    return sums[of(gate, gates)] + or_zero(bias, column(gate));
  }
};

enum LstmGate { admit, keep, candidate, emit };
// The last is kept for the gradient only.
enum GruGate { reset, retain, fresh, fresh_by_hidden };

// In a layer, `output`, `hiddens` and `cells` get the next hidden state and the states before it.
extern "C" __global__ void lstm_gates(const float* by_input, const float* by_hidden,
                                      const Element* input_bias, const Element* hidden_bias,
                                      float* gates, const Element* hidden, const Element* cell,
                                      Element* next_hidden, Element* next_cell, Element* output,
                                      Element* hiddens, Element* cells, Index count, Index width) {
  for (Index at : share_of_grid(count)) {
    const Unit unit{at, width};
    const auto sum = [&](LstmGate gate) {
      return unit.biased(by_input, input_bias, gate, 4) +
             unit.biased(by_hidden, hidden_bias, gate, 4);
    };
    const float opened[] = {sigmoid(sum(admit)), sigmoid(sum(keep)), tanhf(sum(candidate)),
                            sigmoid(sum(emit))};
    const float next = opened[keep] * widened(cell[at]) + opened[admit] * opened[candidate];
    if (hiddens) hiddens[at] = hidden[at];
    write_if_wanted(cells, at, cell[at]);
    for (int gate = 0; gate < 4; ++gate) gates[unit.of(gate, 4)] = opened[gate];
    next_cell[at] = rounded(next);
    next_hidden[at] = rounded(opened[emit] * tanhf(next));
    write_if_wanted(output, at, next_hidden[at]);
  }
}

// The gradients that arrive are optional. In a layer, a product then adds to `earlier_hidden_grad`.
extern "C" __global__ void lstm_gates_backward(const Element* output_grad,
                                               const Element* hidden_grad, const Element* cell_grad,
                                               const float* gates, const Element* cell,
                                               Element* gates_grad, Element* earlier_hidden_grad,
                                               Element* earlier_cell_grad, Index count,
                                               Index width) {
  for (Index at : share_of_grid(count)) {
    const Unit unit{at, width};
    const float admitted = gates[unit.of(admit, 4)], kept = gates[unit.of(keep, 4)];
    const float proposed = gates[unit.of(candidate, 4)], emitted = gates[unit.of(emit, 4)];
    const float earlier = widened(cell[at]), squashed = tanhf(kept * earlier + admitted * proposed);
    const float arriving = or_zero(output_grad, at) + or_zero(hidden_grad, at);
    const float slope = or_zero(cell_grad, at) + arriving * emitted * (1 - squashed * squashed);
    gates_grad[unit.of(admit, 4)] = rounded(slope * proposed * admitted * (1 - admitted));
    gates_grad[unit.of(keep, 4)] = rounded(slope * earlier * kept * (1 - kept));
    gates_grad[unit.of(candidate, 4)] = rounded(slope * admitted * (1 - proposed * proposed));
    gates_grad[unit.of(emit, 4)] = rounded(arriving * squashed * emitted * (1 - emitted));
    write_if_wanted(earlier_hidden_grad, at, rounded(0));
    earlier_cell_grad[at] = rounded(slope * kept);
  }
}

extern "C" __global__ void gru_gates(const float* by_input, const float* by_hidden,
                                     const Element* input_bias, const Element* hidden_bias,
                                     float* gates, const Element* hidden, Element* next_hidden,
                                     Element* output, Element* hiddens, Index count, Index width) {
  for (Index at : share_of_grid(count)) {
    const Unit unit{at, width};
    const auto seen = [&](GruGate gate) { return unit.biased(by_input, input_bias, gate, 3); };
    const auto known = [&](GruGate gate) { return unit.biased(by_hidden, hidden_bias, gate, 3); };
    const float let_in = sigmoid(seen(reset) + known(reset)), recalled = known(fresh);
    const float kept = sigmoid(seen(retain) + known(retain));
    const float proposed = tanhf(seen(fresh) + let_in * recalled);
    const float opened[] = {let_in, kept, proposed, recalled};
    write_if_wanted(hiddens, at, hidden[at]);
    for (int gate = 0; gate < 4; ++gate) gates[unit.of(gate, 4)] = opened[gate];
    next_hidden[at] = rounded(proposed + kept * (widened(hidden[at]) - proposed));
    write_if_wanted(output, at, next_hidden[at]);
  }
}

extern "C" __global__ void gru_gates_backward(const Element* output_grad,
                                              const Element* hidden_grad, const float* gates,
                                              const Element* hidden, Element* by_input_grad,
                                              Element* by_hidden_grad, Element* earlier_hidden_grad,
                                              Index count, Index width) {
  for (Index at : share_of_grid(count)) {
    const Unit unit{at, width};
    const float let_in = gates[unit.of(reset, 4)], kept = gates[unit.of(retain, 4)];
    const float proposed = gates[unit.of(fresh, 4)], recalled = gates[unit.of(fresh_by_hidden, 4)];
    const float arriving = or_zero(output_grad, at) + or_zero(hidden_grad, at);
    const float fresh_slope = arriving * (1 - kept) * (1 - proposed * proposed);
    const float slopes[] = {fresh_slope * recalled * let_in * (1 - let_in),
                            arriving * (widened(hidden[at]) - proposed) * kept * (1 - kept),
                            fresh_slope};
    for (int gate = 0; gate < 3; ++gate) {
      by_input_grad[unit.of(gate, 3)] = rounded(slopes[gate]);
      by_hidden_grad[unit.of(gate, 3)] = rounded(slopes[gate] * (gate == fresh ? let_in : 1));
    }
    earlier_hidden_grad[at] = rounded(arriving * kept);
  }
}
