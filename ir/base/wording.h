// How messages name an option or a command. A message never spells one itself, since its reader may have typed a
// command or called the library.
//
//     fail("it fits with {}", option_ref("core-count", 133));
//
// The words are chosen as the message is made. No marker is searched for later, so users' text is never taken for one.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pimcc {

enum class Wording : uint8_t { Library, CommandLine };

/// For the whole process. A front end calls it once, before any work; the default is Library.
void set_wording(Wording wording);

/// "--shape", or "option 'shape'".
std::string option_ref(std::string_view name);
/// "--core-count 133", or "option 'core-count' = 133".
std::string option_ref(std::string_view name, std::string_view value);
std::string option_ref(std::string_view name, int64_t value);
/// A user's text as an option's value, in quotes that a shell reads back.
std::string quoted_value(std::string_view text);
/// The same, but without the quotes if it needs none.
std::string name_as_value(std::string_view name);
/// "--set adc.bits=6", or "chip key adc.bits=6".
std::string setting_ref(std::string_view key, std::string_view value);
/// "`pimcc inspect`", or "inspect()".
std::string command_ref(std::string_view command);
/// "`pimcc opt --list`", or "opt() with option 'list'".
std::string command_ref(std::string_view command, std::string_view option);

}  // namespace pimcc
