// The table of commands, in the order of the help.
#include "tools/cli/command.h"

namespace pimcc::cli {

std::unique_ptr<Command> make_compile_command();
std::unique_ptr<Command> make_opt_command();
std::unique_ptr<Command> make_run_command();
std::unique_ptr<Command> make_inspect_command();
std::unique_ptr<Command> make_sim_command();
std::unique_ptr<Command> make_sweep_command();
std::unique_ptr<Command> make_advise_command();
std::unique_ptr<Command> make_report_command();
std::unique_ptr<Command> make_accuracy_command();
std::unique_ptr<Command> make_protect_command();
std::unique_ptr<Command> make_generate_command();
std::unique_ptr<Command> make_chip_command();
std::unique_ptr<Command> make_disasm_command();
std::unique_ptr<Command> make_vectors_command();

const std::vector<CommandRow>& command_table() {
  static const std::vector<CommandRow> table = {
      {"run", "Compile a model, simulate it, and check its outputs",
       "pimcc run model.onnx\n"
       "pimcc run model.onnx --data folder --target isaac168 --breakdown\n"
       "pimcc run model.onnx --input image=cat.npy --output-dir results -o program\n"
       "pimcc run model.onnx --shape image=1x3x320x320 --cut boxes --find-wrong-layer",
       make_run_command},
      {"inspect", "List a model's layers, what is unsupported, and the smallest chip that fits",
       "pimcc inspect model.onnx\n"
       "pimcc inspect model.onnx --shape image=1x3x320x320 --target mesh64\n"
       "pimcc inspect --operators",
       make_inspect_command},
      {"compile", "Compile an ONNX model, or IR text from any stage",
       "pimcc compile model.onnx -o program --target isaac168\n"
       "pimcc compile model.onnx -o program --objective throughput --format binary --report\n"
       "pimcc compile model.onnx -o program --explain conv1 --lowering conv1=im2col --replicas conv1=4",
       make_compile_command},
      {"opt", "Run passes on IR text or a model, and print the IR",
       "pimcc opt --list\n"
       "pimcc opt model.onnx --passes channels-last,dce\n"
       "pimcc opt graph.ir --passes tile,schedule --core-count 4 --dot",
       make_opt_command},
      {"sim", "Simulate a compiled program: values, time and energy",
       "pimcc sim program --data folder\n"
       "pimcc sim program --timing-only --breakdown --samples 8\n"
       "pimcc sim program --trace trace.json --trace-cores 0-7 --trace-window 0:50us\n"
       "pimcc sim resnet18.gz --target pimsim_chip.json",
       make_sim_command},
      {"generate", "Run a language model token by token, with its cache on the chip",
       "pimcc generate model.onnx --prompt ids.npy --tokens 32\n"
       "pimcc generate model.onnx --timing-only --prompt-length 512 --tokens 8 --chips auto\n"
       "pimcc generate model.onnx --prompt ids.npy --context 256 -o program",
       make_generate_command},
      {"sweep", "Compile and time models over a grid of chips and options",
       "pimcc sweep model.onnx --vary core-count=64,128,256 --vary adc.count=2..16:x2 -o results\n"
       "pimcc sweep --file sweep.json --minimize latency_ns --require 'area_mm2<=50' --budget 40 -o results\n"
       "pimcc sweep --file sweep.json --shard 2/3 -o part2\n"
       "pimcc sweep --merge part1 part2 part3 -o results",
       make_sweep_command},
      {"advise", "Find the changes to the chip that would pay for a model",
       "pimcc advise model.onnx --target isaac168\n"
       "pimcc advise model.onnx --objective throughput --effort 0",
       make_advise_command},
      {"report", "Write an HTML page or SVG figures on programs or a sweep",
       "pimcc report program -o report.html\n"
       "pimcc report results -o sweep.html",
       make_report_command},
      {"accuracy", "Measure accuracy, or perplexity, with quantised cells, ADCs and noise",
       "pimcc accuracy model.onnx --images x.npy --labels y.npy\n"
       "pimcc accuracy regressor.onnx --images x.npy --targets y.npy\n"
       "pimcc accuracy language_model.onnx --text ids.npy\n"
       "pimcc accuracy model.onnx --images x.npy --limit 1000 --set adc.bits=6 --set device.read_noise=0.01",
       make_accuracy_command},
      {"protect", "Find the cheapest settings by layer that keep the accuracy",
       "pimcc protect model.onnx --images x.npy --labels y.npy --max-loss 0.02 -o layers.json\n"
       "pimcc accuracy model.onnx --images x.npy --labels y.npy --layers layers.json",
       make_protect_command},
      {"chip", "Print a chip in full, in either format",
       "pimcc chip isaac168\n"
       "pimcc chip mesh64 --set adc.bits=6 -o my_chip.json\n"
       "pimcc chip my_chip.json --format pimsim -o for_pimsim.json",
       make_chip_command},
      {"disasm", "List a program's instructions, or export them for pimsim-nn",
       "pimcc disasm program --cores 0,4-7\n"
       "pimcc disasm program --pimsim program.json.gz",
       make_disasm_command},
      {"vectors", "Write a program's whole numbers for a hardware test bench",
       "pimcc vectors program --data folder -o vectors\n"
       "pimcc vectors program --input image=cat.npy --limit 16 --set device.lossless_adc=true -o vectors",
       make_vectors_command},
  };
  return table;
}

}  // namespace pimcc::cli
