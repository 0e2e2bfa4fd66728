#include "tools/api/model.h"

#include "ir/graph/text.h"
#include "ir/support/files.h"
#include "ir/support/wording.h"
#include "ir/text/syntax.h"

namespace pimcc {

void refuse_import_options(const std::filesystem::path& file, const ImportOptions& options) {
  if (options.changes_model()) {
    fail("{}: {}, {} and the other options for the model apply to ONNX models, not to IR text; leave them out",
         file.string(), option_ref("shape"), option_ref("cut"));
  }
}

Graph load_graph(const std::filesystem::path& file, const ImportOptions& options, std::vector<std::string>& notes) {
  const MappedFile mapped = map_file(file);
  const std::string level = text_level(mapped.bytes);
  if (level.empty()) return import_onnx(file, options, notes);
  if (level != "graph")
    fail("{}: this is IR past the graph level; give the model, or use {}", file.string(), command_ref("compile"));
  refuse_import_options(file, options);
  return parse_graph(mapped.bytes, file.string());
}

}  // namespace pimcc
