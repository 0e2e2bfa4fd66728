// The rows of options that several commands share.
#pragma once

#include "ir/base/limits.h"
#include "tools/api/options.h"
#include "tools/driver/compiling.h"
#include "tools/studies/accuracy/scoring.h"
#include "tools/studies/check/simulation.h"

namespace pimcc::api {

constexpr IntegerRange kFromOne{1};
constexpr IntegerRange kSamples{1, 1'000'000};
constexpr IntegerRange kTokens{1, limits::kContext};

/// A function that reads text into `field`.
template <typename Field>
Option::Setter parsed(Field& field, void (*parse)(Field&, const std::string&)) {
  return [&field, parse](const std::string& text) { parse(field, text); };
}

/// Where a program's calibration is stored, if that folder exists.
OutputPlace calibration_in(const std::filesystem::path& folder);

void add_model_section(OptionTable& table, ImportOptions& import);
void add_chip_section(OptionTable& table, ChipChoice& choice);
void add_layer_rules(OptionTable& table, LayerRules& rules);
void add_compiler_section(OptionTable& table, CompilerSettings& compiler);
void add_program_format(OptionTable& table, ProgramFormat& format);
void add_numerics(OptionTable& table, Numerics& numerics);
Option& add_calibration(OptionTable& table, std::string& file);
void add_input_files(OptionTable& table, SimulationSettings& settings);
void add_simulation_sections(OptionTable& table, SimulationSettings& settings, const std::string& program_folder);
void add_roles(OptionTable& table, Roles& roles);
void add_generation_section(OptionTable& table, GenerationSettings& settings, CachePlace& cache);
void add_data_section(OptionTable& table, DataFiles& data, ScoringSettings& scoring);

}  // namespace pimcc::api
