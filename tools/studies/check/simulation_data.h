// The inputs and expected outputs that a simulation's settings name.
#pragma once

#include "tools/studies/check/simulation.h"

namespace pimcc::api {

struct SimulationData {
  std::vector<std::optional<Tensor>> inputs;    // one for each name
  std::vector<std::optional<Tensor>> expected;  // output_<i>; empty if there are none
};

/// The files that count in a folder of data, and the .npy files that would hide them.
std::vector<std::string> data_files(const std::string& folder);

/// `input_names` are in the model's order.
SimulationData load_simulation_data(const SimulationSettings& settings, const std::vector<std::string>& input_names);

/// Refuses a missing one.
std::vector<Tensor> all_inputs(const Program& program, std::vector<std::optional<Tensor>> given);

template <typename Port>
std::vector<std::string> names_of(const std::vector<Port>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(port.name);
  return names;
}

}  // namespace pimcc::api
