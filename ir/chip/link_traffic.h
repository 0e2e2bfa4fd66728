// Who has which link when. The simulator and the compiler's clock both keep one, each in its own unit of time.
//
// A message holds each link of its route for as long as its flits take to pass, one hop later at each. It books
// them all as it is sent, and is never split: it takes the first gap that is long enough, and the rest of its route is
// put off by as much. A router has room for all that waits, so a message that is held up blocks no link behind it.
#pragma once

#include <vector>

#include "ir/chip/mesh.h"

namespace pimcc {

class LinkTraffic {
 public:
  /// The head of a message takes `hop` from one link to the next, and `global_hop` from the global memory's.
  LinkTraffic(const Chip& chip, double hop, double global_hop);

  struct Message {
    int64_t from = 0;  // a core, or kGlobalMemory
    int64_t to = 0;
    double start = 0;
    double hold = 0;  // of each link
  };
  struct Delay {
    double total = 0;
    LinkId worst = kNoLink;  // where it waited longest
  };
  /// No later message may start before `now`, so what has passed by then is forgotten.
  Delay send(const Message& message, double now);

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
  double hop_;
  double global_hop_;
  std::vector<Link> links_;
};

}  // namespace pimcc
