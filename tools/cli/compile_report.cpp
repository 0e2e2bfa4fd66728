#include "tools/cli/compile_report.h"

#include <algorithm>

#include "ir/base/text.h"

namespace pimcc::cli {
namespace {

/// Such as "0-3,8", cut short if it is long.
std::string core_ranges(const std::vector<int64_t>& cores) {
  constexpr size_t kMostRanges = 6;
  std::vector<std::string> ranges;
  for (size_t first = 0, last = 0; first < cores.size(); first = last + 1) {
    if (ranges.size() == kMostRanges) return fmt::format("{},... ({} in all)", join(ranges, ","), cores.size());
    for (last = first; last + 1 < cores.size() && cores[last + 1] == cores[last] + 1;) ++last;
    ranges.push_back(last == first ? std::to_string(cores[first]) : fmt::format("{}-{}", cores[first], cores[last]));
  }
  return join(ranges, ",");
}

const Row kCandidateHeader = {"lowering", "replicas", "crossbars", "parts", "box", "span", "delay", "work"};

Row candidate_row(const std::string& first, const Json& candidate) {
  const std::vector<int64_t> box = candidate.at("box").as_ints();
  Row row{first, candidate.at("lowering").as_string()};
  for (const char* key : {"replicas", "crossbars", "parts"}) row.push_back(format_count(candidate.at(key).as_int()));
  row.push_back(fmt::format("{}x{}", box[0], box[1]));
  for (const char* key : {"span_ns", "delay_ns", "work_ns"}) row.push_back(format_time(candidate.at(key).as_double()));
  return row;
}

Row candidate_header(const std::string& first) {
  Row header = kCandidateHeader;
  header.insert(header.begin(), first);
  return header;
}

void print_mapping(const Console& console, const Json& mapping) {
  const auto kind_of = [](const Json& layer) { return layer.at("kind").as_string(); };
  const bool mixes_kinds = std::ranges::any_of(
      mapping.items(), [&](const Json& layer) { return kind_of(layer) != kind_of(mapping.items().front()); });
  std::vector<Row> rows;
  for (const Json& layer : mapping.items()) {
    rows.push_back(candidate_row(layer.at("layer").as_string(), layer));
    rows.back().push_back(core_ranges(layer.at("cores").as_ints()));
    if (mixes_kinds) rows.back().back() += fmt::format(" ({})", kind_of(layer));
    if (const Json* phases = layer.find("phases")) rows.back().push_back("phases " + core_ranges(phases->as_ints()));
  }
  Row header = candidate_header("layer");
  header.emplace_back("cores");
  console.print("\nWhere each layer went");
  console.table(header, rows);
}

void print_cores(const Console& console, const Json& report) {
  constexpr size_t kMostLayers = 4;
  const Json& memory = report.at("local_memory");
  const Json* schedule = report.find("schedule");
  std::vector<Row> rows;
  for (size_t core = 0; core < memory.at("peak_live").items().size(); ++core) {
    if (memory.at("peak_live").items()[core].as_int() == 0) continue;
    Row& row = rows.emplace_back(Row{std::to_string(core)});
    for (const char* key : {"before_coalescing", "after_coalescing", "peak_live"})
      row.push_back(format_bytes(memory.at(key).items()[core].as_int()));
    std::vector<std::string> layers;
    for (const Json& layer : schedule != nullptr ? schedule->items()[core].items() : std::vector<Json>{}) {
      layers.push_back(fmt::format("{} x{}", layer.at("layer").as_string(), layer.at("tasks").as_int()));
    }
    if (layers.size() > kMostLayers + 1) {
      layers[kMostLayers] = fmt::format("{} more", layers.size() - kMostLayers);
      layers.resize(kMostLayers + 1);
    }
    row.push_back(join(layers, ", "));
  }
  console.print("\nLocal memory and the merge schedule");
  console.table({"core", "buffers", "coalesced", "peak live", "tasks by layer"}, rows);
}

void print_candidates(const Console& console, const Json& report) {
  const Json* candidates = report.find("candidates");
  if (candidates == nullptr) return;
  std::vector<Row> rows;
  for (const Json& candidate : candidates->items())
    rows.push_back(candidate_row(candidate.at("chosen").as_bool() ? "chosen" : "", candidate));
  console.print(
      "\nCandidates. Span is the layer's time alone, delay what it adds to the pipeline, work the sum over cores.");
  console.table(candidate_header(""), rows);
}

}  // namespace

void print_compile_summary(const Console& console, const api::CompileResult& compiled) {
  const Json& report = compiled.report;
  const Chip& chip = *compiled.program->chip;
  const auto of = [&](const char* key, int64_t total) {
    return fmt::format("{} of {}", format_count(report.at(key).as_int()), format_count(total));
  };
  console.print("Compiled for {}", api::describe_chip(chip));
  console.table({}, {{"cores", of("cores_used", chip.cores)},
                     {"crossbars", of("crossbars_used", chip.crossbar_total())},
                     {"local memory", fmt::format("{} of {}", format_bytes(report.at("peak_local_bytes").as_int()),
                                                  format_bytes(chip.local_memory.bytes))},
                     {"instructions", format_count(report.at("instructions").as_int())},
                     {"predicted latency", format_time(report.at("predicted_latency_ns").as_double())},
                     {"lower bound", format_time(report.at("lower_bound_ns").as_double())}});
  if (compiled.program->overlaps_samples())
    console.print("It works on {} samples at a time.", compiled.program->samples_in_flight);
  if (compiled.program->weights_missing) console.print("The weights are missing, so this program can only be timed.");
  print_candidates(console, report);
}

void print_compile_details(const Console& console, const Json& report) {
  if (const Json* mapping = report.find("mapping")) print_mapping(console, *mapping);
  print_cores(console, report);
  for (const auto& [key, title] : {std::pair{"lower_bounds", "The lower bound, for any mapping: the largest of these"},
                                   {"program_loads", "What this program asks of each resource"}}) {
    std::vector<Row> rows;
    for (const Json& term : report.at(key).items()) {
      rows.push_back(
          {term.at("name").as_string(), format_time(term.at("ns").as_double()), term.at("derivation").as_string()});
    }
    console.print("\n{}", title);
    console.table({"limit", "time", "derivation"}, rows);
  }
}

}  // namespace pimcc::cli
