// Text for people: suggestions, lists and quantities with units.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pimcc {

/// "; did you mean 'x'?" for the nearest candidate, or nothing if none is near.
std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates);

std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::vector<std::string> split(std::string_view text, char separator);
std::string_view trim(std::string_view text);
/// Of ASCII letters.
std::string lower_case(std::string_view text);
std::string replaced(std::string_view text, std::string_view part, std::string_view by);
/// The parts of "256x64", with x, X or a multiplication sign between them.
std::vector<std::string> split_extents(std::string_view text);
/// `globs` is such as "adc.* !adc.count". The last one that matches decides, and one with a ! excludes.
bool matches_globs(std::string_view globs, const std::string& name);

std::string format_time(double ns);        // "1.25 ms"
std::string format_energy(double pj);      // "3.1 uJ"
std::string format_bytes(int64_t bytes);   // "64 KiB"
std::string format_count(int64_t count);   // "1,234,567"
std::string format_percent(double share);  // "12.5%"
/// "1 core", or "1,024 cores".
std::string counted(int64_t count, std::string_view noun);

}  // namespace pimcc
