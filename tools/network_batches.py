"""Batches of messages on an 8x8 mesh, as BookSim 2's settings and as pimcc's programs, for tools/benchmark.py."""

import re
from collections import defaultdict
from itertools import count
from typing import Any

SIDE = 8
NODES = SIDE * SIDE  # each sends one message
FLITS = 1024
FLIT_BYTES = 8
BASE_CYCLES, HOP_CYCLES = 7, 5  # of BookSim's default router
BLOCK = 3
# BookSim's name, and its seed.
PATTERNS = {"transpose": ("transpose", 0), "bit complement": ("bitcomp", 0), "neighbours": ("neighbor", 0),
            "hot spot": ("hotspot(27)", 0), **{f"uniform, seed {seed}": ("uniform", seed) for seed in range(4)}}
# The first is the router that pimcc models: it passes one message at a time, and has room for those that wait.
ROUTERS = {"whole": {"num_vcs": 4, "vc_buf_size": FLITS, "hold_switch_for_packet": 1},
           "interleaving": {"num_vcs": 4, "vc_buf_size": FLITS},
           "default": {"num_vcs": 16, "vc_buf_size": 8},
           "small": {"num_vcs": 1, "vc_buf_size": 4}}

Batch = list[tuple[int, int]]  # sources and targets


def booksim_settings(pattern: str, **more: object) -> str:
    traffic, seed = PATTERNS[pattern]
    settings = {"topology": "mesh", "k": SIDE, "n": 2, "routing_function": "dor", "sim_type": "batch",
                "batch_size": 1, "traffic": traffic, "seed": seed, **more}
    return "".join(f"{key} = {value};\n" for key, value in settings.items())


def timing_settings(pattern: str, router: str) -> str:
    return booksim_settings(pattern, packet_size=FLITS, **ROUTERS[router])


def listing_settings(pattern: str) -> str:
    """BookSim draws all targets in its first cycle, so messages of one flit list the same batch."""
    watched = ",".join(map(str, range(NODES)))
    return booksim_settings(pattern, packet_size=1, watch_out="-", watch_flits="{" + watched + "}")


def listed_batch(output: str) -> Batch:
    """In BookSim's order of arrival, without the messages that a node sends to itself."""
    found = re.findall(r"Retiring flit \d+ \(packet \d+, src = (\d+), dest = (\d+)", output)
    if len(found) != NODES:
        raise RuntimeError(f"BookSim listed {len(found)} messages of {NODES}")
    return [(int(source), int(target)) for source, target in found if source != target]


def batch_cycles(output: str) -> int:
    return int(re.findall(r"Maximum batch duration = (\d+)", output)[-1])


def in_blocks(batch: Batch) -> Batch:
    """A node becomes a block of cores. The middle one receives, and its neighbour on the message's way sends.

    Two messages then share a link exactly if they did before, and no core both sends and receives.
    """
    def middle(node: int) -> int:
        row, column = divmod(node, SIDE)
        return (BLOCK * row + 1) * BLOCK * SIDE + BLOCK * column + 1

    def first_hop(source: int, target: int) -> int:
        if source % SIDE != target % SIDE:
            return 1 if target % SIDE > source % SIDE else -1
        return BLOCK * SIDE if target > source else -BLOCK * SIDE

    return [(middle(source) + first_hop(source, target), middle(target)) for source, target in batch]


def chip(block: int) -> dict[str, Any]:
    """For nodes of block x block cores. The local memory is so wide that its time does not count."""
    return {"preset": "mesh64", "core.count": NODES * block**2, "local_memory.width": FLITS * FLIT_BYTES,
            "network": {"bus_width": FLIT_BYTES, "base_time": BASE_CYCLES, "hop_time": HOP_CYCLES / block}}


def program(batch: Batch) -> dict[str, Any]:
    """Each message takes the first round in which both of its cores are free. One order for all cannot deadlock."""
    rounds: dict[int, dict[int, dict[str, Any]]] = defaultdict(dict)  # by core
    for source, target in batch:
        free = next(turn for turn in count() if turn not in rounds[source] and turn not in rounds[target])
        rounds[source][free] = {"op": "send", "rd": 0, "core": target, "size": FLITS * FLIT_BYTES}
        rounds[target][free] = {"op": "recv", "rd": 0, "core": source, "size": FLITS * FLIT_BYTES}
    code = {f"core{core}": [own[turn] for turn in sorted(own)] for core, own in rounds.items()}
    return {"config": {"core_cnt": max(rounds) + 1}, **code}
