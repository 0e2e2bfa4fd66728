// pimcc disasm
#include <utility>

#include "ir/base/text.h"
#include "tools/api/calls/disasm.h"
#include "tools/cli/command.h"

namespace pimcc::cli {
namespace {

void print_listing(const Console& console, const Program& program, const api::CoreListing& listing) {
  const CoreProgram& core = program.cores[listing.core];
  console.print("core {}: {}", listing.core, counted(std::ssize(core.code), "instruction"));
  for (size_t index = 0; index < core.groups.size(); ++index) {
    const ArrayGroup& group = core.groups[index];
    console.print("  ; group {}: {}{}{}", index, counted(group.crossbars, "crossbar"),
                  group.is_slot() ? fmt::format(", a slot at {}", group.slot) : "",
                  program.timing_only ? ""
                                      : fmt::format(", {} x {}, {}, tile {}, replica {}", group.rows, group.cols,
                                                    program.layer_name(group.layer), group.tile, group.replica));
  }
  int32_t layer = kNoLayer;
  for (int64_t index = listing.first; index < listing.end; ++index) {
    if (std::exchange(layer, core.layer_of(index)) != core.layer_of(index))
      console.print("  ; {}", program.layer_name(layer));
    console.print("{:8}  {}", index, disassemble(core.code[index]));
  }
}

int disasm_and_print(const api::DisasmRequest& request, Console& console) {
  const api::DisasmResult result = console.call(api::disasm, request);
  if (console.json) return kExitSuccess;
  for (const api::CoreListing& listing : result.listings) print_listing(console, result.program, listing);
  if (!result.written.empty())
    console.print("Wrote {} to {}", counted(result.program.instruction_count(), "instruction"), result.written);
  return kExitSuccess;
}

}  // namespace

std::unique_ptr<Command> make_disasm_command() { return make_command(disasm_and_print); }

}  // namespace pimcc::cli
