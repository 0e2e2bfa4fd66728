// The IR at any of its three levels, and its text form, which docs/ir.md describes.
#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "ir/graph/graph.h"
#include "ir/tasks/spatial_module.h"

namespace pimcc {

/// A level's number is its place in the pipeline, and in kLevelNames.
enum class Level : uint8_t { Graph = 0, Spatial = 1, Core = 2 };
constexpr std::array<std::string_view, 3> kLevelNames = {"graph", "spatial", "core"};

using Module = std::variant<Graph, SpatialModule, CoreModule>;

Level level_of(const Module& module);
std::string_view level_name(Level level);
/// In the pipeline.
bool comes_before(Level a, Level b);
/// Null at the graph level, which is the same for every chip.
const Chip* chip_of(const Module& module);

std::string print_module(const Module& module);
/// The result has passed its level's verifier.
Module parse_module(std::string_view text, std::string_view file_name);

}  // namespace pimcc
