// How does a model's latency fall as the chip gains cores, and are its outputs still right?
//
// usage: core_scaling MODEL.onnx INPUT.npy EXPECTED.npy
#include <pimcc.h>

#include <cstdio>

int main(int argc, char** argv) try {
  if (argc != 4) pimcc::fail("usage: core_scaling MODEL.onnx INPUT.npy EXPECTED.npy");
  const pimcc::Graph model = pimcc::load_model(argv[1]);
  const pimcc::Tensor input = pimcc::read_npy(argv[2]);
  const pimcc::Tensor expected = pimcc::read_npy(argv[3]);

  for (const char* cores : {"16", "32", "64"}) {
    pimcc::Chip chip = pimcc::load_chip("mesh256");
    pimcc::set_chip_key(chip, "core.count", cores);
    const pimcc::CompileOptions first_look{.effort = 0};  // no search over mappings
    const pimcc::Program program = pimcc::compile(model, chip, first_look).program;

    const pimcc::TimingResult timing = pimcc::run_timing(program, chip);
    const pimcc::Tensor output = pimcc::run_values(program, chip, {input}).outputs.front();
    const bool match = pimcc::compare_tensors("the output", output, expected).match;
    std::printf("%s cores: %.0f ns, %.0f pJ, outputs %s\n", cores, timing.latency_ns, timing.energy_pj,
                match ? "match" : "differ");
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
