#include "tools/studies/sweep/sweep_search.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace pimcc {
namespace {

using Place = Surrogate::Place;

constexpr size_t kSpreadPoints = 8;  // measured before anything is guessed
constexpr size_t kSmallestBatch = 2;
constexpr size_t kLargestBatch = 64;
constexpr size_t kMeasuredPerBatchPoint = 12;  // batches grow, since each point then changes the guesses less
constexpr size_t kMostLearnt = 200;            // the fit's time is cubic in these
constexpr size_t kMostShortlisted = 2000;

/// Plain numbers get their order, and those with units keep the one they were given in.
bool sort_if_numbers(std::vector<std::string>& values) {
  const auto is_amount = [](const std::string& text) { return text.find_first_of("0123456789.") == 0; };
  const auto is_plain = [](const std::string& text) {
    return text.find_first_not_of("0123456789.e+-") == std::string::npos;
  };
  if (!std::ranges::all_of(values, is_amount)) return false;
  if (std::ranges::all_of(values, is_plain))
    std::ranges::stable_sort(values, {}, [](const std::string& text) { return std::strtod(text.c_str(), nullptr); });
  return true;
}

/// An axis of numbers is one coordinate, by rank. Any other has a coordinate for each of its values.
void add_axis(std::vector<Place>& places, const std::vector<SweepSetting>& settings, size_t axis) {
  std::vector<std::string> values;
  std::map<std::string, size_t> ranks;
  for (const SweepSetting& setting : settings) {
    if (ranks.emplace(setting.values[axis], 0).second) values.push_back(setting.values[axis]);
  }
  if (values.size() < 2) return;
  const bool is_ordered = sort_if_numbers(values) || values.size() == 2;
  for (size_t rank = 0; rank < values.size(); ++rank) ranks[values[rank]] = rank;
  for (size_t index = 0; index < settings.size(); ++index) {
    const size_t rank = ranks[settings[index].values[axis]];
    if (is_ordered) {
      places[index].push_back(static_cast<double>(rank) / static_cast<double>(values.size() - 1));
    } else {
      for (size_t other = 0; other < values.size(); ++other) places[index].push_back(other == rank ? 1 : 0);
    }
  }
}

double distance(const Place& a, const Place& b) {
  const auto gap = [](double x, double y) { return (x - y) * (x - y); };
  return std::sqrt(std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus<>(), gap));
}

/// Times and energies multiply, so they are guessed by their logarithms. This keeps the order, also of 0 and infinity.
double flattened(double cost) {
  constexpr double kSmallest = 1e-6;
  constexpr double kLargest = 1e30;
  return std::copysign(std::log1p(std::min(std::abs(cost), kLargest) / kSmallest), cost);
}

}  // namespace

/// What the rows so far suggest of the other settings.
class GridSearch::Forecast {
 public:
  /// Some row must have the status ok.
  explicit Forecast(const GridSearch& search) {
    const SweepGoal& goal = search.goal_;
    const std::vector<size_t> learnt = rows_to_learn(search);
    const auto learn = [&](const std::function<std::optional<double>(const Json&)>& figure) {
      std::vector<Place> places;
      std::vector<double> values;
      for (const size_t row : learnt) {
        const std::optional<double> value = figure(search.rows_[row]);
        if (!value) continue;
        places.push_back(search.places_[search.measured_[row]]);
        values.push_back(*value);
      }
      return Surrogate(std::move(places), std::move(values));
    };
    const auto cost_by = [](const Criterion& criterion) {
      return [&criterion](const Json& row) -> std::optional<double> {
        const std::optional<double> cost = criterion.cost(row);
        return cost && is_ok(row) ? std::optional(flattened(*cost)) : std::nullopt;
      };
    };
    if (const Json* best = goal.best_of(search.rows_))
      objective_ = {learn(cost_by(goal.objective)), flattened(goal.objective.cost(*best).value_or(0))};
    for (const Requirement& requirement : goal.requirements) {
      if (requirement.key == kAreaKey) continue;  // known beforehand
      const double limit = requirement.higher_is_better ? -requirement.limit : requirement.limit;
      limits_.push_back({learn(cost_by(requirement)), flattened(limit)});
    }
    if (!std::ranges::all_of(search.rows_, is_ok))
      limits_.push_back({learn([](const Json& row) { return is_ok(row) ? -1.0 : 1.0; }), 0});
  }

  static bool is_ok(const Json& row) { return row.at("status").as_string() == "ok"; }

  /// The expected gain on the best row, times the chance of meeting the limits; only that chance until a row does.
  double promise(const Place& place) const {
    double promise = objective_ ? objective_->surrogate.at(place).expected_gain_on(objective_->bar) : 1;
    for (const Figure& limit : limits_) promise *= limit.surrogate.at(place).chance_below(limit.bar);
    return promise;
  }

