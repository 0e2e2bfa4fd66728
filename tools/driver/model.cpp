#include "tools/driver/model.h"

#include "ir/base/files.h"
#include "ir/base/wording.h"
#include "ir/formats/graph_text.h"
#include "ir/formats/syntax.h"

namespace pimcc {
namespace {

/// Only of images is it certain that the first dimension counts them: in a sequence it may count the steps.
int64_t images_in(const Graph& graph) {
  constexpr size_t kRankOfImages = 4;
  if (graph.inputs.empty()) return 1;
  const Shape& shape = graph.shape(graph.inputs.front().value);
  return shape.size() >= kRankOfImages ? std::max<int64_t>(shape.front(), 1) : 1;
}

}  // namespace

std::string model_name(const std::filesystem::path& file) {
  const std::filesystem::path path = std::filesystem::absolute(file).lexically_normal();
  const bool goes_by_folder = path.stem() == "model" && path.parent_path().has_filename();
  return goes_by_folder ? path.parent_path().filename() : path.stem();
}

void refuse_import_options(const std::filesystem::path& file, const ImportOptions& options) {
  if (options.changes_model()) {
    fail("{}: {}, {} and the other options for the model apply to ONNX models, not to IR text; leave them out",
         file.string(), option_ref("shape"), option_ref("cut"));
  }
}

Graph load_graph(const std::filesystem::path& file, const ImportOptions& options, std::vector<std::string>& notes) {
  const MappedFile mapped = map_file(file);
  const std::string level = text_level(mapped.bytes);
  if (level.empty()) {
    Graph graph = import_onnx(file, options, notes);
    graph.batch = options.batch.value_or(images_in(graph));
    return graph;
  }
  if (level != "graph")
    fail("{}: this is IR past the graph level; give the model, or use {}", file.string(), command_ref("compile"));
  refuse_import_options(file, options);
  return parse_graph(mapped.bytes, file.string());
}

}  // namespace pimcc
