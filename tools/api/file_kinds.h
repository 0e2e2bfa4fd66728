// What the commands write, and how an earlier output is told from someone else's file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace pimcc::api {

enum class FileKind : uint8_t {
  // Folders, of which only some names are written.
  Program,
  Sweep,
  IrDumps,
  Drawings,
  Outputs,
  Tokens,
  Vectors,
  Figures,
  // Single files.
  Ir,
  Drawing,
  Plan,
  Tasks,
  LayerSettings,
  Chip,
  PimsimNetwork,
  PimsimProgram,
  Calibration,
  Conductances,
  Page,
  Trace,
  TextTrace,
};

/// Such as "a trace".
const char* describe(FileKind kind);
bool is_folder(FileKind kind);
/// Whether a folder of this kind may get a file of that name.
bool writes_name(FileKind kind, const std::string& name);
/// Whether the regular file is empty, or is what pimcc writes for this kind.
bool is_of_kind(const std::filesystem::path& file, FileKind kind);

}  // namespace pimcc::api
