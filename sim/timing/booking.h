// How a step of any unit takes its time and its energy.
#pragma once

#include "sim/timing/engine.h"

namespace pimcc::timing {

[[gnu::always_inline]] inline void Engine::spend(Flight& flight, Component component, double pj) {
  result_.component_pj[static_cast<size_t>(component)] += pj;
  layer_entry(result_, flight.layer).component_pj[static_cast<size_t>(component)] += pj;
  flight.pj += pj;
}

[[gnu::always_inline]] inline Moment Engine::work(const Core& core, Flight& flight, Moment from, Time duration,
                                                  Cause cause) {
  flight.busy += duration;
  return path_.add(from, duration, cause, core.id, flight.layer);
}

[[gnu::always_inline]] inline Moment Engine::use(const Core& core, Flight& flight, Resource& resource, Moment from,
                                                 Time duration, Cause cause) {
  resource.busy += duration;
  if (&resource == &core.port) flight.at_port += duration;
  if (&resource == &core.link) flight.at_switch += duration;
  return resource.free = work(core, flight, later(from, resource.free), duration, cause);
}

[[gnu::always_inline]] inline Moment Engine::access_local(Core& core, Flight& flight, Moment from, const Port& port,
                                                          int64_t bytes) {
  if (bytes == 0 && flight.sizes.pipes.any()) return from;
  result_.traffic.local_bytes += bytes;
  spend(flight, Component::LocalMemory, port.accesses(bytes) * port.pj);
  const Moment done = use(core, flight, core.port, from, port.turns(bytes) * port.time, Cause::LocalMemory);
  return port.latency > 0 ? work(core, flight, done, port.latency, Cause::LocalMemory) : done;
}

}  // namespace pimcc::timing
