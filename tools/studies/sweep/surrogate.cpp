#include "tools/studies/sweep/surrogate.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "ir/base/arithmetic.h"

namespace pimcc {
namespace {

constexpr std::array kLengths = {0.5, 1.0, 2.0, 4.0, 8.0, 16.0};
constexpr double kUsualLength = 2;
/// The mapper makes a figure rough, though it is the same in every run.
constexpr std::array kNoises = {1e-5, 1e-4, 1e-3, 1e-2, 1e-1};
constexpr double kUsualNoise = 1e-3;
constexpr int kTuningRounds = 2;
constexpr double kLeastVariance = 1e-6;

double dot(const std::vector<double>& a, const std::vector<double>& b, size_t count) {
  return std::inner_product(a.begin(), a.begin() + static_cast<std::ptrdiff_t>(count), b.begin(), 0.0);
}

double squared(double x) { return x * x; }

}  // namespace

double Surrogate::Guess::chance_below(double limit) const {
  return std::erfc((mean - limit) / deviation / std::numbers::sqrt2) / 2;
}

double Surrogate::Guess::expected_gain_on(double best) const {
  const double density = std::exp(-squared((best - mean) / deviation) / 2) / std::sqrt(2 * std::numbers::pi);
  return (best - mean) * chance_below(best) + deviation * density;
}

Surrogate::Surrogate(std::vector<Place> places, std::vector<double> values)
    : places_(std::move(places)),
      values_(std::move(values)),
      mean_(std::accumulate(values_.begin(), values_.end(), 0.0) / real(std::ssize(values_))),
      lengths_(places_.front().size(), kUsualLength),
      noise_(kUsualNoise) {
  for (double& value : values_) value -= mean_;
  tune();
}

/// Matern's, of order 5/2.
double Surrogate::covariance(const Place& a, const Place& b) const {
  double squares = 0;
  for (size_t axis = 0; axis < a.size(); ++axis) squares += squared((a[axis] - b[axis]) / lengths_[axis]);
  const double distance = std::sqrt(5 * squares);
  return (1 + distance + squared(distance) / 3) * std::exp(-distance);
}

std::vector<double> Surrogate::whitened(std::vector<double> column) const {
  for (size_t row = 0; row < column.size(); ++row)
    column[row] = (column[row] - dot(factor_[row], column, row)) / factor_[row][row];
  return column;
}

std::vector<double> Surrogate::whitened_covariances(const Place& place) const {
  std::vector<double> column(factor_.size());
  for (size_t row = 0; row < column.size(); ++row) column[row] = covariance(places_[row], place);
  return whitened(std::move(column));
}

void Surrogate::extend_factor(const Place& place) {
  std::vector<double> row = whitened_covariances(place);
  row.push_back(std::sqrt(std::max(1 - dot(row, row, row.size()), 0.0) + noise_));
  factor_.push_back(std::move(row));
}

double Surrogate::fit() {
  factor_.clear();
  for (const Place& place : places_) extend_factor(place);
  weights_ = whitened(values_);
  const double count = real(std::ssize(values_));
  variance_ = std::max(dot(weights_, weights_, weights_.size()) / count, kLeastVariance);
  double likelihood = -count * std::log(variance_) / 2;
  for (const std::vector<double>& row : factor_) likelihood -= std::log(row.back());
  // A few values should not rule a coordinate out.
  for (const double length : lengths_) likelihood -= squared(std::log(length / kUsualLength)) / 2;
  return likelihood;
}

void Surrogate::tune() {
  double best = fit();
  const auto try_each = [&](double& setting, const auto& choices) {
    for (const double choice : choices) {
      const double before = std::exchange(setting, choice);
      const double likelihood = choice == before ? best : fit();
      if (likelihood <= best) setting = before;
      best = std::max(best, likelihood);
    }
  };
  for (int round = 0; round < kTuningRounds; ++round) {
    try_each(noise_, kNoises);
    for (double& length : lengths_) try_each(length, kLengths);
  }
  fit();
}

Surrogate::Guess Surrogate::at(const Place& place) const {
  const std::vector<double> column = whitened_covariances(place);
  const double unexplained = std::max(1 - dot(column, column, column.size()), 0.0) + noise_;
  return {mean_ + dot(column, weights_, weights_.size()), std::sqrt(variance_ * unexplained)};
}

void Surrogate::assume(const Place& place) {
  extend_factor(place);
  places_.push_back(place);
  weights_.push_back(0);  // a value that was expected moves no mean
}

}  // namespace pimcc
