// The versions of everything that pimcc stores. A file of an older one is upgraded here as it is read, so no other code
// asks for a version.
#pragma once

#include "ir/base/json.h"

namespace pimcc {

enum class Format : uint8_t {
  Chip,
  Program,
  ProgramLayers,
  BinaryCode,
  CompileReport,
  GraphText,
  LoweredText,  // of the spatial and core levels
  Plan,
  Tasks,
  LayerFile,
  Calibration,
  SweepFile,
  SweepFolder,
};

/// The one that is written.
int64_t newest_version(Format format);
/// "format_version", in most.
std::string_view version_key(Format format);
/// An object that holds the newest version, for a file to begin with.
Json begin_file(Format format);

/// For the formats that are not JSON.
void refuse_newer(Format format, int64_t version);
/// What the file would say in the newest version, without the version's key. Refuses a newer one.
Json upgraded(Json file, Format format);
/// A chip that is stored inside a program or IR text, with their version unless it states its own.
Json with_version_of_holder(Json chip, int64_t holder_version);

}  // namespace pimcc
