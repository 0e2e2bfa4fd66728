#include "tools/api/calls/chip.h"

#include <fmt/core.h>

#include "ir/support/files.h"
#include "ir/support/wording.h"

namespace pimcc::api {

ChipResult chip(const ChipRequest& request, const Listener& listener) {
  Reporter reporter(listener);
  ChipResult result;
  result.chip = request.chip.resolve(reporter);
  const Chip& chosen = result.chip;
  result.weights = chosen.cores * chosen.crossbar.count * chosen.crossbar.rows * chosen.weights_per_row();
  const std::filesystem::path file = request.output;
  if (request.format == ChipFormat::Native) {
    result.file = chip_to_json(chosen);
  } else if (file.empty()) {
    result.file = chip_to_pimsim(chosen, "");
    reporter.note(fmt::format("pimsim-nn also needs a network file; {} writes both", option_ref("output")));
  } else {
    const std::string network_file = file.stem().string() + "_noc.json";
    result.file = chip_to_pimsim(chosen, network_file);
    write_file(file.parent_path() / network_file, network_to_pimsim(chosen).pretty());
  }
  if (!file.empty()) write_file(file, result.file.pretty());
  return reporter.finish(std::move(result));
}

}  // namespace pimcc::api
