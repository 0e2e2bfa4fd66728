// Writes test vectors for a hardware test bench.
#pragma once

#include "tools/driver/chip_choice.h"
#include "tools/studies/check/simulation.h"
#include "tools/studies/vectors/test_vectors.h"

namespace pimcc::api {

struct VectorsRequest {
  std::string folder;
  std::shared_ptr<const Program> program;  // is used instead of reading the folder
  std::string output;
  SimulationSettings data;    // only its inputs and its samples for calibration
  int64_t limit = INT64_MAX;  // of the products of each array group
  ChipChoice chip;
};

struct VectorsResult : Remarks {
  VectorCounts counts;
  std::string written;

  Json to_json() const;
};

VectorsResult vectors(const VectorsRequest& request, const Listener& listener = {});

}  // namespace pimcc::api
