#include "passes/channels/courier.h"

#include <algorithm>
#include <limits>
#include <span>

#include "ir/code/streams.h"
#include "ir/target/steps.h"
#include "scheduler/cost/costs.h"
#include "scheduler/cost/guesses.h"

namespace pimcc::channels {

Courier::Courier(const Chip& chip, const Parcels& traffic, Timeline& timeline, bool relays)
    : chip_(chip),
      traffic_(traffic),
      timeline_(timeline),
      relays_(relays),
      most_unread_bytes_(
          static_cast<int64_t>(guess::kUnreadMemoryShare * static_cast<double>(chip.local_memory.bytes))),
      transits_(traffic.parcels.size()),
      arrivals_(traffic.deliveries.size()),
      outboxes_(chip.cores),
      unread_bytes_(chip.cores) {
  for (size_t index = 0; index < arrivals_.size(); ++index) {
    const Delivery& delivery = traffic.deliveries[index];
    if (!delivery.is_for_later) continue;
    arrivals_[index].ref = timeline.add_buffer(delivery.core, traffic.parcels[delivery.parcel].bytes);
  }
}

// Pushing.

void Courier::post(int32_t parcel, Location origin) {
  Transit& transit = transits_[parcel];
  transit.holders.push_back(origin);
  for (const int32_t index : traffic_.parcels[parcel].deliveries) {
    const Delivery& delivery = traffic_.deliveries[index];
    if (delivery.core == origin.core) {
      hand_over(index, origin.ref);
    } else if (delivery.late) {
      timeline_.wake(delivery.core);  // it may be waiting to fetch the parcel
    } else {
      transit.to_push.push_back(index);
    }
  }
  if (!transit.to_push.empty()) outboxes_[origin.core].push_back({parcel, origin.ref});
}

bool Courier::is_needed_now(const Delivery& delivery) const {
  return delivery.first_reader == timeline_.current_task(delivery.core);
}

bool Courier::accepts(const Delivery& delivery) const {
  const int64_t unread = unread_bytes_[delivery.core] + traffic_.parcels[delivery.parcel].bytes;
  return delivery.is_for_later || unread <= most_unread_bytes_ || is_needed_now(delivery);
}

/// Afterwards, the deliveries that a sender tries are all accepted.
void Courier::drop_declined(std::vector<int32_t>& to_push) const {
  size_t accepted = 0;
  while (accepted < to_push.size() && accepted < guess::kDeliveriesTried) {
    if (accepts(traffic_.deliveries[to_push[accepted]])) {
      ++accepted;
    } else {
      to_push.erase(to_push.begin() + static_cast<ptrdiff_t>(accepted));
    }
  }
}

/// For how long a sender that has other work waits for the receiver.
double Courier::patience_ns(const Delivery& delivery) const {
  if (delivery.is_for_later) return guess::kPatienceForLaterRounds * chip_.period_ns;
  return is_needed_now(delivery) ? std::numeric_limits<double>::infinity() : guess::kPatience * chip_.period_ns;
}

/// The best message is the one that can be through soonest, with a bonus for a reader that is due early.
bool Courier::send_one(int32_t core, bool has_work) {
  struct Choice {
    double score = std::numeric_limits<double>::infinity();
    int32_t delivery = -1;
    Ref ref;
  };
  Choice best;
  std::vector<Mail>& outbox = outboxes_[core];
  const double now = timeline_.next_issue(core);
  const double sender_ready = timeline_.next_transfer(core);
  size_t tried = 0;
  while (tried < outbox.size() && tried < guess::kParcelsTried) {
    const Mail mail = outbox[tried];
    std::vector<int32_t>& to_push = transits_[mail.parcel].to_push;
    drop_declined(to_push);
    if (to_push.empty()) {
      outbox.erase(outbox.begin() + static_cast<ptrdiff_t>(tried));
      continue;
    }
    ++tried;
    const Parcel& parcel = traffic_.parcels[mail.parcel];
    const int64_t bytes = steps::moved_bytes(parcel.bytes, parcel.bits, chip_);
    for (const int32_t index : std::span(to_push).first(std::min(to_push.size(), guess::kDeliveriesTried))) {
      const Delivery& delivery = traffic_.deliveries[index];
      const double receiver_ready = timeline_.next_receive(delivery.core);
      if (timeline_.runs_ahead() ? !is_due(core, mail, delivery)
                                 : has_work && receiver_ready > sender_ready + patience_ns(delivery))
        continue;
      const double both_ready = std::max(now, receiver_ready);
      const double through = both_ready + chip_.message_ns(core, delivery.core, bytes);
      const double score = through + guess::kUrgencyWeight * delivery.due_ns;
      if (score < best.score) best = {score, index, mail.ref};
    }
  }
  if (best.delivery < 0) return false;
  push(best.delivery, {core, best.ref});
  return true;
}

/// Whether the parcel is there and its receiver free. If not, the sender is woken when they are.
bool Courier::is_due(int32_t sender, const Mail& mail, const Delivery& delivery) {
  const double receiver_ready = timeline_.next_receive(delivery.core) - guess::kPatience * chip_.period_ns;
  const double due = std::max(timeline_.flowing({sender, mail.ref}), receiver_ready);
  if (due > timeline_.now(sender)) timeline_.wake_at(sender, due);
  return due <= timeline_.now(sender);
}

/// A multicast takes the parcel to its other readers too, if they are as free.
void Courier::push(int32_t index, Location from) {
  const Delivery& first = traffic_.deliveries[index];
  std::vector<int32_t> others;
  std::vector<int32_t> cores = {from.core, first.core};
  const double latest =
      std::max(timeline_.now(from.core), timeline_.next_receive(first.core)) + guess::kPatience * chip_.period_ns;
  for (const int32_t other : transits_[first.parcel].to_push) {
    const Delivery& delivery = traffic_.deliveries[other];
    if (!chip_.has_multicast() || first.core == from.core || others.size() == guess::kMostListeners) break;
    if (std::ranges::count(cores, delivery.core) > 0 || !accepts(delivery) ||
        timeline_.next_receive(delivery.core) > latest)
      continue;
    others.push_back(other);
    cores.push_back(delivery.core);
  }
  for (const int32_t other : others) deliver(other, from, true);
  deliver(index, from);
}

// Fetching.

bool Courier::obtain(int32_t delivery) {
  if (arrivals_[delivery].ref.used()) return true;
  const Parcel& parcel = traffic_.parcels[traffic_.deliveries[delivery].parcel];
  if (!parcel.address) return fetch(delivery);
  load_constant(delivery, *parcel.address);
  return true;
}

Ref Courier::collect(int32_t delivery) {
  Arrival& arrival = arrivals_[delivery];
  unread_bytes_[traffic_.deliveries[delivery].core] -= arrival.unread_bytes;
  arrival.unread_bytes = 0;
  return arrival.ref;
}

void Courier::load_constant(int32_t index, int64_t address) {
  const Delivery& delivery = traffic_.deliveries[index];
  const Parcel& parcel = traffic_.parcels[delivery.parcel];
  if (parcel.encoding) return load_codes(index, address, *parcel.encoding);
  Ref place = timeline_.add_buffer(delivery.core, parcel.bytes);
  arrivals_[index].ref = place;
  for (const ByteRange& range : parcel.selection) {
    timeline_.append(delivery.core, load_op(place, address + range.begin, range.size(), parcel.bits),
                     {parcel.layer, parcel.lag});
    place = place + range.size();
  }
}

/// Makes the codes of all that the parcel spans, and then packs it.
void Courier::load_codes(int32_t index, int64_t address, Op encode) {
  const int32_t core = traffic_.deliveries[index].core;
  const Parcel& parcel = traffic_.parcels[traffic_.deliveries[index].parcel];
  const ByteRange hull{parcel.selection.front().begin, parcel.selection.back().end};
  const int64_t code_bytes = bytes_for_bits(encode.out_bits);
  const int64_t float_bytes = bytes_for_bits(encode.in_bits);
  encode.len = static_cast<int32_t>(hull.size() / code_bytes);
  encode.a = timeline_.add_buffer(core, encode.len * float_bytes);
  encode.dst = timeline_.add_buffer(core, hull.size());
  const int64_t first = address + hull.begin / code_bytes * float_bytes;
  const Owner owner{parcel.layer, parcel.lag};
  timeline_.append(core, load_op(encode.a, first, encode.len * float_bytes, encode.in_bits), owner);
  timeline_.append(core, encode, owner);
  arrivals_[index].ref = pack(core, parcel, encode.dst + -hull.begin);
}

Ref Courier::pack(int32_t core, const Parcel& parcel, Ref result) {
  if (parcel.selection.size() == 1) return result + parcel.selection[0].begin;
  const Ref packed = timeline_.add_buffer(core, parcel.bytes);
  Ref place = packed;
  std::vector<Op> copies;
  for (const ByteRange& range : parcel.selection) {
    copies.push_back(copy_op(place, result + range.begin, range.size(), parcel.bits));
    place = place + range.size();
  }
  if (chip_.has_loops()) roll_repeats(copies);
  for (const Op& copy : copies) timeline_.append(core, copy, {parcel.layer, parcel.lag});
  return packed;
}

bool Courier::fetch(int32_t index) {
  const Delivery& delivery = traffic_.deliveries[index];
  const Transit& transit = transits_[delivery.parcel];
  const bool exists = !transit.holders.empty();
  if (!exists) return false;
  // A push that is needed now cannot be declined, so it will come by itself.
  const bool is_queued = std::find(transit.to_push.begin(), transit.to_push.end(), index) != transit.to_push.end();
  if (is_queued && is_needed_now(delivery)) return false;
  deliver(index, nearest_holder(delivery));
  return true;
}

Location Courier::nearest_holder(const Delivery& delivery) const {
  std::span<const Location> holders = transits_[delivery.parcel].holders;
  // A late delivery spares the producer if it can: that core belongs to an earlier stage.
  if (delivery.late && holders.size() > 1) holders = holders.subspan(1);
  return *std::min_element(holders.begin(), holders.end(), [&](const Location& a, const Location& b) {
    return distance_ns(chip_, a.core, delivery.core) < distance_ns(chip_, b.core, delivery.core);
  });
}

// Either way.

/// The parcel is on the delivery's core already.
void Courier::hand_over(int32_t index, Ref origin) {
  const Delivery& delivery = traffic_.deliveries[index];
  const Parcel& parcel = traffic_.parcels[delivery.parcel];
  Ref& place = arrivals_[index].ref;
  if (delivery.is_for_later) {
    timeline_.append(delivery.core, copy_op(place, origin, parcel.bytes, parcel.bits), {parcel.layer, parcel.lag});
  } else {
    place = origin;
  }
}

void Courier::deliver(int32_t index, Location from, bool joins_next) {
  const Delivery& delivery = traffic_.deliveries[index];
  const Parcel& parcel = traffic_.parcels[delivery.parcel];
  Transit& transit = transits_[delivery.parcel];
  std::erase(transit.to_push, index);
  if (from.core == delivery.core) {
    hand_over(index, from.ref);
    timeline_.wake(delivery.core);
    return;
  }
  if (!delivery.is_for_later) {
    arrivals_[index] = {.ref = timeline_.add_buffer(delivery.core, parcel.bytes), .unread_bytes = parcel.bytes};
    unread_bytes_[delivery.core] += parcel.bytes;
  }
  const Location to{delivery.core, arrivals_[index].ref};
  timeline_.append_message(from, to, parcel.bytes, parcel.bits, {parcel.layer, parcel.lag}, joins_next);

  if (relays_ && !delivery.late) transit.holders.push_back(to);
  // The sender can serve a last reader as well as a relay could.
  if (relays_ && !joins_next && transit.to_push.size() > 1) {
    outboxes_[to.core].push_back({delivery.parcel, to.ref});
    if (!timeline_.runs_ahead()) timeline_.wait_for_all_ops(to.core);
  }
  timeline_.wake(to.core);
}

}  // namespace pimcc::channels
