// Guesses a figure at the points of a grid that have not been measured: a Gaussian process.
#pragma once

#include <vector>

namespace pimcc {

class Surrogate {
 public:
  /// A point's coordinates, each from 0 to 1.
  using Place = std::vector<double>;

  struct Guess {
    double mean = 0;
    double deviation = 1;

    double chance_below(double limit) const;
    /// The mean amount by which the value falls short of `best`, counting 0 where it does not.
    double expected_gain_on(double best) const;
  };

  /// Learns how much each coordinate matters. There must be a value.
  Surrogate(std::vector<Place> places, std::vector<double> values);

  Guess at(const Place& place) const;
  /// Takes the guess there for a measurement, so that the next choice looks elsewhere.
  void assume(const Place& place);

 private:
  double covariance(const Place& a, const Place& b) const;
  /// Solves with the lower triangle of the covariances' Cholesky factor.
  std::vector<double> whitened(std::vector<double> column) const;
  std::vector<double> whitened_covariances(const Place& place) const;
  void extend_factor(const Place& place);
  /// Factors anew, and returns the logarithm of the values' likelihood under the present settings.
  double fit();
  void tune();

  std::vector<Place> places_;
  std::vector<double> values_;  // less their mean
  double mean_ = 0;
  double variance_ = 1;
  std::vector<double> lengths_;  // by coordinate: the distance over which the figure changes
  double noise_;                 // as a share of the variance
  std::vector<std::vector<double>> factor_;
  std::vector<double> weights_;  // the whitened values
};

}  // namespace pimcc
