// config.json and layers.json: everything of a program but its instructions, weights and constants.
#pragma once

#include "ir/base/json.h"
#include "ir/program/program.h"

namespace pimcc {

/// Says that the directory has a second program, whose files' names begin with this and a dot.
constexpr const char* kPrefillKey = "prefill";

/// Those keys of the manifest, which IR text holds too.
Json nests_and_homes_to_json(const Program& program);
void read_nests_and_homes(const Json& json, Program& program);

Json manifest_to_json(const Program& program);
/// A program whose cores have groups but no code yet.
Program program_from_manifest(Json stored);

Json layers_to_json(const Program& program);
void read_layers(Json stored, Program& program);

}  // namespace pimcc
