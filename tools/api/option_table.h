// The options of every command. The command line, sweep files and the keys of a sweep all derive from them.
#pragma once

#include "tools/api/file_guard.h"
#include "tools/api/options.h"

namespace pimcc::api {

struct AccuracyRequest;
struct AdviseRequest;
struct ChipRequest;
struct CompileRequest;
struct DisasmRequest;
struct GenerateRequest;
struct InspectRequest;
struct LayerModelsRequest;
struct OptRequest;
struct ProtectRequest;
struct ReportRequest;
struct RunRequest;
struct SimRequest;
struct SweepRequest;
struct VectorsRequest;

/// Adds the rows of the request's command, which set that request's fields.
void add_options(OptionTable& table, AccuracyRequest& request);
void add_options(OptionTable& table, AdviseRequest& request);
void add_options(OptionTable& table, ChipRequest& request);
void add_options(OptionTable& table, CompileRequest& request);
void add_options(OptionTable& table, DisasmRequest& request);
void add_options(OptionTable& table, GenerateRequest& request);
void add_options(OptionTable& table, InspectRequest& request);
void add_options(OptionTable& table, LayerModelsRequest& request);
void add_options(OptionTable& table, OptRequest& request);
void add_options(OptionTable& table, ProtectRequest& request);
void add_options(OptionTable& table, ReportRequest& request);
void add_options(OptionTable& table, RunRequest& request);
void add_options(OptionTable& table, SimRequest& request);
void add_options(OptionTable& table, SweepRequest& request);
void add_options(OptionTable& table, VectorsRequest& request);

/// As the command line would, such as set_option(request, "core-count", "16").
template <typename Request>
void set_option(Request& request, const std::string& name, const std::string& text) {
  OptionTable table;
  add_options(table, request);
  table.set(name, text);
}

/// The options that are not at their defaults, as "--effort", and the chip keys that the request sets.
template <typename Request>
std::set<std::string> given_settings(const Request& request) {
  Request watched;
  OptionTable table;
  add_options(table, watched);
  watched = request;
  std::set<std::string> given = table.given();
  if constexpr (requires { request.chip; }) {
    for (const auto& setting : request.chip.settings) given.insert(setting.key);
  }
  return given;
}

/// Every call begins with this. It holds numbers that a caller put into the fields to the ranges of their options, and
/// refuses outputs that would destroy a file.
template <typename Request>
void check_request(Request request) {
  OptionTable table;
  add_options(table, request);
  table.check();
  guard_files(table);
}

}  // namespace pimcc::api
