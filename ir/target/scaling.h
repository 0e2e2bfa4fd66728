// How the costs of a part follow its size. The table of keys says which law each key obeys.
#pragma once

#include "ir/target/chip.h"

namespace pimcc::law {

/// From the value at the sizes of `base` to that at the sizes of `chip`, by chip.scaling.
using Factor = double (*)(const Chip& chip, const Chip& base);

double adc_time(const Chip& chip, const Chip& base);
double adc_energy(const Chip& chip, const Chip& base);
double adc_power(const Chip& chip, const Chip& base);
double adc_area(const Chip& chip, const Chip& base);
double adc_count(const Chip& chip, const Chip& base);

double dac_energy(const Chip& chip, const Chip& base);
double dac_area(const Chip& chip, const Chip& base);
double dac_count(const Chip& chip, const Chip& base);

double cells(const Chip& chip, const Chip& base);
double read_time(const Chip& chip, const Chip& base);
double read_energy(const Chip& chip, const Chip& base);
double read_power(const Chip& chip, const Chip& base);
double crossbar_area(const Chip& chip, const Chip& base);

double local_words(const Chip& chip, const Chip& base);
double local_leakage(const Chip& chip, const Chip& base);

double local_width(const Chip& chip, const Chip& base);
double global_width(const Chip& chip, const Chip& base);
double bus_width(const Chip& chip, const Chip& base);
double vector_width(const Chip& chip, const Chip& base);

}  // namespace pimcc::law
