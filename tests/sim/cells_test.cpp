// Cells against IBM's own samples, wires against a direct solution, and the kernels against each other.
#include <doctest/doctest.h>

#include <cmath>
#include <cstring>
#include <random>

#include "ir/formats/chip_file.h"
#include "ir/target/cell_table.h"
#include "sim/device/cell_models.h"
#include "sim/device/column_loops.h"
#include "sim/device/digit_product.h"
#include "sim/device/wires.h"
#include "tests/support/refusals.h"

namespace pimcc::device {
namespace {

void check_cell(const Device& device, double target, double mean, double deviation) {
  constexpr int kDraws = 40'000;
  const CellSampler sampler(device);
  NoiseSource noise{1};
  double sum = 0;
  double squares = 0;
  for (int draw = 0; draw < kDraws; ++draw) {
    const double conductance = sampler.draw(target, noise).aged;
    sum += conductance;
    squares += conductance * conductance;
  }
  INFO("target ", target, " after ", device.drift_seconds, " s");
  CHECK(std::abs(sum / kDraws - mean) <= std::max(0.03 * mean, 0.001));
  CHECK(std::abs(std::sqrt(squares / kDraws - std::pow(sum / kDraws, 2)) - deviation) <=
        std::max(0.03 * deviation, 0.001));
}

TEST_CASE("the measured cells have the means and deviations of aihwkit's") {
  const Json expected = Json::read(PIMCC_SOURCE_DIR "/tests/data/cells_expected.json");
  for (const Json& row : expected.items()) {
    if (row.find("model") == nullptr) continue;
    Chip chip = load_chip("mesh64");
    apply_settings(chip,
                   {{"device.model", row.at("model").as_string()}, {"device.drift_time", row.at("seconds").dump()}});
    INFO(row.at("model").as_string());
    for (const Json& cell : row.at("cells").items())
      check_cell(chip.device, cell.at("target").as_double(), cell.at("mean").as_double(),
                 cell.at("deviation").as_double());
  }
}

TEST_CASE("a table is read between its targets and its times") {
  const std::string text = R"({"device": {"drift_time": 100}, "cell_table": [
    {"seconds": 10000, "cells": [{"target": 1, "mean": 0.6, "deviation": 0.3}, {"target": 0, "mean": 0, "deviation": 0}]},
    {"seconds": 1, "cells": [{"target": 0, "mean": 0, "deviation": 0}, {"target": 1, "mean": 1, "deviation": 0.1}]}]})";
  Chip chip = parse_chip(chip_to_line(parse_chip(text)));
  check_cell(chip.device, 0.5, 0.4, 0.1);
  chip.device.drift_seconds = 1e9;
  check_cell(chip.device, 1, 0.6, 0.3);
  CHECK_REFUSAL("the targets 0 and 1", parse_chip(R"({"cell_table": [{"seconds": 1, "cells": []}]})"));
  CHECK_REFUSAL("give a chip file with a 'cell_table'", parse_chip(R"({"device": {"model": "table"}})"));
  CHECK_REFUSAL("did you mean 'reram'", parse_chip(R"({"device": {"model": "rram"}})"));
}

