// Loading a model.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "frontend/onnx/import.h"

namespace pimcc {

/// An ONNX file, or the text of the graph level. `notes` gains what was decided for the user.
Graph load_graph(const std::filesystem::path& file, const ImportOptions& options, std::vector<std::string>& notes);

/// The file's stem, or for model.onnx the name of its folder.
std::string model_name(const std::filesystem::path& file);

/// For a file of IR text, where they would have no effect.
void refuse_import_options(const std::filesystem::path& file, const ImportOptions& options);

}  // namespace pimcc
