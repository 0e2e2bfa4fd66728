#include "ir/target/link_traffic.h"

#include <optional>

namespace pimcc {

LinkTraffic::LinkTraffic(const Chip& chip, double per_ns)
    : mesh_(chip),
      contends_on_chips_(chip.rules.link_contention),
      hop_(per_ns * chip.flight_ns(chip.network.hop_ns)),
      global_hop_(per_ns * chip.flight_ns(chip.network.global_ns)),
      crossing_latency_(per_ns * chip.link.latency_ns),
      crossing_per_byte_(per_ns / chip.link.bytes_per_ns),
      links_(mesh_.link_count()) {}

double LinkTraffic::book(std::vector<Booking>& bookings, double arrival, double hold, double now) {
  const auto current =
      std::find_if(bookings.begin(), bookings.end(), [&](Booking booking) { return booking.end > now; });
  bookings.erase(bookings.begin(), current);

  double begin = arrival;
  auto next = bookings.begin();
  for (; next != bookings.end() && next->begin < begin + hold; ++next) begin = std::max(begin, next->end);
  // A queue is one booking, so that the list stays short.
  if (next != bookings.begin() && std::prev(next)->end == begin) {
    std::prev(next)->end += hold;
  } else {
    bookings.insert(next, {begin, begin + hold});
  }
  return begin;
}

LinkTraffic::Delay LinkTraffic::send(const Message& message, double now) { return send(message, now, nullptr); }

LinkTraffic::Delay LinkTraffic::send(const Message& message, double now, std::vector<Branch>* tree) {
  Delay delay;
  double longest_wait = 0;
  double head = message.start;
  const bool may_cross = mesh_.has_several_chips();
  double to_next_link = message.from == kGlobalMemory ? global_hop_ : hop_;
  mesh_.for_each_link(message.from, message.to, [&](LinkId id) {
    const bool crosses = may_cross && mesh_.joins_chips(id);
    if (!crosses && !contends_on_chips_) return;
    const double hold = crosses ? crossing_per_byte_ * static_cast<double>(message.bytes) : message.hold;
    Link& link = links_[id];
    std::optional<double> shared;
    if (tree != nullptr) {
      if (const auto found = std::ranges::find(*tree, id, &Branch::link); found != tree->end()) shared = found->begin;
    }
    const double begin = shared ? *shared : book(link.bookings, head, hold, now);
    const double wait = begin - head;
    if (!shared) {
      ++link.use.messages;
      link.use.busy += hold;
      link.use.waited += wait;
      if (tree != nullptr) tree->push_back({id, begin});
    }
    delay.total += wait;
    if (wait > longest_wait) {
      longest_wait = wait;
      delay.worst = id;
    }
    head = begin + (crosses ? hold + crossing_latency_ : to_next_link);
    to_next_link = hop_;
  });
  return delay;
}

}  // namespace pimcc
