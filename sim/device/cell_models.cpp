#include "sim/device/cell_models.h"

#include <algorithm>
#include <cmath>

#include "ir/target/cell_table.h"

namespace pimcc::device {
namespace {

/// From the lowest power up.
double polynomial(double x, std::initializer_list<double> coefficients) {
  double sum = 0;
  for (auto next = std::rbegin(coefficients); next != std::rend(coefficients); ++next) sum = sum * x + *next;
  return sum;
}

double by_logarithm(double x, double intercept, double slope, double least, double most) {
  constexpr double kSmallest = 1e-7;
  return std::clamp(intercept + slope * std::log(std::max(x, kSmallest)), least, most);
}

/// A phase-change cell. Each function is of a conductance, as a fraction of the full one.
struct PhaseChange {
  double first_seconds;  // from which drift counts
  double read_seconds;
  double (*programming)(double);
  double (*drift_mean)(double);
  double (*drift_deviation)(double);
  double (*reading)(double);  // relative to the conductance
};

constexpr PhaseChange kPcm{.first_seconds = 20,
                           .read_seconds = 250e-9,
                           .programming =
                               [](double x) {
                                 return polynomial(x, {0.26348, 1.9650, -1.1731}) / 25;
                               },
                           .drift_mean = [](double x) { return by_logarithm(x, 0.0244, -0.0155, 0.049, 0.1); },
                           .drift_deviation = [](double x) { return by_logarithm(x, -0.0059, -0.0125, 0.008, 0.045); },
                           .reading = [](double x) { return 0.0088 / std::max(std::pow(x, 0.65), 0.0088 / 0.2); }};

constexpr PhaseChange kHermes{.first_seconds = 300,
                              .read_seconds = 512e-9,
                              .programming =
                                  [](double x) {
                                    return polynomial(x, {0.16603222, 4.71806468, -8.48101252, 4.68961419}) / 20.7;
                                  },
                              .drift_mean =
                                  [](double x) {
                                    return x < 0.0945 ? by_logarithm(x, -0.0182, -0.0387, 0.072, 0.13)
                                                      : polynomial(x, {0.0736, -0.0126, -0.0436});
                                  },
                              .drift_deviation =
                                  [](double x) {
                                    return x < 0.3055 ? by_logarithm(x, -0.0057, -0.0117, 0.0091, 0.04)
                                                      : polynomial(x, {0.0073, 0.0093, -0.0118});
                                  },
                              .reading =
                                  [](double x) {
                                    return x < 0.16 ? by_logarithm(x, -0.0069, -0.0117, 0.015, 0.04)
                                                    : polynomial(x, {0.0123, 0.0211, -0.0280, 0.0069});
                                  }};

const PhaseChange* phase_change_of(CellModel model) {
  if (model == CellModel::Pcm) return &kPcm;
  return model == CellModel::PcmHermes ? &kHermes : nullptr;
}

struct Spread {
  double mean = 0;
  double deviation = 0;

  Spread towards(const Spread& other, double share) const {
    return {std::lerp(mean, other.mean, share), std::lerp(deviation, other.deviation, share)};
  }
  /// No cell conducts less than nothing.
  double at(double normal) const { return std::max(mean + deviation * normal, 0.0); }
};

/// Between measurements by the logarithm of the time; outside them, the nearest.
template <typename Readings, typename Measure>
Spread at_time(const Readings& readings, double seconds, Measure measure) {
  const auto later = std::ranges::find_if(readings, [&](const auto& reading) { return reading.seconds >= seconds; });
  if (later == readings.end()) return measure(readings.back());
  if (later == readings.begin()) return measure(*later);
  const auto& earlier = *std::prev(later);
  const double share = std::log(seconds / earlier.seconds) / std::log(later->seconds / earlier.seconds);
  return measure(earlier).towards(measure(*later), share);
}

Spread reram_spread(double target, double seconds) {
  constexpr double kFullMicrosiemens = 40;  // at which the fit was made
  struct Fit {
    double seconds, a, b, c, d, e;
  };
  static constexpr std::array<Fit, 3> kFits = {{{1, 0.348, 16.030, -43.853, 45.393, -16.815},
                                                {86400, 0.701, 22.086, -50.773, 47.095, -16.458},
                                                {2 * 86400, 0.782, 20.274, -43.507, 37.062, -11.934}}};
  return at_time(kFits, seconds, [&](const Fit& fit) {
    return Spread{target, polynomial(target, {fit.a, fit.b, fit.c, fit.d, fit.e}) / kFullMicrosiemens};
  });
}

Spread table_spread(const CellTable& table, double target, double seconds) {
  return at_time(table.readings, seconds, [&](const CellTable::Reading& reading) {
    const auto above = std::ranges::lower_bound(reading.levels.begin() + 1, reading.levels.end() - 1, target, {},
                                                &CellTable::Level::target);
    const CellTable::Level& below = *std::prev(above);
    const double share = (target - below.target) / (above->target - below.target);
    return Spread{below.mean, below.deviation}.towards({above->mean, above->deviation}, share);
  });
}

}  // namespace

CellSampler::CellSampler(const Device& device) : device_(device), age_(std::log(device.drift_seconds)) {
  const PhaseChange* cell = phase_change_of(device.model);
  if (cell == nullptr) return;
  const double seconds = device.drift_seconds + cell->first_seconds;
  age_ = std::log(seconds / cell->first_seconds);
  noise_growth_ = std::sqrt(std::log((seconds + cell->read_seconds) / (2 * cell->read_seconds)));
}

CellHistory CellSampler::draw(double target, NoiseSource& noise) const {
  const double error = noise.normal();
  const double drift = noise.normal();
  if (const PhaseChange* cell = phase_change_of(device_.model)) {
    const double programmed = std::max(target + cell->programming(target) * error, 0.0);
    const double exponent = std::abs(cell->drift_mean(target) + cell->drift_deviation(target) * drift);
    const double fluctuation = cell->reading(programmed) * noise_growth_ * noise.normal();
    return {programmed, programmed * std::exp(-exponent * age_) * std::max(1 + fluctuation, 0.0)};
  }
  if (device_.model == CellModel::Reram) {
    return {reram_spread(target, 0).at(error), reram_spread(target, device_.drift_seconds).at(error)};
  }
  if (device_.model == CellModel::Table) {
    return {table_spread(*device_.table, target, 0).at(error),
            table_spread(*device_.table, target, device_.drift_seconds).at(error)};
  }
  const double programmed = target + device_.programming_noise * error;
  const double exponent = device_.drift_exponent + device_.drift_spread * drift;
  return {programmed, age_ > 0 ? programmed * std::exp(-exponent * age_) : programmed};
}

CellHistory CellSampler::unless_stuck(const CellHistory& history, double fault) const {
  const double off = device_.on_off_ratio > 0 ? 1 / device_.on_off_ratio : 0;
  if (fault < device_.stuck_off) return {off, off};
  return fault >= 1 - device_.stuck_on ? CellHistory{1, 1} : history;
}

}  // namespace pimcc::device
