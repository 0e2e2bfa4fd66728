#include "scheduler/cost/costs.h"

#include <algorithm>

#include "ir/target/steps.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

using steps::held_ns;
using steps::Holds;
using steps::Sizes;

double gap_ns(const Chip& chip) {
  // With room for one instruction only, the next one's issue cannot overlap it.
  const double issue_cycles = chip.rob_size == 1 ? guess::kCyclesToIssue : 0;
  return chip.period_ns * (steps::kRetireCycles + issue_cycles);
}

double mean_flit_ns(const Chip& chip) {
  constexpr int64_t kScatter = 7919;  // a prime, so that the pairs lie at all distances
  const int64_t cores = chip.cores_per_chip();
  if (cores == 1) return 0;
  double sum = 0;
  for (int64_t sample = 0; sample < guess::kFlitSamples; ++sample) {
    const int64_t from = sample * cores / guess::kFlitSamples;
    const int64_t ahead = 1 + sample * kScatter % (cores - 1);
    sum += chip.flit_ns(from, (from + ahead) % cores);
  }
  return sum / guess::kFlitSamples;
}

template <Form kForm>
double vector_ns(const Sizes& sizes, const Chip& chip) {
  return held_ns<kForm, Holds::LocalPort>(sizes, chip) + held_ns<kForm, Holds::VectorUnit>(sizes, chip);
}

/// For how long the two ends of a message hold their resource, together.
template <Holds kResource>
double both_ends_ns(const Sizes& sizes, const Chip& chip) {
  return held_ns<Form::Send, kResource>(sizes, chip) + held_ns<Form::Receive, kResource>(sizes, chip);
}

/// Of the request, the grant and the data.
[[gnu::flatten]] double rendezvous_flits(int64_t bytes, const Chip& chip) {
  int64_t flits = 0;
  const auto count = [&](const steps::Step& step) {
    if (steps::transmits(step.action)) flits += step.amount == steps::Amount::One ? 1 : chip.flits(bytes);
  };
  steps::for_each_step<Form::Send>(chip.rules, count);
  steps::for_each_step<Form::Receive>(chip.rules, count);
  return real(flits);
}

}  // namespace

double distance_ns(const Chip& chip, int64_t from, int64_t to) {
  const double path_ns = chip.flit_ns(from, to);
  if (chip.chips == 1) return path_ns;
  return path_ns + real(chip.crossings(from, to)) * chip.crossing_ns(guess::kFlitsPerCrossing * chip.network.bus_width);
}

Costs::Costs(const Chip& chip) : chip_(chip), gap_(gap_ns(chip)), mean_flit_(mean_flit_ns(chip)) {}

double Costs::copy(int64_t bytes) const {
  return held_ns<Form::Move, Holds::LocalPort>({.length = bytes}, chip_) + gap_;
}

double Costs::vector(int64_t elements, int64_t element_bytes, int sources) const {
  const int64_t bytes = elements * element_bytes;
  const Sizes sizes{.length = elements, .source_bytes = bytes, .result_bytes = bytes};
  if (sources == 2) return vector_ns<Form::VectorBinary>(sizes, chip_) + gap_;
  return vector_ns<Form::VectorUnary>(sizes, chip_) + gap_;
}

double Costs::transfer(int64_t bytes, double flit_ns) const {
  return waits_for_path(bytes) * flit_ns + transfer_at_any_distance(bytes);
}

double Costs::transfer_between(int64_t from, int64_t to, int64_t bytes) const {
  const double on_chips = transfer(bytes, chip_.flit_ns(from, to));
  if (chip_.chips == 1) return on_chips;
  const double request_and_grant = 2 * chip_.crossing_ns(1);
  return on_chips + real(chip_.crossings(from, to)) * (request_and_grant + chip_.crossing_ns(bytes));
}

double Costs::waits_for_path(int64_t bytes) const {
  // A pipelined path is waited for once in each transmission, and any other once for each flit.
  return rendezvous_flits(chip_.rules.pipelined_links ? 1 : bytes, chip_);
}

double Costs::transfer_at_any_distance(int64_t bytes) const {
  const double at_the_ends = both_ends_ns<Holds::LocalPort>({.length = bytes}, chip_) + gap_;
  return chip_.rules.pipelined_links ? at_the_ends + rendezvous_flits(bytes, chip_) * chip_.period_ns : at_the_ends;
}

double Costs::distance_weight(int64_t bytes) const {
  if (!chip_.rules.link_contention || !chip_.rules.pipelined_links) return waits_for_path(bytes);
  return waits_for_path(bytes) + guess::kCrowdingPerFlit * real(chip_.flits(bytes));
}

double Costs::global_load(int64_t bytes) const {
  const Sizes sizes{.length = bytes};
  const double read = held_ns<Form::Load, Holds::GlobalPort>(sizes, chip_);
  const double reply = held_ns<Form::Load, Holds::GlobalSwitch>(sizes, chip_, chip_.flit_ns(kGlobalMemory, 0));
  return std::max(read, reply);
}

}  // namespace pimcc
