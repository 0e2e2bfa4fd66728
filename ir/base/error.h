// The two kinds of failure: the user's input is at fault, or pimcc is.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace pimcc {

/// Wrong or unsupported input. The message names the cause and the remedy. Exit status 2.
class UserError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The chip, or one of pimcc's limits, has no room for a plan. Another plan may still do.
class DoesNotFit : public UserError {
 public:
  using UserError::UserError;
};

/// A broken invariant: a bug in pimcc. Exit status 70.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw UserError(fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn]] void does_not_fit(fmt::format_string<Args...> format, Args&&... args) {
  throw DoesNotFit(fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn]] void bug(fmt::format_string<Args...> format, Args&&... args) {
  throw InternalError(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace pimcc
