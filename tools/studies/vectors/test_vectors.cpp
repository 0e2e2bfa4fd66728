#include "tools/studies/vectors/test_vectors.h"

#include <fmt/format.h>
#include <fnmatch.h>
#include <algorithm>
#include <bit>
#include <cmath>
#include <deque>

#include "ir/base/aside.h"
#include "ir/base/error.h"
#include "ir/base/files.h"
#include "ir/base/parallel.h"
#include "ir/base/wording.h"
#include "sim/device/cells.h"
#include "sim/device/vector_arithmetic.h"
#include "sim/values/survey.h"

namespace pimcc::api {
namespace {

namespace fs = std::filesystem;

/// The products of a group with one matrix. A slot has one of these for each matrix that is written to it.
struct Recording {
  int32_t write = -1;  // the instruction that completed the matrix
  int32_t input_bits = 0;
  int32_t sum_bits = 0;
  std::vector<float> written;
  ProductLog log;
  std::vector<int32_t> scaled;
};

class Recorder : public ArrayModel {
 public:
  Recorder(const Program& program, ArrayModel& device, int64_t limit)
      : program_(program), device_(device), limit_(limit) {
    for (const CoreProgram& core : program.cores) recordings.emplace_back(core.groups.size());
  }

  void multiply(const MvmulBatch& batch) override {
    const ArrayGroup& group = program_.cores[batch.core].groups[batch.group];
    Recording& recording = recording_for(batch);
    const int64_t kept = std::ssize(recording.scaled) / group.cols;
    MvmulBatch logged = batch;
    if (kept < limit_) logged.log = &recording.log;
    device_.multiply(logged);
    const int64_t added = std::min(std::ssize(batch.inputs), limit_ - kept);
    const auto whole = [&](float sum) { return group.setup.reads_codes() ? static_cast<int32_t>(sum) : 0; };
    std::transform(batch.outputs, batch.outputs + added * group.cols, std::back_inserter(recording.scaled), whole);
    recording.log.codes.resize((kept + added) * group.rows);
    recording.log.products.resize((kept + added) * group.cols);
  }
  void compute(const values::VectorWork& work) override { device_.compute(work); }
  bool tells_copies_apart() const override { return true; }
  std::span<const float> constants() const override { return device_.constants(); }

  /// By core and group. Only one thread at a time runs a core.
  std::vector<std::vector<std::deque<Recording>>> recordings;

 private:
  Recording& recording_for(const MvmulBatch& batch) {
    std::deque<Recording>& own = recordings[batch.core][batch.group];
    const int32_t write = batch.written != nullptr ? batch.written->last_write.instruction : -1;
    if (own.empty() || own.back().write != write) {
      own.push_back({write, batch.input_bits, batch.output_bits});
      if (batch.written != nullptr) own.back().written = batch.written->values;
    }
    return own.back();
  }

  const Program& program_;
  ArrayModel& device_;
  int64_t limit_;
};

void refuse_too_many(const Program& program, int64_t limit) {
  constexpr int64_t kMostNumbers = int64_t{1} << 28;
  int64_t numbers = 0;
  for (const CoreProgram& core : program.cores) {
    std::vector<int64_t> products(core.groups.size());
    for (const Instruction& instruction : core.code) {
      if (instruction.code == Opcode::Mwrite) products[instruction.c] = 0;
      for (int64_t group = instruction.c; group < instruction.c + program.groups_multiplied(instruction); ++group) {
        const LoopNest* nest = instruction.code == Opcode::Mloop ? &program.nests[instruction.b] : nullptr;
        const int64_t added =
            std::min(nest != nullptr ? ceil_div(nest->step_count(), nest->copies) : 1, limit - products[group]);
        products[group] += added;
        numbers += added * (core.groups[group].rows + core.groups[group].cols);
      }
    }
  }
  if (numbers <= kMostNumbers) return;
  fail("the products have {} inputs and sums, and at most {} are written; keep fewer of each group with {}", numbers,
       kMostNumbers, option_ref("limit", "N"));
}

/// Returns the file's entry for products.json. It has at least `bits`, and more if its numbers need them.
template <typename Whole>
Json write_numbers(const fs::path& file, const std::vector<Whole>& numbers, int64_t bits, bool is_signed) {
  is_signed = is_signed || std::ranges::any_of(numbers, [](int64_t number) { return number < 0; });
  for (const int64_t number : numbers) {
    const auto magnitude = static_cast<uint64_t>(number < 0 ? ~number : number);
    bits = std::max<int64_t>(bits, std::bit_width(magnitude) + (is_signed ? 1 : 0));
  }
  std::string text;
  const uint64_t mask = bits < 64 ? (uint64_t{1} << bits) - 1 : UINT64_MAX;
  for (const int64_t number : numbers)
    fmt::format_to(std::back_inserter(text), "{:0{}x}\n", static_cast<uint64_t>(number) & mask, ceil_div(bits, 4));
  write_file(file, text);
  return Json::object().set("file", file.filename().string()).set("bits", bits).set("signed", is_signed);
}

Json write_floats(const fs::path& file, std::span<const float> values, FloatFormat format = FloatFormat::Float32) {
  std::vector<int64_t> patterns;
  patterns.reserve(values.size());
  for (const float value : values) patterns.push_back(device::bits_of(value, format));
  return write_numbers(file, patterns, format == FloatFormat::Float32 ? kFullFloatBits : kHalfFloatBits, false);
}

/// The levels that perfect cells stand for, row by row.
std::vector<int64_t> levels_of(const device::Cells& cells) {
  std::vector<int64_t> levels;
  for (const double level : cells.levels()) levels.push_back(std::llround(level / cells.grain));
  return levels;
}

class VectorWriter {
 public:
  VectorWriter(const Program& program, Chip chip, fs::path folder)
      : program_(program), perfect_(std::move(chip)), tiles_(program), folder_(std::move(folder)) {
    perfect_.device.on_off_ratio = 0;
  }

