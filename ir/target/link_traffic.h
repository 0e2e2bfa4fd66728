// Who has which link when. The simulator and the compiler's clock both keep one, each in its own unit of time.
//
// A message holds each link of its route for as long as its flits take to pass, one hop later at each. It books
// them all as it is sent, and is never split: it takes the first gap that is long enough, and the rest of its route is
// put off by as much. A router has room for all that waits, so a message that is held up blocks no link behind it.
// A link between chips is held for as long as the bytes take, and passes a message on only once it has all of it.
#pragma once

#include <vector>

#include "ir/target/mesh.h"

namespace pimcc {

class LinkTraffic {
 public:
  /// Whether the chip has any links that messages wait for.
  static bool is_needed(const Chip& chip) { return chip.rules.link_contention || chip.chips > 1; }
  /// `per_ns` units of time make a nanosecond.
  LinkTraffic(const Chip& chip, double per_ns);

  struct Message {
    int64_t from = 0;  // a core, or kGlobalMemory
    int64_t to = 0;
    double start = 0;
    double hold = 0;  // of each link on a chip
    int64_t bytes = 0;
  };
  struct Delay {
    double total = 0;
    LinkId worst = kNoLink;  // where it waited longest
  };
  /// No later message may start before `now`, so what has passed by then is forgotten.
  Delay send(const Message& message, double now);
  /// The same for one receiver of a multicast. `tree` has the links that lead to the earlier ones, and gets its own.
  struct Branch {
    LinkId link;
    double begin;
  };
  Delay send(const Message& message, double now, std::vector<Branch>* tree);

  struct Use {
    int64_t messages = 0;
    double busy = 0;
    double waited = 0;  // by all its messages together
  };
  const Mesh& mesh() const { return mesh_; }
  const Use& use(LinkId link) const { return links_[link].use; }

 private:
  struct Booking {
    double begin;
    double end;
  };
  struct Link {
    std::vector<Booking> bookings;  // in order of time
    Use use;
  };

  /// Returns the start of the booking.
  static double book(std::vector<Booking>& bookings, double arrival, double hold, double now);

  Mesh mesh_;
  bool contends_on_chips_;
  double hop_;         // that the head of a message takes from one link to the next
  double global_hop_;  // and from the global memory's
  double crossing_latency_;
  double crossing_per_byte_;
  std::vector<Link> links_;
};

}  // namespace pimcc
