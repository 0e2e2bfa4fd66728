// pimcc inspect
#include "ir/base/error.h"
#include "ir/base/text.h"
#include "tools/api/calls/inspect.h"
#include "tools/cli/command.h"

namespace pimcc::cli {
namespace {

std::string count_or_blank(int64_t count) { return count == 0 ? "" : format_count(count); }

void print_ports(const Console& console, const std::vector<api::PortSummary>& ports, const std::string& kind) {
  std::vector<Row> rows;
  rows.reserve(ports.size());
  for (const auto& [name, type] : ports)
    rows.push_back({kind, name, std::string(dtype_name(type.dtype)), format_shape(type.shape)});
  console.table({}, rows);
}

void print_layers(const Console& console, const api::InspectResult& result) {
  std::vector<Row> rows;
  for (const api::LayerSummary& layer : result.layers) {
    std::vector<std::string> shapes;
    shapes.reserve(layer.shapes.size());
    for (const Shape& shape : layer.shapes) shapes.push_back(format_shape(shape));
    rows.push_back({layer.name, layer.op_type, shapes.empty() ? "?" : join(shapes, " "), count_or_blank(layer.weights),
                    count_or_blank(layer.macs)});
  }
  rows.push_back({"total", "", "", format_count(result.weights), format_count(result.macs)});
  console.write("\n");
  console.table({"layer", "operator", "result", "weights", "MACs"}, rows);
}

void print_operators(const Console& console, const api::InspectResult& result) {
  std::vector<std::string> parts;
  parts.reserve(result.operator_counts.size());
  for (const auto& [name, count] : result.operator_counts) parts.push_back(fmt::format("{} {}", count, name));
  console.print("\nOperators: {}", join(parts, ", "));
}

void print_smallest_chip(const Console& console, const api::InspectResult& result) {
  const Chip& chip = result.chip;
  const char* verdict = result.fits_at_once() ? "fits" : result.fits() ? "runs with rewriting" : "does not fit";
  console.print("All are supported.\n");
  if (chip.kind_count() > 1) {
    console.print("The model takes {} of {}'s kinds of cores, and {}.", counted(result.smallest.crossbars, "crossbar"),
                  chip.name, verdict);
  } else {
    console.print("The smallest chip that fits: {} of {}x{}, at {} a core (--core-count {}).",
                  counted(result.smallest.crossbars, "crossbar"), chip.crossbar.rows, chip.crossbar.columns,
                  chip.crossbar.count, result.smallest.cores);
    console.print("{} has {}, so the model {}.", chip.name, counted(chip.cores, "core"), verdict);
  }
  if (result.fits_at_once()) return;
  console.print("It fits at once on {0} chips (--chips {0}){1}.", result.smallest.chips,
                result.fits() ? "" : ", or on this one by rewriting (--set crossbar.rewritable=true)");
}

int inspect_and_print(const api::InspectRequest& request, Console& console) {
  if (request.model.empty() && !request.list_operators) fail("inspect needs a model: pimcc inspect model.onnx");
  const api::InspectResult result = console.call(api::inspect, request);
  if (request.list_operators) {
    console.write(result.operator_tables);
    return kExitSuccess;
  }
  if (result.opset > 0) {
    console.print("{}: opset {}{}\n", request.model, result.opset,
                  result.producer.empty() ? "" : ", written by " + result.producer);
  }
  print_ports(console, result.inputs, "input");
  print_ports(console, result.outputs, "output");
  print_layers(console, result);
  if (result.weights_missing) console.print("The weights are missing, so this model can only be timed.");
  print_operators(console, result);
  if (result.refusal.empty()) {
    print_smallest_chip(console, result);
  } else {
    console.print("\n{}", result.refusal);
  }
  return kExitSuccess;
}

}  // namespace

std::unique_ptr<Command> make_inspect_command() { return make_command(inspect_and_print); }

}  // namespace pimcc::cli
