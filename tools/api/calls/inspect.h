// What a model holds, what of it is unsupported, and the smallest chip that it fits.
#pragma once

#include "tools/driver/compiling.h"

namespace pimcc::api {

struct InspectRequest {
  std::string model;
  bool list_operators = false;  // those that pimcc supports, instead of a model's
  ImportOptions import;
  ChipChoice chip;
  LayerRules layers;
};

struct PortSummary {
  std::string name;
  Type type;
};

struct LayerSummary {
  std::string name;
  std::string op_type;
  std::vector<Shape> shapes;  // of its results; empty if it cannot be imported
  int64_t weights = 0;        // shared ones count for the first layer that uses them
  int64_t macs = 0;
};

/// A model with unsupported nodes is no error: see `refusal`.
struct InspectResult : Remarks {
  std::string operator_tables;  // with `list_operators`, as Markdown; nothing else is set then
  int64_t opset = 0;            // 0 for IR text
  std::string producer;
  std::vector<PortSummary> inputs;
  std::vector<PortSummary> outputs;  // empty if it is refused
  std::vector<LayerSummary> layers;
  int64_t weights = 0;
  int64_t macs = 0;
  bool weights_missing = false;  // the file gives only the shapes of some
  std::map<std::string, int64_t> operator_counts;
  std::vector<SurveyedNode> unsupported;
  std::string refusal;  // what compile() would say, or nothing
  Chip chip;
  SmallestChip smallest;  // unless it is refused

  bool fits_at_once() const { return smallest.cores <= chip.cores; }
  bool fits() const { return refusal.empty() && (fits_at_once() || chip.has_rewritable_kind()); }
  Json to_json() const;
};

InspectResult inspect(const InspectRequest& request, const Listener& listener = {});

}  // namespace pimcc::api
