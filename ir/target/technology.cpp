#include "ir/target/technology.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "ir/base/error.h"

namespace pimcc::law {
namespace {

struct AtNode {
  double nm;
  double value;
};

constexpr double per_square_volt(double energy, double volts) { return energy / (volts * volts); }

constexpr AtNode kUsualVolts[] = {{7, 0.7},  {12, 0.8}, {14, 0.8}, {16, 0.85},
                                  {20, 0.9}, {32, 0.9}, {65, 1.1}, {130, 1.3}};
// These two are relative to 65 nm.
constexpr AtNode kGateCapacitance[] = {{7, per_square_volt(0.028, 0.7)},   {14, per_square_volt(0.057, 0.8)},
                                       {16, per_square_volt(0.082, 0.85)}, {20, per_square_volt(0.119, 0.9)},
                                       {32, per_square_volt(0.272, 0.9)},  {65, per_square_volt(1, 1.1)},
                                       {130, per_square_volt(3.75, 1.3)}};
constexpr AtNode kGateArea[] = {{7, 0.039}, {14, 0.12}, {16, 0.13}, {20, 0.14}, {32, 0.31}, {65, 1}, {130, 4.3}};
constexpr AtNode kSramCellSquareMicrons[] = {{7, 0.027},  {14, 0.0588}, {22, 0.092}, {32, 0.171},
                                             {45, 0.346}, {65, 0.57},   {90, 1.0},   {130, 2.09}};

/// A power of the node between two rows.
double at_node(std::span<const AtNode> table, double nm) {
  const auto above = std::find_if(table.begin() + 1, table.end() - 1, [&](const AtNode& row) { return row.nm >= nm; });
  if (above->nm == nm) return above->value;
  const AtNode& below = *(above - 1);
  const double share = std::log(nm / below.nm) / std::log(above->nm / below.nm);
  return below.value * std::pow(above->value / below.value, share);
}

double by_node(std::span<const AtNode> table, const Chip& chip, const Chip& base) {
  if (chip.technology.node_nm == base.technology.node_nm) return 1;
  return at_node(table, chip.technology.node_nm) / at_node(table, base.technology.node_nm);
}

double usual_volts(const Technology& technology) { return at_node(kUsualVolts, technology.node_nm); }

double volts(const Chip& chip, const Chip& base) { return chip.technology.volts / base.technology.volts; }
double supply(const Chip& chip, const Chip& base) { return by_node(kUsualVolts, chip, base); }
double overdrive(const Chip& chip, const Chip& base) { return volts(chip, base) / supply(chip, base); }

double delay(const Chip& chip, const Chip& base) {
  // A supply that only follows the node must leave every time as it is, to the last bit.
  constexpr double kRounding = 1e-12;
  if (std::abs(overdrive(chip, base) - 1) < kRounding) return 1;
  return gate_delay(chip.technology, chip.scaling) / gate_delay(base.technology, chip.scaling);
}

double logic_area(const Chip& chip, const Chip& base) { return by_node(kGateArea, chip, base); }
double logic_energy(const Chip& chip, const Chip& base) {
  return by_node(kGateCapacitance, chip, base) * std::pow(volts(chip, base), 2);
}

double memory_area(const Chip& chip, const Chip& base) { return by_node(kSramCellSquareMicrons, chip, base); }
double memory_energy(const Chip& chip, const Chip& base) {
  return std::sqrt(memory_area(chip, base)) * std::pow(volts(chip, base), 2);
}

double converter_area(const Chip& chip, const Chip& base) { return chip.technology.node_nm / base.technology.node_nm; }
double converter_energy(const Chip& chip, const Chip& base) {
  return converter_area(chip, base) * std::pow(overdrive(chip, base), 2);
}

double cell_energy(const Chip& chip, const Chip& base) {
  constexpr double kVoltageExponent = 2.15;
  if (chip.crossbar.digital) return logic_energy(chip, base);
  return std::sqrt(memory_area(chip, base)) * std::pow(volts(chip, base), kVoltageExponent);
}

double leakage(const Chip& chip, const Chip& base) { return std::sqrt(logic_area(chip, base)) * volts(chip, base); }

template <double (*kEnergy)(const Chip&, const Chip&)>
double power(const Chip& chip, const Chip& base) {
  return kEnergy(chip, base) / delay(chip, base);
}

constexpr std::string_view kLogicSource = "Stillmaker and Baas, Integration 2017";
constexpr std::string_view kSramSource = "the SRAM cells that Intel and TSMC published for their nodes";
constexpr std::string_view kWireSource = "an estimate: a wire's length follows the SRAM cell's side";
constexpr std::string_view kConverterSource =
    "the supply's part is Princeton's ADC (Jia et al., JSSC 2020); the node's is an estimate";
constexpr std::string_view kCellSource =
    "the supply's part is Princeton's array (Jia et al., JSSC 2020); the node's is an estimate";

}  // namespace

const Fabric kLogic = {{logic_energy, "a gate's capacitance x V^2", kLogicSource},
                       {power<logic_energy>, "a gate's capacitance x V^2 / its delay", kLogicSource},
                       {logic_area, "a gate's area", kLogicSource}};
const Fabric kMemory = {{memory_energy, "an SRAM cell's side x V^2", kWireSource},
                        {power<memory_energy>, "an SRAM cell's side x V^2 / a gate's delay", kWireSource},
                        {memory_area, "an SRAM cell's area", kSramSource}};
const Fabric kConverter = {{converter_energy, "node x (V / usual V)^2", kConverterSource},
                           {power<converter_energy>, "node x (V / usual V)^2 / a gate's delay", kConverterSource},
                           {converter_area, "node", "the fit of accelergy-adc-plug-in to Murmann's survey of ADCs"}};
const Fabric kCell = {
    {cell_energy, "an SRAM cell's side x V^2.15, or as logic if digital", kCellSource},
    {power<cell_energy>, "an SRAM cell's side x V^2.15 / a gate's delay, or as logic if digital", kCellSource},
    {memory_area, "an SRAM cell's area", kSramSource}};

const Law kLeakage = {leakage, "a gate's side x V", "an estimate: transistors leak by their width"};
const Law kDelay = {delay, "V / (V - threshold)^1.3, of the node's usual supply",
                    "the alpha-power law of Sakurai and Newton, JSSC 1990; the threshold is an estimate"};
const Law kSupply = {supply, "the node's usual supply", "an estimate"};

double gate_delay(const Technology& technology, const Scaling& scaling) {
  constexpr double kAlpha = 1.3;
  constexpr double kLeastHeadroom = 0.01;  // keeps a chip's costs finite until it is refused
  const double share = technology.volts / usual_volts(technology);
  const double headroom = std::max(share - scaling.threshold, kLeastHeadroom);
  return share * std::pow((1 - scaling.threshold) / headroom, kAlpha);
}

void validate_supply(const Chip& chip) {
  // As shares of the usual supply. The laws were checked against chips from 0.62 to 1.43 of it.
  constexpr double kLeast = 0.6;
  constexpr double kMost = 1.5;
  constexpr double kLeastAboveThreshold = 0.05;
  constexpr double kStepsPerVolt = 1000;
  const auto in_volts = [&](double share) {
    return std::round(share * usual_volts(chip.technology) * kStepsPerVolt) / kStepsPerVolt;
  };
  const double least = in_volts(std::max(kLeast, chip.scaling.threshold + kLeastAboveThreshold));
  const double most = in_volts(kMost);
  const double given = std::round(chip.technology.volts * kStepsPerVolt) / kStepsPerVolt;
  if (given >= least && given <= most) return;
  fail(
      "'technology.voltage' is {} V, but at {} nm the laws of scaling hold from {} to {} V; choose a supply in that "
      "range",
      chip.technology.volts, chip.technology.node_nm, least, most);
}

}  // namespace pimcc::law
