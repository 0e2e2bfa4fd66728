#include "ir/target/cell_table.h"

#include <algorithm>

#include "ir/base/error.h"

namespace pimcc {
namespace {

double number_within(const Json& object, const char* key, double least, double most) {
  const double number = object.at(key).as_double();
  if (!(number >= least && number <= most))
    fail("'{}' is {} in 'cell_table', but must be from {} to {}", key, number, least, most);
  return number;
}

template <typename Entry>
void sort_by(std::vector<Entry>& entries, double Entry::*field, const char* key) {
  std::ranges::sort(entries, {}, field);
  const auto twin = std::ranges::adjacent_find(entries, {}, field);
  if (twin != entries.end()) fail("'cell_table' has the '{}' {} twice", key, (*twin).*field);
}

CellTable::Reading read_reading(const Json& json) {
  constexpr double kMostConductance = 10;
  CellTable::Reading reading{number_within(json, "seconds", 1e-9, 1e12), {}};
  for (const Json& cell : json.at("cells").items()) {
    reading.levels.push_back({number_within(cell, "target", 0, 1), number_within(cell, "mean", 0, kMostConductance),
                              number_within(cell, "deviation", 0, kMostConductance)});
  }
  sort_by(reading.levels, &CellTable::Level::target, "target");
  if (reading.levels.size() < 2 || reading.levels.front().target != 0 || reading.levels.back().target != 1)
    fail("the 'cells' of 'cell_table' need the targets 0 and 1; conductances are fractions of a full cell's");
  return reading;
}

}  // namespace

CellTable cell_table_from_json(const Json& json) {
  CellTable table;
  for (const Json& reading : json.items()) table.readings.push_back(read_reading(reading));
  if (table.readings.empty()) fail("'cell_table' is empty; give the cells at one time or more");
  sort_by(table.readings, &CellTable::Reading::seconds, "seconds");
  return table;
}

Json cell_table_to_json(const CellTable& table) {
  Json readings = Json::array();
  for (const CellTable::Reading& reading : table.readings) {
    Json cells = Json::array();
    for (const auto& [target, mean, deviation] : reading.levels)
      cells.push(Json::object().set("target", target).set("mean", mean).set("deviation", deviation));
    readings.push(Json::object().set("seconds", reading.seconds).set("cells", std::move(cells)));
  }
  return readings;
}

}  // namespace pimcc