  void assume(const Place& place) {
    if (objective_) objective_->surrogate.assume(place);
    for (Figure& limit : limits_) limit.surrogate.assume(place);
  }

 private:
  struct Figure {
    Surrogate surrogate;
    double bar;  // which it should stay below
  };

  /// In a long search, the latest that are ok.
  static std::vector<size_t> rows_to_learn(const GridSearch& search) {
    std::vector<size_t> rows(search.rows_.size());
    std::iota(rows.rbegin(), rows.rend(), 0);
    std::stable_partition(rows.begin(), rows.end(), [&](size_t row) { return is_ok(search.rows_[row]); });
    rows.resize(std::min(rows.size(), kMostLearnt));
    return rows;
  }

  std::optional<Figure> objective_;
  std::vector<Figure> limits_;
};

GridSearch::GridSearch(const std::vector<SweepSetting>& settings, const SweepGoal& goal, Foresight foresee)
    : goal_(goal), foresee_(std::move(foresee)), places_(settings.size()) {
  for (size_t axis = 0; axis < settings.front().values.size(); ++axis) add_axis(places_, settings, axis);
  for (size_t index = 0; index < settings.size(); ++index) {
    const SweepSetting& setting = settings[index];
    // With as many chips as needed, or a layer's wider ADCs, the area is at least that of the chip as it is given.
    const bool may_grow = setting.chip.chips_as_needed || !setting.options.layers.empty();
    const auto is_too_large = [&](const Requirement& requirement) {
      const bool may_grow_into_it = requirement.higher_is_better && may_grow;
      return !may_grow_into_it && requirement.is_violated_by(Json::object().set(kAreaKey, setting.chip.area_mm2()));
    };
    if (setting.problem.empty() && std::ranges::none_of(goal.requirements, is_too_large)) open_.push_back(index);
  }
  ruled_out_ = std::ssize(settings) - std::ssize(open_);
}

bool GridSearch::can_win(size_t setting) const {
  const std::optional<Json> least = foresee_(setting);
  if (!least) return false;
  const auto is_decided = [](const Criterion& criterion) { return !criterion.higher_is_better; };  // by a lower bound
  for (const Requirement& requirement : goal_.requirements) {
    if (is_decided(requirement) && requirement.is_violated_by(*least)) return false;
  }
  const Json* best = goal_.best_of(rows_);
  return best == nullptr || !is_decided(goal_.objective) || goal_.objective.cost(*least) <= goal_.objective.cost(*best);
}

/// Of a large grid: the open settings nearest to the best, and a spread of the others.
std::vector<size_t> GridSearch::shortlist() const {
  std::vector<size_t> list = open_;
  if (list.size() <= kMostShortlisted) return list;
  const Json* best = goal_.best_of(rows_);
  const Place& centre = places_[best != nullptr ? measured_[best - rows_.data()] : open_.front()];
  std::ranges::stable_sort(list, {}, [&](size_t setting) { return distance(places_[setting], centre); });
  constexpr size_t kHalf = kMostShortlisted / 2;
  const size_t stride = (list.size() - kHalf) / kHalf;
  for (size_t index = 0; index < kHalf; ++index) list[kHalf + index] = list[kHalf + index * stride];
  list.resize(kMostShortlisted);
  return list;
}

/// How far a setting is from those chosen. The first choice is the one nearest to the middle.
double GridSearch::isolation(size_t setting) const {
  const Place& place = places_[setting];
  if (chosen_.empty()) return -distance(place, Place(place.size(), 0.5));
  double nearest = HUGE_VAL;
  for (const size_t other : chosen_) nearest = std::min(nearest, distance(place, places_[other]));
  return nearest;
}

std::vector<size_t> GridSearch::next_batch(size_t most) {
  std::optional<Forecast> forecast;
  if (std::ranges::any_of(rows_, Forecast::is_ok)) forecast.emplace(*this);
  const size_t size =
      forecast ? std::clamp(rows_.size() / kMeasuredPerBatchPoint, kSmallestBatch, kLargestBatch) : kSpreadPoints;
  std::vector<size_t> batch;
  while (batch.size() < std::min(size, most) && !open_.empty()) {
    std::multimap<double, size_t, std::greater<>> ranked;
    for (const size_t setting : shortlist())
      ranked.emplace(forecast ? forecast->promise(places_[setting]) : isolation(setting), setting);
    for (const auto& entry : ranked) {
      const size_t setting = entry.second;
      std::erase(open_, setting);
      if (!can_win(setting)) {
        ++ruled_out_;
        continue;
      }
      batch.push_back(setting);
      chosen_.push_back(setting);
      if (forecast) forecast->assume(places_[setting]);
      break;
    }
  }
  return batch;
}

void GridSearch::record(size_t setting, Json row) {
  goal_.check_measured(row);
  measured_.push_back(setting);
  rows_.push_back(std::move(row));
}

}  // namespace pimcc
