#include "ir/formats/manifest.h"

#include <algorithm>
#include <charconv>

#include "ir/base/error.h"
#include "ir/base/limits.h"
#include "ir/formats/chip_file.h"
#include "ir/formats/versions.h"

namespace pimcc {
namespace {

std::string core_key(size_t core) { return "core" + std::to_string(core); }

int32_t as_int32(const Json& json) {
  const int64_t value = json.as_int();
  if (value < INT32_MIN || value > INT32_MAX) fail("'{}' is {}, which does not fit 32 bits", json.key(), value);
  return static_cast<int32_t>(value);
}

Json places_to_json(const std::vector<TensorPlace>& places) {
  Json list = Json::array();
  for (const TensorPlace& place : places) {
    list.push(Json::object()
                  .set("name", place.name)
                  .set("dtype", dtype_name(place.dtype))
                  .set("shape", place.shape)
                  .set("address", place.address)
                  .set("strides", place.strides));
  }
  return list;
}

std::vector<TensorPlace> read_places(const Json& list) {
  std::vector<TensorPlace> places;
  for (const Json& json : list.items()) {
    const std::optional<DType> dtype = parse_dtype(json.at("dtype").as_string());
    if (!dtype) fail("'dtype' is '{}', which is not one of numpy's numeric types", json.at("dtype").as_string());
    places.push_back({json.at("name").as_string(), *dtype, json.at("shape").as_ints(), json.at("address").as_int(),
                      json.at("strides").as_ints()});
    if (std::ssize(places.back().shape) > limits::kRank) fail("'shape' has over {} dimensions", limits::kRank);
  }
  return places;
}

Json state_to_json(const Program& program) {
  std::vector<int64_t> local;
  local.reserve(program.cores.size());
  for (const CoreProgram& core : program.cores) local.push_back(core.state_bytes);
  return Json::object()
      .set("local_bytes", local)
      .set("packed_bits", program.packed_state_bits)
      .set("global_address", program.global_state.address)
      .set("global_bytes", program.global_state.bytes);
}

void read_state(const Json& json, Program& program) {
  const std::vector<int64_t> local = json.at("local_bytes").as_ints();
  if (local.size() != program.cores.size())
    fail("'local_bytes' needs a number for each of the {} cores", program.cores.size());
  for (size_t core = 0; core < local.size(); ++core) program.cores[core].state_bytes = local[core];
  if (const Json* bits = json.find("packed_bits")) program.packed_state_bits = as_int32(*bits);
  program.global_state = {json.at("global_address").as_int(), json.at("global_bytes").as_int()};
}

template <typename Struct, size_t kCount>
Struct read_fields(const Json& json, const std::array<NumberField<Struct>, kCount>& fields) {
  Struct owner;
  for (const auto& [name, member, least, most] : fields) {
    const Json* value = json.find(name);
    if (value == nullptr) continue;
    owner.*member = as_int32(*value);
    if (owner.*member < least || owner.*member > most)
      fail("'{}' is {}, but must be from {} to {}", name, owner.*member, least, most);
  }
  return owner;
}

template <typename Struct, size_t kCount>
void add_fields(Json& json, const Struct& owner, const std::array<NumberField<Struct>, kCount>& fields) {
  for (const NumberField<Struct>& field : fields) {
    if (field.is_set(owner)) json.set(field.name, owner.*field.member);
  }
}

int64_t read_macs(const Json& macs) {
  if (macs.as_int() < 0) fail("'macs' is {}, but cannot be negative", macs.as_int());
  return macs.as_int();
}

void add_setup(Json& json, const ArraySetup& setup) {
  add_fields(json, setup, kArraySetupFields);
  const auto [least, most] = setup.input_range;
  if (setup.input_range.is_stated()) json.set("input_range", std::vector<double>{least, most});
  if (!setup.device.empty()) json.set("device", setup.device.text());
}

ArraySetup setup_of(const Json& json) {
  ArraySetup setup = read_fields(json, kArraySetupFields);
  if (const Json* range = json.find("input_range")) setup.input_range = InputRange::from_json(*range);
  if (const Json* device = json.find("device")) setup.device = LayerDevice::parse(device->as_string());
  return setup;
}

Json vector_weights_to_json(const std::vector<VectorWeights>& all) {
  Json list = Json::array();
  for (const VectorWeights& weights : all) {
    Json entry = Json::object().set("address", weights.address);
    add_fields(entry, weights, kVectorWeightsFields);
    add_setup(entry, weights.setup);
    list.push(std::move(entry));
  }
  return list;
}

std::vector<VectorWeights> read_vector_weights(const Json& list) {
  std::vector<VectorWeights> all;
  for (const Json& entry : list.items()) {
    VectorWeights& weights = all.emplace_back(read_fields(entry, kVectorWeightsFields));
    weights.address = entry.at("address").as_int();
    weights.setup = setup_of(entry);
  }
  return all;
}

Json nest_to_json(const LoopNest& nest) {
  const auto pair = [](int64_t first, int64_t second) { return Json::array().push(first).push(second); };
  Json tiles = Json::array();
  for (const NestTile& tile : nest.tiles) {
    std::vector<int64_t> numbers = {tile.first_result, tile.results};
    for (const InputRun& run : tile.runs) numbers.insert(numbers.end(), {run.offset, run.count});
    tiles.push(numbers);
  }
  return Json::object()
      .set("steps", pair(nest.steps[0], nest.steps[1]))
      .set("strides", pair(nest.strides[0], nest.strides[1]))
      .set("copies", nest.copies)
      .set("step_results", nest.step_results)
      .set("row_results", nest.row_results)
      .set("tiles", std::move(tiles));
}

LoopNest nest_from_json(const Json& json) {
  const auto pair = [&](const char* key) {
    const std::vector<Json>& both = json.at(key).items();
    if (both.size() != 2) fail("a nest's '{}' must be two numbers", key);
    return std::array{as_int32(both[0]), as_int32(both[1])};
  };
  LoopNest nest{{},
                as_int32(json.at("copies")),
                pair("steps"),
                pair("strides"),
                as_int32(json.at("step_results")),
                as_int32(json.at("row_results"))};
  for (const Json& entry : json.at("tiles").items()) {
    const std::vector<Json>& numbers = entry.items();
    if (numbers.empty() || numbers.size() % 2 != 0) fail("a nest's tile must be pairs of numbers");
    NestTile& tile = nest.tiles.emplace_back(NestTile{{}, as_int32(numbers[0]), as_int32(numbers[1])});
    for (size_t at = 2; at < numbers.size(); at += 2)
      tile.runs.push_back({as_int32(numbers[at]), as_int32(numbers[at + 1])});
  }
  return nest;
}

Home home_from_json(const Json& json) {
  const std::string& level = json.at("memory").as_string();
  if (level != "cluster" && level != "shared") fail("a home's 'memory' is '{}', but must be cluster or shared", level);
  return {json.at("address").as_int(), json.at("bytes").as_int(),
          level == "cluster" ? MemoryLevel::Cluster : MemoryLevel::Shared, as_int32(json.at("owner"))};
}

void read_matrices(const Json& list, std::vector<ArrayGroup>& groups) {
  if (list.items().size() != groups.size()) {
    fail("'{}' has {} entries in 'array_groups' but {} in 'array_group_map'", list.key(), list.items().size(),
         groups.size());
  }
  for (size_t index = 0; index < groups.size(); ++index) {
    const Json& json = list.items()[index];
    // Other compilers may describe these three in their own way.
    const auto label = [&](const char* key, int32_t absent) {
      const Json* value = json.find(key);
      return value != nullptr && value->kind() == Json::Kind::Integer ? as_int32(*value) : absent;
    };
    groups[index] = {groups[index].crossbars,    as_int32(json.at("rows")), as_int32(json.at("cols")),
                     json.at("offset").as_int(), label("layer", kNoLayer),  label("tile", 0),
                     label("replica", 0)};
    if (const Json* slot = json.find("slot")) groups[index].slot = as_int32(*slot);
    groups[index].setup = setup_of(json);
  }
}

}  // namespace

Json nests_and_homes_to_json(const Program& program) {
  Json nests = Json::array();
  for (const LoopNest& nest : program.nests) nests.push(nest_to_json(nest));
  Json homes = Json::array();
  for (const Home& home : program.homes) {
    homes.push(Json::object()
                   .set("address", home.address)
                   .set("bytes", home.bytes)
                   .set("memory", kMemoryLevelNames[static_cast<size_t>(home.level)])
                   .set("owner", home.owner));
  }
  Json json = Json::object();
  if (!program.nests.empty()) json.set("nests", std::move(nests));
  if (!program.homes.empty()) json.set("homes", std::move(homes));
  return json;
}

void read_nests_and_homes(const Json& json, Program& program) {
  if (const Json* list = json.find("nests"))
    std::ranges::transform(list->items(), std::back_inserter(program.nests), nest_from_json);
  if (const Json* list = json.find("homes"))
    std::ranges::transform(list->items(), std::back_inserter(program.homes), home_from_json);
}

Json manifest_to_json(const Program& program) {
  Json counts = Json::object();
  Json matrices = Json::object();
  for (size_t core = 0; core < program.cores.size(); ++core) {
    Json core_counts = Json::array();
    Json core_matrices = Json::array();
    for (const ArrayGroup& group : program.cores[core].groups) {
      core_counts.push(group.crossbars);
      Json entry = Json::object()
                       .set("rows", group.rows)
                       .set("cols", group.cols)
                       .set("offset", group.offset)
                       .set("layer", group.layer)
                       .set("tile", group.tile)
                       .set("replica", group.replica);
      if (group.is_slot()) entry.set("slot", group.slot);
      add_setup(entry, group.setup);
      core_matrices.push(std::move(entry));
    }
    counts.set(core_key(core), std::move(core_counts));
    matrices.set(core_key(core), std::move(core_matrices));
  }
  Json manifest = begin_file(Format::Program).set("core_cnt", program.cores.size());
  if (program.chip) manifest.set("chip", chip_to_json(*program.chip));
  if (program.differential) manifest.set("differential", true);
  if (program.weights_missing) manifest.set("weights_missing", true);
  if (program.global_bytes) manifest.set("global_bytes", *program.global_bytes);
  if (program.overlaps_samples()) manifest.set("samples_in_flight", program.samples_in_flight);
  if (program.has_state()) manifest.set("state", state_to_json(program));
  if (program.context > 0) manifest.set("context", program.context).set("tokens_per_run", program.tokens_per_run);
  if (program.sequences > 1) manifest.set("sequences", program.sequences);
  if (!program.stop_tokens.empty()) manifest.set("stop_tokens", program.stop_tokens);
  if (const std::optional<PromptRange>& range = program.prompts) {
    manifest.set(
        "prompts",
        Json::object().set("shortest", range->shortest).set("longest", range->longest).set("cause", range->cause));
  }
  if (program.prefill) manifest.set(kPrefillKey, true);
  if (program.macs) manifest.set("macs", *program.macs);
  if (program.batch) manifest.set("batch", *program.batch);
  if (!program.vector_weights.empty()) manifest.set("vector_weights", vector_weights_to_json(program.vector_weights));
  Json formats = Json::array();
  for (const NumberFormat& format : program.formats) {
    Json entry = Json::object();
    add_fields(entry, format, kNumberFormatFields);
    formats.push(std::move(entry));
  }
  if (!program.formats.empty()) manifest.set("formats", std::move(formats));
  manifest.merge(nests_and_homes_to_json(program));
  if (!program.timing_only) {
    manifest.set("inputs", places_to_json(program.inputs)).set("outputs", places_to_json(program.outputs));
  }
  manifest.set("array_group_map", std::move(counts));
  if (!program.timing_only) manifest.set("array_groups", std::move(matrices));
  return manifest;
}

Program program_from_manifest(Json stored) {
  const Json manifest = upgraded(std::move(stored), Format::Program);
  const int64_t cores = manifest.at("core_cnt").as_int();
  if (cores < 0 || cores > limits::kCores) fail("'core_cnt' is {}, but must be from 0 to {}", cores, limits::kCores);
  Program program;
  program.cores.resize(cores);
  const Json& counts = manifest.at("array_group_map");
  const Json* matrices = manifest.find("array_groups");
  program.timing_only = matrices == nullptr;
  for (size_t core = 0; core < program.cores.size(); ++core) {
    std::vector<ArrayGroup>& groups = program.cores[core].groups;
    if (const Json* list = counts.find(core_key(core))) {
      for (const Json& count : list->items()) groups.push_back({as_int32(count)});
    }
    if (matrices != nullptr && !groups.empty()) read_matrices(matrices->at(core_key(core)), groups);
  }
  if (!program.timing_only) {
    program.inputs = read_places(manifest.at("inputs"));
    program.outputs = read_places(manifest.at("outputs"));
  }
  if (const Json* differential = manifest.find("differential")) program.differential = differential->as_bool();
  if (const Json* missing = manifest.find("weights_missing")) program.weights_missing = missing->as_bool();
  if (const Json* bytes = manifest.find("global_bytes")) program.global_bytes = std::max<int64_t>(bytes->as_int(), 0);
  if (const Json* macs = manifest.find("macs")) program.macs = read_macs(*macs);
  if (const Json* batch = manifest.find("batch")) program.batch = batch->as_int();
  if (const Json* list = manifest.find("vector_weights")) program.vector_weights = read_vector_weights(*list);
  if (const Json* list = manifest.find("formats")) {
    for (const Json& format : list->items()) program.formats.push_back(read_fields(format, kNumberFormatFields));
  }
  read_nests_and_homes(manifest, program);
  if (const Json* flying = manifest.find("samples_in_flight")) program.samples_in_flight = flying->as_int();
  if (const Json* state = manifest.find("state")) read_state(*state, program);
  if (const Json* context = manifest.find("context")) {
    program.context = context->as_int();
    program.tokens_per_run = manifest.at("tokens_per_run").as_int();
  }
  if (const Json* sequences = manifest.find("sequences")) program.sequences = sequences->as_int();
  if (const Json* stops = manifest.find("stop_tokens")) program.stop_tokens = stops->as_ints();
  if (const Json* range = manifest.find("prompts"))
    program.prompts = {range->at("shortest").as_int(), range->at("longest").as_int(), range->at("cause").as_string()};
  if (const Json* chip = manifest.find("chip"); chip != nullptr && chip->is_object())
    program.chip = chip_from_json(*chip);
  return program;
}

Json layers_to_json(const Program& program) {
  Json layers = Json::array();
  for (const ProgramLayer& layer : program.layers) {
    Json entry = Json::object().set("name", layer.name).set("op", layer.op);
    if (layer.macs > 0) entry.set("macs", layer.macs);
    layers.push(std::move(entry));
  }
  Json runs = Json::array();
  for (const CoreProgram& core : program.cores) {
    // As text: so many numbers would take longer to load as JSON values than the binary code does.
    std::string pairs;
    for (const LayerRun& run : core.layer_runs)
      pairs += fmt::format("{}{}:{}", pairs.empty() ? "" : " ", run.first, run.layer);
    runs.push(std::move(pairs));
  }
  return begin_file(Format::ProgramLayers).set("layers", std::move(layers)).set("runs", std::move(runs));
}

void read_layers(Json stored, Program& program) {
  const Json json = upgraded(std::move(stored), Format::ProgramLayers);
  for (const Json& layer : json.at("layers").items()) {
    program.layers.push_back({layer.at("name").as_string(), layer.at("op").as_string()});
    if (const Json* macs = layer.find("macs")) program.layers.back().macs = read_macs(*macs);
  }
  const std::vector<Json>& runs = json.at("runs").items();
  for (size_t core = 0; core < std::min(runs.size(), program.cores.size()); ++core) {
    const char* at = runs[core].as_string().c_str();
    const char* const end = at + runs[core].as_string().size();
    const auto read = [&](int32_t& number) {
      const auto [stop, error] = std::from_chars(at, end, number);
      at = std::min(stop + 1, end);
      return error == std::errc();
    };
    std::vector<LayerRun>& list = program.cores[core].layer_runs;
    LayerRun run;
    while (at != end) {
      const int32_t earliest = run.first;
      if (!read(run.first) || !read(run.layer) || run.first < earliest || run.layer < kNoLayer ||
          run.layer >= std::ssize(program.layers)) {
        fail("the 'runs' of core {} are damaged, out of order or name a missing layer", core);
      }
      list.push_back(run);
    }
  }
}

}  // namespace pimcc
