// The compiler's guesses: figures that follow from no rule of the chip. They steer choices, so a change makes programs
// faster or slower, but never wrong.
#pragma once

#include <cstddef>
#include <cstdint>

namespace pimcc::guess {

// The clock and the closed forms.

/// Cycles of the front end for one op: the op and, on average, the register loads before it.
constexpr double kCyclesToIssue = 2.5;
/// No program keeps more instructions in flight, whatever the chip's rob_size.
constexpr int64_t kLargestRob = 1024;
/// The pairs of cores over which the mean time of a flit is taken.
constexpr int64_t kFlitSamples = 61;

// The order of messages.

/// A core declines data that it does not need yet once this share of its memory holds such data.
constexpr double kUnreadMemoryShare = 0.25;
/// How far a sender looks for its next message: parcels in its outbox, and receivers of each.
constexpr size_t kParcelsTried = 32;
constexpr size_t kDeliveriesTried = 64;
/// A message may take 1 ns longer to get through for every 10 ns by which its reader is due earlier.
constexpr double kUrgencyWeight = 0.1;

}  // namespace pimcc::guess
