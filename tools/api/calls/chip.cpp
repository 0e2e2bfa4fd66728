#include "tools/api/calls/chip.h"

#include <fmt/core.h>

#include "ir/base/files.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/formats/pimsim_chip.h"
#include "ir/target/parts.h"
#include "tools/api/idle_settings.h"
#include "tools/api/option_table.h"

namespace pimcc::api {

std::filesystem::path ChipRequest::network_file() const {
  if (format != ChipFormat::Pimsim || output.empty()) return {};
  const std::filesystem::path file = output;
  return file.parent_path() / (file.stem().string() + "_noc.json");
}

Json ChipResult::to_json() const {
  if (!peak && costs.empty()) return file;
  Json json = Json::object().set("name", chip.name);
  if (!costs.empty()) {
    Json accounts = Json::array();
    for (const Account& account : costs) accounts.push(account.to_json());
    json.set("node_nm", chip.technology.node_nm)
        .set("voltage", chip.technology.volts)
        .set("costs", std::move(accounts));
  }
  const auto or_null = [](std::optional<double> figure) { return figure ? Json(*figure) : Json(); };
  Json areas = Json::object();
  const ByChipPart by_part = area_mm2_by_part(chip);
  for (size_t part = 0; part < by_part.size(); ++part) areas.set(kChipPartNames[part], by_part[part]);
  if (peak) json.set("peak_tops", or_null(peak->tops)).set("peak_tops_per_w", or_null(peak->tops_per_w));
  return json.set("area_mm2", chip.area_mm2()).set("area_by_component_mm2", std::move(areas)).set("weights", weights);
}

ChipResult chip(const ChipRequest& request, const Listener& listener) {
  check_request(request);
  Reporter reporter(listener);
  ChipResult result;
  result.chip = request.chip.resolve(reporter);
  const Chip& chosen = result.chip;
  note_idle_settings(given_settings(request), {.call = Call::Chip, .chip = &chosen}, reporter);
  for (const Chip& kind : chosen.by_kind())
    result.weights += kind.crossbar_total() * kind.crossbar.rows * kind.weights_per_row();
  if (request.peak) result.peak = peak_of(chosen);
  if (request.explain) result.costs = explain_costs(request.chip.history());
  if (const auto lost = keys_lost_in_pimsim(chosen); request.format == ChipFormat::Pimsim && !lost.empty())
    reporter.warn(
        fmt::format("pimsim-nn's format has no place for {}, so the file describes another chip", join(lost, ", ")));
  const std::filesystem::path file = request.output;
  if (request.format == ChipFormat::Native) {
    result.file = chip_to_json(chosen);
  } else if (file.empty()) {
    result.file = chip_to_pimsim(chosen, "");
    reporter.note(fmt::format("pimsim-nn also needs a network file; {} writes both", option_ref("output")));
  } else {
    result.file = chip_to_pimsim(chosen, request.network_file().filename().string());
    write_file(request.network_file(), network_to_pimsim(chosen).pretty());
  }
  if (!file.empty()) write_file(file, result.file.pretty());
  return reporter.finish(std::move(result));
}

}  // namespace pimcc::api