/// Kirchhoff's law at both ends of every cell, by elimination. Returns the columns' currents.
std::vector<double> solve_directly(const std::vector<float>& cells, int columns, Segments segments,
                                   const std::vector<double>& volts) {
  const int count = static_cast<int>(cells.size());
  const int nodes = 2 * count;
  std::vector matrix(nodes, std::vector<double>(nodes + 1));
  const auto join = [&](int a, int b, double conductance) {
    matrix[a][a] += conductance;
    matrix[b][b] += conductance;
    matrix[a][b] -= conductance;
    matrix[b][a] -= conductance;
  };
  const auto [in_rows, in_columns] = segments;
  const auto hold = [&](int node, double volt, double segment) {
    matrix[node][node] += 1 / segment;
    matrix[node][nodes] += volt / segment;
  };
  for (int cell = 0; cell < count; ++cell) {
    join(cell, count + cell, cells[cell]);
    cell % columns == 0 ? hold(cell, volts[cell / columns], in_rows) : join(cell, cell - 1, 1 / in_rows);
    cell + columns >= count ? hold(count + cell, 0, in_columns)
                            : join(count + cell, count + cell + columns, 1 / in_columns);
  }
  for (int pivot = 0; pivot < nodes; ++pivot) {
    for (int row = 0; row < nodes; ++row) {
      const double factor = matrix[row][pivot] / matrix[pivot][pivot];
      for (int at = pivot; at <= nodes && row != pivot && factor != 0; ++at)
        matrix[row][at] -= factor * matrix[pivot][at];
    }
  }
  std::vector<double> currents;
  for (int node = nodes - columns; node < nodes; ++node)
    currents.push_back(matrix[node][nodes] / matrix[node][node] / in_columns);
  return currents;
}

TEST_CASE("wire resistance agrees with a direct solution of the circuit") {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> uniform;
  for (const auto& [rows, columns] : {std::pair{1, 1}, {3, 9}, {19, 5}}) {
    for (const Segments segments : {Segments{1e-3, 1e-3}, {0.05, 0.05}, {2, 2}, {0.3, 0.01}, {0.01, 0.3}}) {
      std::vector<float> cells(static_cast<size_t>(rows) * columns);
      std::vector<double> volts(rows);
      for (float& cell : cells) cell = random() % 4 == 0 ? 0 : uniform(random);
      for (double& volt : volts) volt = uniform(random);
      const std::vector<double> expected = solve_directly(cells, columns, segments, volts);
      apply_wire_resistance(cells, columns, segments);
      for (int column = 0; column < columns; ++column) {
        double current = 0;
        for (int row = 0; row < rows; ++row) current += volts[row] * cells[row * columns + column];
        CHECK(std::abs(current - expected[column]) <= 0.01 * expected[column] + 1e-9);
      }
    }
  }
}

TEST_CASE("every kind of dot product gives the exact sums") {
  std::mt19937 random(2);
  for (const auto& [top_cell, top_digit] : {std::pair{255, 63}, {3, 1}, {255, 255}, {4095, 15}, {-15, 1}, {-127, 63}}) {
    const int rows = 1 + static_cast<int>(random() % 70);
    const int width = 1 + static_cast<int>(random() % 130);
    std::vector<float> cells(static_cast<size_t>(rows) * width);
    std::vector<int32_t> codes(DigitProduct::kLines * rows);
    for (float& cell : cells)
      cell = static_cast<float>(random() % 2 == 0 ? top_cell : static_cast<int>(random() % std::abs(top_cell)));
    for (int32_t& code : codes) code = random() % 2 == 0 ? top_digit : 0;
    const DigitProduct product = DigitProduct::pack(cells, width, top_digit).value();
    std::vector<int32_t> lines(DigitProduct::kLines * product.words());
    std::vector<int32_t> expected(DigitProduct::kLines * product.padded_width());
    for (int line = 0; line < DigitProduct::kLines; ++line) {
      write_digits(std::span(codes).subspan(line * rows, rows), {0, top_digit}, product.has_bytes(),
                   &lines[line * product.words()]);
      for (int cell = 0; cell < rows * width; ++cell)
        expected[line * product.padded_width() + cell % width] +=
            codes[line * rows + cell / width] * static_cast<int32_t>(cells[cell]);
    }
    for (const DotUnit unit : dot_units()) {
      std::vector<int32_t> sums(expected.size());
      product.multiply(lines.data(), sums.data(), unit);
      for (int line = 0; line < DigitProduct::kLines; ++line)
        std::fill_n(&sums[line * product.padded_width()] + width, product.padded_width() - width, 0);  // of no column
      CHECK(sums == expected);
    }
  }
}

}  // namespace
}  // namespace pimcc::device
