#include "ir/formats/setup_text.h"

#include "ir/formats/number_fields.h"

namespace pimcc {

void print_setup(std::string& out, const ArraySetup& setup) {
  print_fields(out, setup, kArraySetupFields);
  if (setup.input_range.is_stated()) out += " input_range " + print_range(setup.input_range);
  if (!setup.device.empty()) out += " device " + quote(setup.device.text());
}

ArraySetup read_setup(TextReader& reader) {
  ArraySetup setup;
  read_fields(reader, setup, kArraySetupFields);
  if (reader.accept("input_range")) setup.input_range = read_range(reader);
  if (!reader.accept("device")) return setup;
  const std::string keys = reader.quoted();
  try {
    setup.device = LayerDevice::parse(keys);
  } catch (const UserError& error) {
    reader.error("{}", error.what());
  }
  return setup;
}

std::string print_range(InputRange range) { return print_float(range.least) + " " + print_float(range.most); }

InputRange read_range(TextReader& reader) {
  const InputRange range{reader.real(), reader.real()};
  if (!range.is_valid()) reader.error("a range of inputs must be finite, and hold 0 and more");
  return range;
}

}  // namespace pimcc
