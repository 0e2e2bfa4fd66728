// How costs follow the node and the supply. docs/costs.md has the tables and their sources.
#pragma once

#include "ir/target/scaling.h"

namespace pimcc::law {

constexpr double kSmallestNodeNm = 7;
constexpr double kLargestNodeNm = 130;

/// What a part is made of decides by which laws it shrinks.
struct Fabric {
  Law energy, power, area;
};
extern const Fabric kLogic, kMemory, kConverter, kCell;
extern const Law kLeakage, kDelay, kSupply;

/// The time of a gate, where it is 1 at the node's usual supply. The threshold is that of `scaling`.
double gate_delay(const Technology& technology, const Scaling& scaling);

/// Refuses a supply for which the laws do not hold.
void validate_supply(const Chip& chip);

}  // namespace pimcc::law
