// The prompts for which a language model's program computes what the model does.
#pragma once

#include <cstdint>
#include <string>

namespace pimcc {

/// Their lengths, in tokens.
struct PromptRange {
  int64_t shortest = 1;
  int64_t longest = 1;
  std::string cause;  // what the model does otherwise with another
};

}  // namespace pimcc
