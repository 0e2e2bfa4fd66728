// Input past these limits is refused before anything large is allocated. docs/limits.md lists them for users.
#pragma once

#include <cstdint>

namespace pimcc::limits {

#ifdef PIMCC_FUZZING  // fuzzers would spend their time filling legal tensors
constexpr int64_t kTensorElements = int64_t{1} << 16;
#else
constexpr int64_t kTensorElements = int64_t{1} << 30;
#endif
constexpr int64_t kRank = 12;
constexpr int32_t kElementBits = 64;
constexpr int64_t kNodes = 1'000'000;
constexpr int64_t kNesting = 64;  // of subgraphs, functions and JSON
constexpr int64_t kCores = 16'384;
constexpr int64_t kSamplesInFlight = 64;
constexpr int64_t kSequences = 1024;                 // that a language model generates at once
constexpr int64_t kContext = 1 << 20;                // tokens
constexpr int64_t kInstructions = 100'000'000;       // of a whole program
constexpr int64_t kTensorPieces = int64_t{1} << 25;  // separate stretches of memory that hold one tensor
constexpr int64_t kExactInteger = int64_t{1} << 24;  // on the chip, whose values are float32

}  // namespace pimcc::limits
