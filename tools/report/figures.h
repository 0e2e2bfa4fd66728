// A report's charts as SVG files, which matplotlib draws.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ir/base/json.h"

namespace pimcc {

/// As an extended glob.
constexpr const char* kFigureFileNames =
    "@(time_by_@(cause|kind)|energy_by_@(component|kind|layer)|area_by_component|critical_path|generation|"
    "mesh_by_@(layer|load)|timeline|local_memory|pareto).svg";

/// The one in PIMCC_PYTHON, or else the system's.
std::string plotting_python();

/// Returns the files' paths. None is replaced unless all were drawn.
std::vector<std::string> write_figures(const Json& contents, const std::filesystem::path& folder,
                                       const std::string& python);

}  // namespace pimcc
