// pimcc compile and pimcc opt: the whole pipeline, or the passes that the user names.
#include <algorithm>

#include "ir/graph/text.h"
#include "ir/support/error.h"
#include "ir/support/files.h"
#include "ir/support/text.h"
#include "ir/text/syntax.h"
#include "scheduler/task_graph.h"
#include "tools/cli/compile_flags.h"
#include "tools/cli/model_options.h"

namespace pimcc::cli {
namespace {

/// An ONNX model, or IR text of any level.
Module load_module(const std::string& file, const ModelOptions& model) {
  if (std::filesystem::is_regular_file(file)) {
    const MappedFile mapped = map_file(file);
    const std::string level = text_level(mapped.bytes);
    if (level == "spatial" || level == "core") {
      if (!model.shapes.empty() || !model.constants.empty() || !model.cut.empty()) {
        fail(
            "{} is already tiled, so its inputs and outputs are fixed; give the options for the model to the ONNX file",
            file);
      }
      return parse_module(mapped.bytes, file);
    }
  }
  return model.load(file);
}

class CompileCommand : public Command {
 public:
  void declare(Options& options) override {
    options.add("model", "FILE", file_, "An ONNX model, or IR text from any stage");
    options.add("-o,--output", "DIR", output_, "The program's directory").required = true;
    flags_.declare_format(options);
    options.choice("--stop-after", {kLevelNames.begin(), kLevelNames.end()}, stop_after_,
                   "Write that level's IR to DIR/<level>.ir, and stop");
    options.flag("--report", details_, "Also print where each layer went, the schedule, memory and the lower bound");
    options.add("--dot", "DIR", dot_folder_, "Write graph.dot and schedule.dot, for Graphviz");
    options.add("--export-tasks", "FILE", tasks_file_, "Write the task graph and its schedule as JSON");
    model_.declare(options);
    flags_.declare(options);
    chip_.declare(options);
  }

  int run(Console& console) override {
    if (stop_after_.empty()) check_program_folder(output_);
    std::optional<Progress> progress(std::in_place, "Compiling");
    Module ir = load_module(file_, model_);
    const Chip chip = chip_for(ir, chip_);
    export_ir(ir);
    if (!stop_after_.empty()) {
      const std::filesystem::path file = write_level(std::move(ir), chip);
      progress.reset();
      console.result.set("level", stop_after_).set("file", file.string());
      console.print("Wrote {}", file.string());
      return kExitSuccess;
    }
    const CompiledProgram compiled = compile(std::move(ir), chip, flags_.options, observer());
    write_compiled(compiled, output_, flags_.format);
    progress.reset();
    print_compile_summary(console, compiled);
    if (details_) {
      console.result.merge(compiled.report);
      print_compile_details(console, compiled.report);
    }
    console.print("Wrote {}", output_);
    return kExitSuccess;
  }

 private:
  PassObserver observer() const {
    PassObserver dumps = flags_.observer();
    if (dot_folder_.empty() && tasks_file_.empty()) return dumps;
    return [this, dumps](const Pass& pass, const Compilation& compilation, double seconds) {
      if (dumps) dumps(pass, compilation, seconds);
      export_ir(compilation.ir);
    };
  }

  void export_ir(const Module& ir) const {
    const std::filesystem::path folder = dot_folder_;
    if (const auto* graph = std::get_if<Graph>(&ir); graph != nullptr && !folder.empty())
      write_file(folder / "graph.dot", graph_to_dot(*graph));
    const auto* spatial = std::get_if<SpatialModule>(&ir);
    if (spatial == nullptr || spatial->schedule.empty()) return;
    if (!folder.empty()) write_file(folder / "schedule.dot", schedule_to_dot(*spatial));
    if (!tasks_file_.empty())
      write_file(tasks_file_, task_graph_to_json(*spatial, build_task_graph(*spatial)).pretty());
  }

  std::filesystem::path write_level(Module ir, const Chip& chip) const {
    const auto level =
        static_cast<Level>(std::find(kLevelNames.begin(), kLevelNames.end(), stop_after_) - kLevelNames.begin());
    if (level < level_of(ir)) fail("{} is already past the {} level; start from an earlier dump", file_, stop_after_);
    const Module lowered = compile_to_level(std::move(ir), level, chip, flags_.options, observer());
    std::filesystem::path file = output_;
    if (file.extension() != ".ir") file /= stop_after_ + ".ir";
    write_file(file, print_module(lowered));
    return file;
  }

  std::string file_;
  std::string output_;
  std::string stop_after_;
  bool details_ = false;
  std::string dot_folder_;
  std::string tasks_file_;
  ModelOptions model_;
  CompileFlags flags_;
  ChipFlags chip_;
};

class OptCommand : public Command {
 public:
  void declare(Options& options) override {
    options.add("file", "FILE", file_, "IR text, or an ONNX model").required = false;
    options.add("--passes", "A,B", pass_lists_, "The passes to run, in order; without any, the IR is printed as read");
    options.flag("--list", list_, "List the passes, in the pipeline's order");
    options.flag("--dot", dot_, "Print the graph, or the schedule, for Graphviz instead");
    options.add("-o,--output", "FILE", output_, "Write a file instead of printing");
    model_.declare(options);
    flags_.declare(options);
    chip_.declare(options);
  }

  int run(Console& console) override {
    if (list_) return list_passes(console);
    if (file_.empty()) fail("opt needs a file: pimcc opt FILE --passes A,B");
    std::vector<Pass> passes;
    for (const std::string& list : pass_lists_) {
      for (const std::string& name : split(list, ',')) {
        if (!trim(name).empty()) passes.push_back(find_pass(trim(name)));
      }
    }
    Compilation compilation{load_module(file_, model_), {}, flags_.options};
    compilation.chip = chip_for(compilation.ir, chip_);
    run_passes(compilation, passes, flags_.observer());

    const std::string text = dot_ ? to_dot(compilation.ir) : print_module(compilation.ir);
    console.result.set("level", kLevelNames[compilation.ir.index()]);
    if (!output_.empty()) {
      write_file(output_, text);
    } else if (console.json) {
      console.result.set("ir", text);
    } else {
      console.write(text);
    }
    return kExitSuccess;
  }

 private:
  static std::string to_dot(const Module& ir) {
    if (const auto* graph = std::get_if<Graph>(&ir)) return graph_to_dot(*graph);
    const auto* spatial = std::get_if<SpatialModule>(&ir);
    if (spatial == nullptr || spatial->schedule.empty())
      fail("--dot draws a graph or a schedule; end --passes with a graph pass or with 'schedule'");
    return schedule_to_dot(*spatial);
  }

  static int list_passes(Console& console) {
    std::vector<Row> rows;
    std::vector<std::string> names;
    for (const Pass& pass : pass_table()) {
      names.emplace_back(pass.name);
      rows.push_back(
          {names.back(), std::string(kLevelNames[static_cast<size_t>(pass.reads)]), std::string(pass.summary)});
    }
    console.result.set("passes", names);
    console.table({"pass", "reads", "what it does"}, rows);
    return kExitSuccess;
  }

  std::string file_;
  std::vector<std::string> pass_lists_;
  bool list_ = false;
  bool dot_ = false;
  std::string output_;
  ModelOptions model_;
  CompileFlags flags_;
  ChipFlags chip_;
};

}  // namespace

std::unique_ptr<Command> make_compile_command() { return std::make_unique<CompileCommand>(); }
std::unique_ptr<Command> make_opt_command() { return std::make_unique<OptCommand>(); }

}  // namespace pimcc::cli
