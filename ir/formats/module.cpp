#include "ir/formats/module.h"

#include "ir/formats/code_text.h"
#include "ir/formats/graph_text.h"

namespace pimcc {

Level level_of(const Module& module) {
  if (std::holds_alternative<Graph>(module)) return Level::Graph;
  return std::holds_alternative<SpatialModule>(module) ? Level::Spatial : Level::Core;
}

std::string_view level_name(Level level) { return kLevelNames[static_cast<size_t>(level)]; }

bool comes_before(Level a, Level b) { return static_cast<int>(a) < static_cast<int>(b); }

const Chip* chip_of(const Module& module) {
  if (const auto* spatial = std::get_if<SpatialModule>(&module)) return &spatial->chip();
  if (const auto* core = std::get_if<CoreModule>(&module)) return &core->chip();
  return nullptr;
}

std::string print_module(const Module& module) {
  if (const auto* spatial = std::get_if<SpatialModule>(&module)) return print_spatial(*spatial);
  if (const auto* core = std::get_if<CoreModule>(&module)) return print_core(*core);
  return print_graph(std::get<Graph>(module));
}

Module parse_module(std::string_view text, std::string_view file_name) {
  const std::string level = text_level(text);
  if (level != "spatial" && level != "core") return parse_graph(text, file_name);
  TextReader reader(text, file_name);
  reader.expect_header(level, Format::LoweredText);
  Module module = level == "spatial" ? Module(parse_spatial(reader)) : Module(parse_core(reader));
  try {
    level == "spatial" ? verify_spatial(std::get<SpatialModule>(module)) : verify_core(std::get<CoreModule>(module));
  } catch (const UserError& error) {
    fail("{}: {}", file_name, error.what());
  }
  return module;
}

}  // namespace pimcc
