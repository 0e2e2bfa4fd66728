// The library's calls, as a program that includes pimcc.h uses them.
#include <doctest/doctest.h>

#include "ir/base/wording.h"
#include "tests/support/refusals.h"
#include "tools/api/pimcc.h"

namespace pimcc::testing {
namespace {

const std::string kCase = PIMCC_SOURCE_DIR "/tests/data/cases/flatten_after_conv";
const std::string kModel = kCase + "/model.onnx";
const api::ChipChoice kChip{"mesh64", {{"core.count", "4"}}};

bool mentions(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

TEST_CASE("a program compiled in memory simulates on tensors, as one from a folder does on files") {
  const TemporaryFolder folder;
  const api::CompileResult compiled = api::compile({.model = kModel, .chip = kChip});
  CHECK(compiled.written.empty());
  CHECK(compiled.to_json().at("instructions").as_int() == compiled.program->instruction_count());

  api::SimRequest request{.program = compiled.program};
  request.simulation.inputs[compiled.program->inputs[0].name] = read_npy(kCase + "/input_0.npy");
  const api::SimResult in_memory = api::sim(request);
  CHECK(compare_tensors("y", in_memory.outputs.at(0), read_npy(kCase + "/output_0.npy")).match);
  CHECK(in_memory.check.checked == 0);

  api::compile({.model = kModel, .output = folder / "program", .chip = kChip});
  const api::SimResult from_files = api::sim({.folder = folder / "program", .simulation = {.data = kCase}});
  CHECK(from_files.to_json().at("match").as_bool());
  CHECK(from_files.to_json().at("latency_ns") == in_memory.to_json().at("latency_ns"));

  request.simulation.inputs["nothing"] = Tensor::zeros(DType::F32, {1});
  CHECK_REFUSAL("there is no input 'nothing'", api::sim(request));
}

TEST_CASE("outputs that differ are a result, not an error") {
  const TemporaryFolder data;
  Tensor wrong = read_npy(kCase + "/output_0.npy");
  wrong.floats[0] += 1;
  write_npy(data / "output_0.npy", wrong);
  write_npy(data / "input_0.npy", read_npy(kCase + "/input_0.npy"));
  const api::RunResult result = api::run({.model = kModel, .chip = kChip, .simulation = {.data = data.path()}});
  CHECK(!result.match());
  CHECK(result.checked_against == api::CheckedAgainst::ExpectedOutputs);
  CHECK(result.simulation.check.max_abs_error == doctest::Approx(1).epsilon(0.01));
}

TEST_CASE("the listener hears the activities, and the notes that the result keeps") {
  std::vector<std::string> notes;
  std::vector<std::string> activities;
  api::Listener listener;
  listener.note = [&](const std::string& text) { notes.push_back(text); };
  bool heard_best = false;
  listener.progress = [&](std::string_view text, double) {
    heard_best = heard_best || text.starts_with("compiling: the best so far");
    const std::string_view activity = text.substr(0, text.find(':'));
    if (activities.empty() || activities.back() != activity) activities.emplace_back(activity);
  };
  const api::RunResult result = api::run({.model = kModel, .seed = 7, .chip = kChip}, listener);
  CHECK(result.match());
  CHECK(result.checked_against == api::CheckedAgainst::Evaluator);
  CHECK(activities == std::vector<std::string>{"compiling", "evaluating", "simulating"});
  CHECK(heard_best);
  CHECK(notes == result.notes);
  CHECK(mentions(result.notes.at(0), "(option 'seed' = 7)"));
}

TEST_CASE("inspect counts a product's weights and multiply-adds") {
  const TemporaryFolder folder;
  const api::CompileResult graph =
      api::compile({.model = PIMCC_SOURCE_DIR "/tests/data/cases/gemm_transposed/model.onnx",
                    .output = folder.path(),
                    .stop_after = Level::Graph});
  const api::InspectResult result = api::inspect({.model = graph.written, .chip = kChip});
  const int64_t inputs = element_count(result.inputs.at(0).type.shape);
  const Shape& output = result.outputs.at(0).type.shape;
  CHECK(result.macs == inputs * output.at(1));
  CHECK(result.weights == inputs / output.at(0) * output.at(1));
  CHECK(result.fits());
}

TEST_CASE("opt, chip, disasm and report return what their commands print or write") {
  const TemporaryFolder folder;
  const api::OptResult optimised = api::opt({.file = kModel, .passes = {"channels-last", "dce"}});
  CHECK(print_module(parse_module(optimised.text, "text")) == optimised.text);
  CHECK(api::opt({.list_passes = true}).passes.size() == pass_table().size());

  CHECK(chip_from_json(api::chip({.chip = kChip}).to_json()).cores == 4);

  const api::ChipChoice one_core{"mesh64", {{"core.count", "1"}}};
  const api::CompileResult compiled = api::compile({.model = kModel, .output = folder.path(), .chip = one_core});
  const Json listing = api::disasm({.folder = folder.path(), .cores = "0", .first = 1, .count = 1}).to_json();
  CHECK(listing == Json::object().set("core0", Json::array().push(disassemble(compiled.program->cores[0].code.at(1)))));

  CHECK(mentions(api::report({.folder = folder.path(), .title = "A title"}).html, "A title"));
}

TEST_CASE("a sweep's row has the figures of run and accuracy, and is reused") {
  const TemporaryFolder folder;
  const std::string example = PIMCC_SOURCE_DIR "/examples/fashion_cnn";
  const std::string model = example + "/model.onnx";
  const api::DataFiles data{.images = example + "/input_0.npy"};
  api::SweepRequest request{.models = {model}, .output = folder.path(), .samples = 1, .data = data, .chip = kChip};
  request.compiler.options.effort = 0;
  api::set_option(request, "vary", "scheduler=peft,dcp");
  const api::SweepResult first = api::sweep(request);
  REQUIRE(first.count("ok") == 2);

  api::RunRequest alone{.model = model, .chip = kChip, .simulation = {.timing_only = true}};
  alone.compiler = request.compiler;
  alone.compiler.options.scheduler = SchedulerKind::Dcp;
  CHECK(first.rows[1].at("latency_ns").as_double() == api::run(alone).to_json().at("latency_ns").as_double());
  const Json scores =
      api::accuracy({.model = model, .data = data, .compiler = request.compiler, .chip = kChip}).to_json();
  CHECK(first.rows[0].at("device_accuracy") == scores.at("device_accuracy"));

  const api::SweepResult again = api::sweep(request);
  CHECK(again.measured == 0);
  CHECK(again.reused == 2);
}

TEST_CASE("text sets a request's fields, and numbers put there are held to the same ranges") {
  api::RunRequest request{.model = kModel};
  api::set_option(request, "objective", "throughput");
  api::set_option(request, "shape", "a=b=2x3");
  api::set_option(request, "core-count", "9");
  api::set_option(request, "timing-only", "true");
  CHECK(request.compiler.options.objective == Objective::Throughput);
  CHECK(request.import.shapes.at("a=b") == Shape{2, 3});
  CHECK(request.chip.resolve().cores == 9);
  CHECK(request.simulation.timing_only);
  CHECK_REFUSAL("did you mean 'scheduler'", api::set_option(request, "sheduler", "dcp"));
  CHECK_REFUSAL("option 'timing-only' takes true or false", api::set_option(request, "timing-only", "perhaps"));

  request.simulation.samples = 0;
  CHECK_REFUSAL("option 'samples' takes a whole number from 1", api::run(request));
  CHECK_REFUSAL("option 'shard'", api::sweep({.models = {kModel}, .shards = 0}));
}

TEST_CASE("the keys of a sweep are the options that their rows say") {
  const TemporaryFolder folder;
  api::SweepRequest request{.models = {kModel}, .output = folder.path()};
  request.axes = {{"explain", {"a", "b"}}};
  CHECK_REFUSAL("cannot vary 'explain'", api::sweep(request));
  request.axes = {{"core-count", {"2"}}, {"core.count", {"4"}}};
  CHECK_REFUSAL("varied twice", api::sweep(request));
  request.axes = {{"core-count", {}}};
  CHECK_REFUSAL("varied over no value", api::sweep(request));
}

TEST_CASE("an error names options in its reader's words, and leaves the user's text alone") {
  api::CompileRequest request{.model = kModel};
  request.import.cut = {"--shape option 'cut'"};
  CHECK_REFUSAL("option 'cut' names '--shape option 'cut''", api::compile(request));
  set_wording(Wording::CommandLine);
  CHECK_REFUSAL("--cut names '--shape option 'cut''", api::compile(request));
  set_wording(Wording::Library);
  CHECK_REFUSAL("use run(), or compile() first", api::sim({.folder = kModel}));
}

}  // namespace
}  // namespace pimcc::testing
