#include "gates.h"

#include "functions.h"

namespace typedtensor {
namespace {

// A vector's worth of units, in one row of the batch.
struct Units {
  Index row, width, at, count;

  template <class T>
  Vector read(const Array<T>& array, Index gate = 0) const {
    return load(array.data + row * array.shape.values[1] + gate * width + at, count);
  }
  Vector read_or_zero(const MaybeInput& array) const { return array ? read(*array) : Vector{}; }
  void write(const Output& array, Vector value, Index gate = 0) const {
    store(array.data + row * array.shape.values[1] + gate * width + at, value, count);
  }
};

// Several short passes overlap better in the processor than one long chain of dependent steps.
template <class... Pass>
void for_each_units(const Input& state, Range rows, Range units, const Pass&... passes) {
  const Index width = state.shape[1];
  for (Index row = rows.start; row < rows.stop; ++row) {
    (for_each_vector(units, [&](Index at, Index count) { passes(Units{row, width, at, count}); }),
     ...);
  }
}

enum LstmGate { admit, keep, candidate, emit };
enum GruGate { reset, retain, fresh, fresh_by_hidden };

}  // namespace

void LstmStep::operator()(Range rows, Range range) const {
  const auto sum = [&](Units units, LstmGate gate) {
    return units.read(by_input, gate) + units.read(by_hidden, gate);
  };
  const auto opening = [&](LstmGate gate) {
    return [&, gate](Units units) { units.write(gates, sigmoid(sum(units, gate)), gate); };
  };
  for_each_units(
      cell, rows, range, opening(admit), opening(keep), opening(emit),
      [&](Units units) {
        const Vector proposed = hyperbolic_tangent(sum(units, candidate));
        units.write(gates, proposed, candidate);
        units.write(next_cell, units.read(gates, keep) * units.read(cell) +
                                   units.read(gates, admit) * proposed);
      },
      [&](Units units) {
        units.write(next_hidden,
                    units.read(gates, emit) * hyperbolic_tangent(units.read(next_cell)));
      });
}

void LstmStepBack::operator()(Range rows, Range range) const {
  for_each_units(cell, rows, range, [&](Units units) {
    const Vector admitted = units.read(gates, admit), kept = units.read(gates, keep);
    const Vector proposed = units.read(gates, candidate), emitted = units.read(gates, emit);
    const Vector earlier = units.read(cell);
    const Vector arriving = units.read_or_zero(hidden_grad) + units.read_or_zero(output_grad);
    const Vector squashed = hyperbolic_tangent(kept * earlier + admitted * proposed);
    const Vector slope =
        units.read_or_zero(cell_grad) + arriving * emitted * (1 - squashed * squashed);
    units.write(gates_grad, slope * proposed * admitted * (1 - admitted), admit);
    units.write(gates_grad, slope * earlier * kept * (1 - kept), keep);
    units.write(gates_grad, slope * admitted * (1 - proposed * proposed), candidate);
    units.write(gates_grad, arriving * squashed * emitted * (1 - emitted), emit);
    units.write(earlier_grad, slope * kept);
  });
}

void GruStep::operator()(Range rows, Range range) const {
  for_each_units(hidden, rows, range, [&](Units units) {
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
}

void GruStepBack::operator()(Range rows, Range range) const {
  for_each_units(hidden, rows, range, [&](Units units) {
    const Vector let_in = units.read(gates, reset), kept = units.read(gates, retain);
    const Vector proposed = units.read(gates, fresh);
    const Vector arriving = units.read_or_zero(hidden_grad) + units.read_or_zero(output_grad);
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
    units.write(earlier_grad, arriving * kept);
  });
}

}  // namespace typedtensor