  /// The rows of products.json, by core.
  std::vector<std::vector<Json>> write_groups(const Recorder& recorder) const {
    const std::vector<Json> kept = write_kept_matrices(recorder);
    std::vector<std::vector<Json>> rows(program_.cores.size());
    parallel_for(std::ssize(rows), [&](int64_t core) {
      for (int64_t group = 0; group < std::ssize(recorder.recordings[core]); ++group) {
        for (const Recording& recording : recorder.recordings[core][group]) {
          const Use use{core, group, &recording};
          rows[core].push_back(write_products(use).merge(is_slot(use) ? write_matrix(use) : kept[tile_of(use)]));
        }
      }
    });
    return rows;
  }

  void write_scales(const Calibration& calibration) const {
    Json formats = Json::array();
    for (size_t index = 0; index < program_.formats.size(); ++index) {
      const NumberFormat& format = program_.formats[index];
      const Scale& scale = calibration.scales[index];
      formats.push(Json::object()
                       .set("layer", program_.layer_name(format.layer))
                       .set("holds", format.holds_sums != 0 ? "sums" : "codes")
                       .set("bits", format.bits)
                       .set("step", scale.step)
                       .set("lowest", scale.lowest)
                       .set("highest", scale.highest));
    }
    write_file(folder_ / "scales.json", Json::object().set("formats", std::move(formats)).pretty());
  }

  /// In the format of their elements in the global memory.
  void write_tensors(const char* name, const std::vector<TensorPlace>& places,
                     const std::vector<Tensor>& tensors) const {
    for (size_t index = 0; index < tensors.size(); ++index) {
      const Shape& strides = places[index].strides;
      const bool is_half = program_.has_formats() && std::ranges::count(strides, bytes_for_bits(kHalfFloatBits)) > 0;
      std::vector<float> values(tensors[index].size());
      for (int64_t at = 0; at < std::ssize(values); ++at) values[at] = static_cast<float>(tensors[index].at(at));
      write_floats(folder_ / fmt::format("{}_{}.hex", name, index), values,
                   is_half ? program_.chip->vector.format : FloatFormat::Float32);
    }
  }

 private:
  struct Use {
    int64_t core = 0;
    int64_t group = 0;
    const Recording* recording = nullptr;
  };

  const ArrayGroup& group_of(const Use& use) const { return program_.cores[use.core].groups[use.group]; }
  bool is_slot(const Use& use) const { return group_of(use).is_slot(); }
  size_t tile_of(const Use& use) const { return tiles_.of_group[use.core][use.group]; }

  fs::path file_of(const Use& use, const char* what) const {
    const std::string write = is_slot(use) ? fmt::format("_write{}", use.recording->write) : "";
    return folder_ / fmt::format("core{}_group{}{}_{}.hex", use.core, use.group, write, what);
  }

  Json write_matrix(const Use& use) const {
    device::Tile tile = tiles_.list[tile_of(use)];
    if (is_slot(use)) tile.weights = use.recording->written.data();
    const Chip kind = perfect_.of_kind(tile.core_kind);
    const device::Cells cells(tile, kind, nullptr);
    const std::vector<int64_t> cell_codes(cells.conductances.begin(), cells.conductances.end());
    return Json::object()
        .set("weights", write_numbers(file_of(use, "weights"), levels_of(cells), tile.weight_bits, true))
        .set("cell_columns", cells.width())
        .set("cells", write_numbers(file_of(use, "cells"), cell_codes, cells.slice_bits, cells.is_signed));
  }

