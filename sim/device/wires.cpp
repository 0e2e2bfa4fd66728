// The currents I through the cells satisfy I / g + Z I = V, where Z I is the voltage lost in the wires. With
// I = sqrt(g) u that is symmetric and positive definite, and conjugate gradients solve it for several rows at once.
#include "sim/device/wires.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "sim/device/cloned.h"

namespace pimcc::device {
namespace {

constexpr int64_t kLanes = 16;  // driven rows
constexpr float kTolerance = 1e-4F;
constexpr int kMostIterations = 2000;

/// A value for each driven row.
using Lanes = float __attribute__((vector_size(kLanes * sizeof(float)), aligned(sizeof(float))));
struct Entry {
  Lanes of = {};
};
using Field = std::vector<Entry>;  // by cell

struct Circuit {
  int64_t rows;
  int64_t columns;
  float row_segment;
  float column_segment;
  std::vector<float> roots;  // of the conductances
};

/// image = u + sqrt(g) Z sqrt(g) u. A segment carries the currents of all cells beyond it, and a cell loses the
/// voltage of all segments before it.
PIMCC_CLONED void apply_circuit(const Circuit& circuit, const Field& u, Field& image) {
  const auto& [rows, columns, row_segment, column_segment, roots] = circuit;
  Field line(columns);
  for (int64_t row = 0, cell = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column, ++cell)
      image[cell].of = line[column].of += u[cell].of * roots[cell];
  }
  Field column_loss(columns);
  for (int64_t first = (rows - 1) * columns; first >= 0; first -= columns) {
    Lanes current = {};
    for (int64_t column = columns - 1; column >= 0; --column)
      line[column].of = current += u[first + column].of * roots[first + column];
    Lanes row_loss = {};
    for (int64_t column = 0, cell = first; column < columns; ++column, ++cell) {
      row_loss += line[column].of;
      column_loss[column].of += image[cell].of;
      image[cell].of = u[cell].of + (row_loss * row_segment + column_loss[column].of * column_segment) * roots[cell];
    }
  }
}

/// Adds to the first `columns` entries of `outputs` the currents for the rows from `first_row`.
PIMCC_CLONED void solve(const Circuit& circuit, int64_t first_row, Field& outputs) {
  constexpr float kTiny = 1e-30F;  // keeps a row without conductance from dividing by zero
  const int64_t columns = circuit.columns;
  Field residual(circuit.roots.size());
  Lanes error = {};
  for (int64_t lane = 0; lane < std::min(kLanes, circuit.rows - first_row); ++lane) {
    for (int64_t cell = (first_row + lane) * columns; cell < (first_row + lane + 1) * columns; ++cell) {
      residual[cell].of[lane] = circuit.roots[cell];
      error[lane] += circuit.roots[cell] * circuit.roots[cell];
    }
  }
  const Lanes goal = error * (kTolerance * kTolerance);
  Field direction = residual;
  Field image(residual.size());
  for (int iteration = 0; iteration < kMostIterations; ++iteration) {
    apply_circuit(circuit, direction, image);
    Lanes curvature = {};
    for (size_t cell = 0; cell < image.size(); ++cell) curvature += direction[cell].of * image[cell].of;
    const Lanes stride = error / (curvature + kTiny);
    Lanes next_error = {};
    for (int64_t row = 0, cell = 0; row < circuit.rows; ++row) {
      for (int64_t column = 0; column < columns; ++column, ++cell) {
        outputs[column].of += stride * direction[cell].of * circuit.roots[cell];
        residual[cell].of -= stride * image[cell].of;
        next_error += residual[cell].of * residual[cell].of;
      }
    }
    bool is_solved = true;
    for (int64_t lane = 0; lane < kLanes; ++lane) is_solved = is_solved && next_error[lane] <= goal[lane];
    if (is_solved) return;
    const Lanes kept = next_error / (error + kTiny);
    for (size_t cell = 0; cell < image.size(); ++cell)
      direction[cell].of = residual[cell].of + kept * direction[cell].of;
    error = next_error;
  }
}

}  // namespace

void apply_wire_resistance(std::span<float> cells, int64_t columns, Segments segments) {
  Circuit circuit{std::ssize(cells) / columns, columns, static_cast<float>(segments.in_rows),
                  static_cast<float>(segments.in_columns)};
  for (float& cell : cells) {
    circuit.roots.push_back(std::sqrt(std::max(cell, 0.0F)));
    cell = std::min(cell, 0.0F);  // noise can take a cell below 0; that part bypasses the wires
  }
  for (int64_t first = 0; first < circuit.rows; first += kLanes) {
    Field outputs(columns);
    solve(circuit, first, outputs);
    for (int64_t row = first; row < std::min(first + kLanes, circuit.rows); ++row) {
      for (int64_t column = 0; column < columns; ++column)
        cells[row * columns + column] += outputs[column].of[row - first];
    }
  }
}

}  // namespace pimcc::device
