#include "tools/api/file_kinds.h"

#include <fnmatch.h>
#include <zlib.h>
#include <algorithm>

#include "ir/base/error.h"
#include "ir/base/files.h"
#include "ir/formats/program_file.h"
#include "tools/driver/compiling.h"
#include "tools/report/figures.h"
#include "tools/studies/vectors/test_vectors.h"

namespace pimcc::api {
namespace {

namespace fs = std::filesystem;

/// The patterns are the shell's extended globs.
struct KindRow {
  const char* description;
  const char* start;  // of the content, as start_of() gives it
  const char* names = nullptr;
};

constexpr const char* kAnything = "*";
constexpr const char* kIr = "pimcc @(graph|spatial|core) [0-9]*";
constexpr const char* kDrawing = "digraph @(model|schedule) {\n  node \\[shape=box*";
/// numpy leaves a comma after the shape, so a user's reference outputs do not match.
constexpr const char* kArray = " NUMPY*'shape': (*([0-9, ]))}*";

KindRow row_of(FileKind kind) {
  switch (kind) {
    // These two list their own files, and their writers refuse any other.
    case FileKind::Program:
      return {"a program", kAnything, kAnything};
    case FileKind::Sweep:
      return {"a sweep", kAnything, "@(plan.json|results.json|results.csv|rows)"};
    case FileKind::IrDumps:
      return {"IR text", kIr, kAnything};
    case FileKind::Drawings:
      return {"a drawing", kDrawing, "@(graph|schedule).dot"};
    case FileKind::Outputs:
      return {"an array", kArray, "output_+([0-9]).npy"};
    case FileKind::Tokens:
      return {"an array", kArray, "@(tokens|last_logits).npy"};
    case FileKind::Vectors:
      return {"a file of test vectors", "@(+([0-9a-f])\n*|[[]]|[[]{\"layer\":*|{\"formats\":*)", kVectorFileNames};
    case FileKind::Figures:
      return {"a figure", "<?xml *<dc:title>pimcc</dc:title>*", kFigureFileNames};
    case FileKind::Ir:
      return {"IR text", kIr};
    case FileKind::Drawing:
      return {"a drawing", kDrawing};
    case FileKind::Plan:
      return {"a plan", R"({*"format":"pimcc-plan"*)"};
    case FileKind::Tasks:
      return {"a task graph", R"({"format_version":+([0-9]),"cores":*"tasks":\[*)"};
    case FileKind::LayerSettings:
      return {"a file of settings by layer", R"({"format_version":+([0-9]),"layers":{*)"};
    case FileKind::Chip:
      return {"a chip file", R"({@("format_version":+([0-9]),"name":*"core":{|"chip_config":{)*)"};
    case FileKind::PimsimNetwork:
      return {"a network file", R"({"latency":{*)"};
    case FileKind::PimsimProgram:
      return {"a program for pimsim-nn", R"({"config":{"core_cnt":+([0-9]),"array_group_map":*)"};
    case FileKind::Calibration:
      return {"a calibration", R"({"format_version":+([0-9]),"conditions":*)"};
    case FileKind::Conductances:
      return {"a file of conductances", "PK*core+([0-9])_group+([0-9]).npy*"};
    case FileKind::Page:
      return {"a report", "<!DOCTYPE html>*<title>pimcc report</title>*"};
    case FileKind::Trace:
      return {"a trace", R"({"displayTimeUnit":"ns","traceEvents":*)"};
    case FileKind::TextTrace:
      return {"a text trace", "core +([0-9])+( )+([0-9])  [a-z]*"};
  }
  bug("unknown kind of file");
}

bool matches(const char* pattern, const std::string& text) {
  return ::fnmatch(pattern, text.c_str(), FNM_EXTMATCH) == 0;
}

/// The first bytes, unpacked if they are gzipped. Those that are not text become spaces, and JSON loses its layout.
std::string start_of(const fs::path& file) {
  constexpr unsigned kBytes = 1024;
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> input(gzopen(file.c_str(), "rb"), gzclose);
  std::string start(kBytes, '\0');
  start.resize(input ? std::max(gzread(input.get(), start.data(), kBytes), 0) : 0);
  std::ranges::replace_if(
      start, [](char byte) { return byte != '\n' && (byte < ' ' || byte > '~'); }, ' ');
  if (start.starts_with('{') || start.starts_with('['))
    std::erase_if(start, [](char byte) { return byte == ' ' || byte == '\n'; });
  return start;
}

bool has_own_layout(const fs::path& file) try {
  const std::string text = read_file(file);
  return Json::parse(text, file.string()).pretty() == text;
} catch (const UserError&) {
  return false;
}

bool is_dump_name(const std::string& name) {
  for (size_t row = 0; row < pass_table().size(); ++row) {
    if (name == dump_name(row)) return true;
  }
  return false;
}

}  // namespace

const char* describe(FileKind kind) { return row_of(kind).description; }

bool is_folder(FileKind kind) { return row_of(kind).names != nullptr; }

bool writes_name(FileKind kind, const std::string& name) {
  if (kind == FileKind::Program) return is_program_file_name(name) || name == kCompileReportFile;
  if (kind == FileKind::IrDumps) return is_dump_name(name);
  return is_folder(kind) && matches(row_of(kind).names, name);
}

bool is_of_kind(const fs::path& file, FileKind kind) {
  if (fs::file_size(file) == 0) return true;
  const std::string start = start_of(file);
  if (!matches(row_of(kind).start, start)) return false;
  // pimsim-nn's users have files of their own with the same keys.
  const bool is_pimsims = kind == FileKind::PimsimNetwork || start.starts_with(R"({"chip_config")");
  return !is_pimsims || has_own_layout(file);
}

}  // namespace pimcc::api
