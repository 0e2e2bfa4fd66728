// The plan's text form, which docs/mapping.md describes.
#pragma once

#include "ir/base/json.h"
#include "ir/plan/plan.h"

namespace pimcc {

Json plan_to_json(const Plan& plan);
/// Checks the keys and their types. verify_plan() checks the values, against a model and a chip.
Plan plan_from_json(const Json& json);

Plan read_plan(const std::filesystem::path& file);
void write_plan(const Plan& plan, const std::filesystem::path& file);

}  // namespace pimcc
