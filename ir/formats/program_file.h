// Program directories on disk.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ir/program/program.h"

namespace pimcc {

enum class ProgramFormat : uint8_t { Json, Binary, Both };

/// The ranges for device numerics, which the simulator may add to a program. They go when the program is replaced.
constexpr const char* kCalibrationFile = "calibration.json";
/// Later commands add this file to a program, and the next program in its folder removes it.
constexpr const char* kMeasurementsFile = "measured.json";
constexpr const char* kMeasurementsKey = "pimcc_measurements";
bool holds_measurements(const std::filesystem::path& folder);

/// A file that stands beside the program, such as a report.
struct ExtraFile {
  std::string name;
  std::string content;
};

/// Whether the folder has a program's manifest.
bool holds_program(const std::filesystem::path& folder);
/// Whether a program may have a file of this name, apart from the extra ones.
bool is_program_file_name(std::string name);

/// Refuses a folder that write_program would refuse, so that a compilation can fail before it starts.
void check_program_folder(const std::filesystem::path& folder);

/// Writes aside and then swaps, so a failure, a kill or a rival writer leaves one whole program.
/// Files of an earlier program go; all others stay.
void write_program(const Program& program, const std::filesystem::path& folder, ProgramFormat format,
                   const std::vector<ExtraFile>& extra_files = {});

/// A directory, full or timing-only, or pimsim-nn's single file, plain or gzipped.
Program read_program(const std::filesystem::path& path);

/// pimsim-nn's single gzipped file.
void write_pimsim_program(const Program& program, const std::filesystem::path& file);

}  // namespace pimcc
