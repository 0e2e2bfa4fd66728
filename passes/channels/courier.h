// Knows where each parcel is, and brings it to the cores that read it.
//
// A delivery is normally pushed: the parcel waits in the outbox of each core that holds it, until one of them sends
// it. The reader has to fetch it instead if the delivery is late, if its core declined the parcel for lack of room, or
// if the parcel is a constant that each reader loads for itself. A delivery for a later round has its ring from the
// start, since its readers may come before it within a round.
#pragma once

#include <vector>

#include "passes/channels/parcels.h"
#include "passes/channels/timeline.h"

namespace pimcc::channels {

/// Parcels and deliveries are named by their indices in Parcels.
class Courier {
 public:
  /// With `relays`, a core that has received a parcel passes it on.
  Courier(const Chip& chip, const Parcels& traffic, Timeline& timeline, bool relays);

  /// The parcel in one piece: where it lies in its task's result, or else copied together.
  Ref pack(int32_t core, const Parcel& parcel, Ref result);
  /// The parcel now exists, at its producer.
  void post(int32_t parcel, Location origin);

  bool has_mail(int32_t core) const { return !outboxes_[core].empty(); }
  /// Sends the best message of the core's outbox. Returns whether there was one. A core that `has_work` does not wait
  /// for a busy receiver, unless that needs the parcel now.
  bool send_one(int32_t core, bool has_work);

  /// For the current task of the delivery's core. Returns whether the parcel is there now.
  bool obtain(int32_t delivery);
  /// Where an obtained parcel lies. From now on it counts as read.
  Ref collect(int32_t delivery);

 private:
  struct Transit {
    std::vector<Location> holders;  // the producer first
    std::vector<int32_t> to_push;   // deliveries, the most urgent first
  };
  struct Mail {
    int32_t parcel = 0;
    Ref ref;
  };
  struct Arrival {
    Ref ref;  // unused until the parcel is there
    int64_t unread_bytes = 0;
  };

  bool is_needed_now(const Delivery& delivery) const;
  bool accepts(const Delivery& delivery) const;
  double patience_ns(const Delivery& delivery) const;
  void drop_declined(std::vector<int32_t>& to_push) const;
  void load_constant(int32_t index, int64_t address);
  void load_codes(int32_t index, int64_t address, Op encode);
  bool fetch(int32_t index);
  Location nearest_holder(const Delivery& delivery) const;
  bool is_due(int32_t sender, const Mail& mail, const Delivery& delivery);
  void push(int32_t index, Location from);
  void deliver(int32_t index, Location from, bool joins_next = false);
  void hand_over(int32_t index, Ref origin);

  const Chip& chip_;
  const Parcels& traffic_;
  Timeline& timeline_;
  bool relays_;
  int64_t most_unread_bytes_;

  std::vector<Transit> transits_;            // by parcel
  std::vector<Arrival> arrivals_;            // by delivery
  std::vector<std::vector<Mail>> outboxes_;  // by core, the oldest first
  std::vector<int64_t> unread_bytes_;        // by core
};

}  // namespace pimcc::channels
