// Numbers, lists and files in the text of an option.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace pimcc::api {

struct IntegerRange {
  int64_t least = 0;
  int64_t most = INT64_MAX;
};

/// By option: the files that were read as it was set, and whose names the request does not keep otherwise.
using FilesRead = std::map<std::string, std::vector<std::string>>;

/// The regular file that FILE or FILE.npz:ARRAY names, if there is one.
std::vector<std::string> files_named_by(const std::string& text);

// In the errors of these, `label` is what the text was given for.
int64_t parse_integer(const std::string& label, const std::string& text, IntegerRange range = {});
/// Finite, and not negative.
double parse_real(const std::string& label, const std::string& text);
/// Splits NAME=VALUE at its first `=`.
std::pair<std::string, std::string> split_assignment(const std::string& label, const std::string& text);
/// Core ids from a list such as "0,4-7".
std::vector<int64_t> parse_core_list(const std::string& label, const std::string& text, int64_t cores);

}  // namespace pimcc::api