  /// By tile. A small model can have thousands of replicas, so they share the files of the first.
  std::vector<Json> write_kept_matrices(const Recorder& recorder) const {
    std::vector<Use> firsts(tiles_.list.size());
    for (int64_t core = 0; core < std::ssize(recorder.recordings); ++core) {
      for (int64_t group = 0; group < std::ssize(recorder.recordings[core]); ++group) {
        const std::deque<Recording>& recordings = recorder.recordings[core][group];
        if (recordings.empty()) continue;
        const Use use{core, group, &recordings.front()};
        if (!is_slot(use) && firsts[tile_of(use)].recording == nullptr) firsts[tile_of(use)] = use;
      }
    }
    std::vector<Json> matrices(firsts.size());
    parallel_for(std::ssize(firsts), [&](int64_t tile) {
      if (firsts[tile].recording != nullptr) matrices[tile] = write_matrix(firsts[tile]);
    });
    return matrices;
  }

  Json write_products(const Use& use) const {
    const ArrayGroup& group = group_of(use);
    const Recording& recording = *use.recording;
    const int64_t product_bits = std::min<int64_t>(
        recording.input_bits + tiles_.list[tile_of(use)].weight_bits + std::bit_width<uint64_t>(group.rows), 64);
    Json row =
        Json::object()
            .set("layer", program_.layer_name(group.layer))
            .set("core", use.core)
            .set("group", use.group)
            .set("rows", group.rows)
            .set("columns", group.cols)
            .set("products", std::ssize(recording.scaled) / group.cols)
            .set("inputs", write_numbers(file_of(use, "inputs"), recording.log.codes, recording.input_bits, false))
            .set("sums", write_numbers(file_of(use, "sums"), recording.log.products, product_bits, true));
    if (!group.setup.reads_codes()) return row;
    return row.set("code_format", group.setup.code_format)
        .set("sum_format", group.setup.sum_format)
        .set("factors", write_floats(file_of(use, "factors"), recording.log.factors))
        .set("scaled", write_numbers(file_of(use, "scaled"), recording.scaled, recording.sum_bits, true));
  }

  const Program& program_;
  Chip perfect_;
  const device::Tiles tiles_;
  const fs::path folder_;
};

void replace_files(const fs::path& folder, const fs::path& aside) {
  for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(folder), {})) {
    if (::fnmatch(kVectorFileNames, file.filename().c_str(), FNM_EXTMATCH) == 0 && fs::is_regular_file(file))
      fs::remove(file);
  }
  for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(aside), {}))
    fs::rename(file, folder / file.filename());
}

/// The parts of the memories that the program uses.
std::vector<MemoryRange> used_memories(const Program& program, const Chip& chip) {
  std::vector<MemoryRange> ranges;
  if (const int64_t bytes = program.global_bytes.value_or(program.constants.size()); bytes > 0)
    ranges.push_back({kGlobalMemory, 0, bytes});
  for (int64_t core = 0; core < std::ssize(program.cores); ++core) {
    const int64_t bytes = values::survey_core(program, chip, core, Round::of_full_pipeline(program, 0, 0)).local_bytes;
    if (bytes > 0) ranges.push_back({core, 0, bytes});
  }
  return ranges;
}

}  // namespace

VectorCounts write_test_vectors(const Program& program, const Chip& chip, const Calibration& calibration,
                                const std::vector<Tensor>& inputs, int64_t limit, const fs::path& folder) try {
  const ValueEngine engine(program, chip);
  refuse_too_many(program, limit);
  const std::unique_ptr<ArrayModel> device = make_device_arrays(program, chip, calibration);
  Recorder recorder(program, *device, limit);
  const std::vector<MemoryRange> memories = used_memories(program, chip);
  const ValueResult result = engine.run_stream({&inputs, 1}, {.arrays = &recorder, .dumps = memories}).front();

  make_folder(folder);
  sweep_asides(folder);
  const Aside written(folder, Aside::Kind::Folder);
  const fs::path& aside = written.path();
  const VectorWriter writer(program, chip, aside);
  std::vector<std::vector<Json>> rows = writer.write_groups(recorder);
  writer.write_scales(calibration);
  writer.write_tensors("input", program.inputs, inputs);
  writer.write_tensors("output", program.outputs, result.outputs);
  for (size_t index = 0; index < memories.size(); ++index) {
    const int64_t core = memories[index].core;
    write_floats(aside / (core == kGlobalMemory ? "global_memory.hex" : fmt::format("core{}_memory.hex", core)),
                 result.dumps[index]);
  }

  VectorCounts counts;
  Json list = Json::array();
  for (std::vector<Json>& own : rows) {
    for (Json& row : own) {
      counts = {counts.groups + 1, counts.products + row.at("products").as_int()};
      list.push(std::move(row));
    }
  }
  write_file(aside / "products.json", list.pretty());
  without_interrupts([&] { replace_files(folder, aside); });
  return counts;
} catch (const std::system_error& error) {
  fail("the vectors were not written to '{}': {}", folder.string(), error.what());
}

}  // namespace pimcc::api
