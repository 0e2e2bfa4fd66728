"""One core of run_program.py: its array groups, and a round through its code."""

from typing import TYPE_CHECKING, Iterator

import numpy as np
from crossbar_arithmetic import Tile
from program_code import SCALAR, Record, pimsim_runs, read_code
from program_memory import Fault, LocalMemory, Pipes, is_pipe, view
from vector_arithmetic import KEEP_WIDTH

if TYPE_CHECKING:
    from run_program import Machine

STAGES = {"scale": ("vencode", "vdecode", "vvmul"), "add": ("vvadd", "vvsub", "vvsum"),
          "activate": ("vrelu", "vrsu", "vrsl", "vtanh", "vsigm"), "pool": ("vvmax",)}

Wait = tuple[str, int, np.ndarray]  # op, peer, bytes


def size_of(bits: int) -> int:
    return -(-bits // 8)


def pair(registers: list[int], low: int) -> int:
    if low % 2:
        raise Fault("a global address must start in an even register")
    return registers[low] % 2**32 + (registers[low + 1] << 32)


def tile_key(group: dict) -> tuple:
    """Groups with one key share their entry in calibration.json."""
    matrix = "tile" if "slot" in group else "offset"
    return matrix, *(group[key] for key in (matrix, "layer", "rows", "cols", "code_format", "sum_format"))


class Crossbars:
    """The array groups of one core."""

    def __init__(self, machine: "Machine", core: int):
        self.counts = machine.config["array_group_map"][f"core{core}"]
        self.groups = machine.config["array_groups"][f"core{core}"]
        self.machine, self.chip = machine, machine.chip_of(core)
        self.crossbar = self.chip["crossbar"]
        self.tiles: dict[int, Tile] = {}
        self.matrices = {index: view(machine.weights, g["offset"] // 4, g["rows"] * g["cols"]).reshape(g["rows"], -1)
                         for index, g in enumerate(self.groups) if "slot" not in g}
        self.written: dict[int, np.ndarray] = {}
        kept = sum(self.counts[index] for index in self.matrices)
        slots = [self.span(index) for index, g in enumerate(self.groups) if "slot" in g]
        if max([kept, *(span.stop for span in slots)]) > self.crossbar["count"] or any(s.start < kept for s in slots):
            raise Fault(f"the groups of core {core} do not fit")

    def span(self, index: int) -> range:
        return range(self.groups[index]["slot"], self.groups[index]["slot"] + self.counts[index])

    def write(self, index: int, first_row: int, values: np.ndarray) -> None:
        if not self.crossbar["rewritable"]:
            raise Fault("the crossbars cannot be written")
        for other in [other for other in self.written if other != index]:
            if set(self.span(other)) & set(self.span(index)):
                del self.written[other], self.matrices[other]
        self.tiles.pop(index, None)
        shape = self.groups[index]["rows"], self.groups[index]["cols"]
        rows = slice(first_row, first_row + len(values) // shape[1])
        self.matrices.setdefault(index, np.zeros(shape, "f4"))[rows] = values.reshape(-1, shape[1])
        self.written.setdefault(index, np.zeros(shape[0], bool))[rows] = True

    def matrix(self, index: int) -> np.ndarray:
        if index in self.written and not self.written[index].all():
            raise Fault("the slot is half written")
        return self.matrices[index]

    def multiply(self, index: int, x: np.ndarray, ibiw: int, mbiw: int) -> np.ndarray:
        """The product, padded with zeros to the width of the group's crossbars."""
        self.machine.check_width(mbiw)
        if self.chip is not self.machine.chip:
            self.machine.used.add("product on a further kind")
        pairs = self.machine.config.get("differential")
        has_sign = not pairs or self.chip.get("device", {}).get("sign_in_slices", True)
        cells = -(-(mbiw if has_sign else max(mbiw - 1, 1)) // self.crossbar["cell_bits"]) * (2 if pairs else 1)
        rows, columns = self.matrix(index).shape
        padded = np.zeros(self.counts[index] * (self.crossbar["columns"] // cells), "f4")
        if rows > self.crossbar["rows"] or columns > len(padded) or rows != len(x):
            raise Fault(f"a matrix of {rows} x {columns} does not fit its crossbars, or {len(x)} inputs")
        padded[:columns] = self.product(index, x, ibiw, mbiw)
        return padded

    def product(self, index: int, x: np.ndarray, ibiw: int, mbiw: int) -> np.ndarray:
        machine, group = self.machine, self.groups[index]
        if not machine.device:
            return x @ self.matrix(index)
        if index not in self.tiles:
            differential = bool(machine.config.get("differential"))
            self.tiles[index] = Tile(self.matrix(index), mbiw, group, self.chip, differential, machine.scales,
                                     machine.ranges[tile_key(group)])
        return self.tiles[index].multiply(x, ibiw)


class Round:
    """A pass of a core through its code. There is one sample, so it is at work where the lag equals the round."""

    def __init__(self, machine: "Machine", core: int, crossbars: Crossbars, local: LocalMemory):
        self.machine, self.core, self.crossbars, self.local = machine, core, crossbars, local
        self.chip = machine.chip_of(core)
        self.r, self.ibiw, self.obiw, self.lag = [0] * 32, 8, 8, 0
        self.first_row, self.rows = 0, 1
        self.repeats, self.strides = 1, (0, 0, 0)
        self.joins, self.joined = False, set[tuple[int, int]]()

    def need(self, part: str, key: str) -> None:
        if not self.chip[part].get(key):
            raise Fault(f"the core lacks {part}.{key}")

    def run(self, turn: int) -> Iterator[Wait]:
        """Yields whenever the core must wait for another."""
        for index, record in enumerate(read_code(self.machine.folder, self.core)):
            op, rd, rs1, _, b, c, _ = record
            try:
                if self.machine.base_isa and not pimsim_runs(index, op, rd == rs1, b, c):
                    raise Fault("pimsim-nn cannot run this")
                if op in SCALAR:
                    self.run_scalar(*record)
                elif self.lag == turn:
                    yield from self.run_on_sample(record)
                self.machine.used.add(op)
            except (Fault, LookupError, ValueError) as error:
                raise Fault(f"core {self.core}, instruction {index} ({op}): {error!r}") from None
        if self.joined:
            raise Fault(f"core {self.core} ends within a multicast")

    def run_scalar(self, op: str, rd: int, rs1: int, a: int, b: int, c: int, d: int) -> None:
        r = self.r
        if op == "swin":
            self.first_row, end = (min(max(self.machine.positions[b] + a + count, 0), d) for count in (0, c))
            self.rows = end - self.first_row if d else 1
        elif op == "srow":
            r[rd] = a + c * self.first_row
        elif op in ("sldi", "sring"):
            r[rd] = a
        elif op == "slag":
            self.lag = a
        elif op == "setbw":
            self.machine.check_width(b, c)
            self.ibiw, self.obiw = b, c
        elif op == "srepeat":
            self.need("core", "loops")
            self.repeats, self.strides = a, (b, c, d)
        elif op == "sjoin":
            self.need("network", "multicast")
            self.joins = a != 0
        elif op != "nop":
            left, right = r[rs1], a if op.endswith("i") else r[a]
            exact = {"sadd": left + right, "ssub": left - right, "smul": left * right}[op.rstrip("i")]
            r[rd] = (exact + 2**31) % 2**32 - 2**31

    def run_on_sample(self, record: Record) -> Iterator[Wait]:
        op, rd, rs1, a, b, c, d = record
        r, events = self.r, self.machine.events
        if op[0] == "v" or op in ("ld", "st", "lmv", "lldi"):
            run = self.run_vector if op[0] == "v" else self.copy
            repeats = 1 if op in ("ld", "st") else self.repeats
            for time in range(repeats if self.rows else 0):
                run(record, [time * stride for stride in self.strides])
        elif op == "mwrite":
            count = d * self.crossbars.groups[c]["cols"]
            self.crossbars.write(c, b, self.local.source(r[rs1], count, size_of(self.ibiw)))
        elif op == "mvmul":
            x = self.local.source(r[rs1], self.crossbars.groups[c]["rows"], size_of(self.ibiw))
            y = self.crossbars.multiply(c, x, self.ibiw, a)
            self.local.target(r[rd], len(y), size_of(self.obiw))[:] = np.maximum(y, 0) if b else y
        elif op == "mloop":
            self.run_nest(self.machine.config["nests"][b], r[rd], r[rs1], a, c)
        elif op == "send":
            address = r[rd] + (b & 1) * c
            self.join(address, d)
            yield op, a, self.local.source(address, d)
        elif op == "recv":
            yield op, a, self.local.target(r[rd] + (b & 1) * c, d)
        elif op == "sld":
            r[rd] = int(self.machine.reach(self.core, pair(r, rs1) + c, 1)[0])
        elif op == "sync":
            events[a, b] += 1
            yield op, a, np.empty(0)
        elif op == "wait":
            while events[self.core, b] < c:
                yield op, self.core, np.empty(0)
            events[self.core, b] -= c
        else:
            raise Fault("there is no such instruction")

    def join(self, address: int, size: int) -> None:
        self.joined.add((address, size))
        if len(self.joined) > 1:
            raise Fault(f"the sends of a multicast differ: {self.joined}")
        if not self.joins:
            self.joined.clear()

    def copy(self, record: Record, moved: list[int]) -> None:
        """`moved` is how far `srepeat` has moved the addresses in rd, rs1 and rs2."""
        op, rd, rs1, value, select, offset, size = record
        r, local, size = self.r, self.local, size * self.rows
        target = (pair(r, rd) if op == "st" else r[rd]) + (select & 1) * offset + moved[0]
        source = (pair(r, rs1) if op == "ld" else r[rs1]) + (select >> 1 & 1) * offset + moved[1]
        values = np.array(value if op == "lldi" else self.machine.reach(self.core, source, size) if op == "ld"
                          else local.source(source, size))
        (self.machine.reach(self.core, target, size) if op == "st" else local.target(target, size))[:] = values

    def memory_for(self, op: str, address: int) -> LocalMemory | Pipes:
        """Only `mloop` and the stages reach the pipes."""
        if not is_pipe(address):
            return self.local
        stage = next((stage for stage, ops in STAGES.items() if op in ops), op)
        if op != "mloop":
            self.need("stages", stage)
        self.machine.used.add(f"pipe of {stage}")
        return self.local.pipes

    def run_vector(self, record: Record, moved: list[int]) -> None:
        op, rd, rs1, rs2, select, offset, count = record
        result_bits = self.ibiw if op in KEEP_WIDTH else self.obiw
        size, result_size = size_of(self.ibiw), size_of(result_bits)
        target, first, second = (self.r[index] + by for index, by in zip((rd, rs1, rs2), moved))
        number = self.r[rs2]  # a bound, stride or format

        def source(address: int, count: int, step: int = size) -> np.ndarray:
            return self.memory_for(op, address).source(address, count, step)

        if op in ("vdots", "vmix"):
            rows, select = select * self.rows, 0
            matrix = source(second, rows * count, size_of(offset or self.ibiw))  # that field is `code_bits` here
            sources = [source(first, count if op == "vdots" else rows), matrix.reshape(rows, -1)]
        else:
            select, count = 0 if op == "vmv" else select, count * self.rows
            stride = number if op in ("vmv", "vavg") else 1
            sources = [source(first + (select >> 1 & 1) * offset * size, count, stride * size)]
        target += (select & 1 and op not in ("vvdmul", "vavg", "vlse")) * offset * result_size
        if op.startswith("vv"):
            sources.append(source(second + (select >> 2 & 1) * offset * size, count))
        if op == "vvsel":
            sources.append(source(target, count, result_size))
        if op in ("vrsu", "vrsl"):
            sources.append(np.array([number], "f4"))
        unit = self.machine.vector_unit
        y = sources[0].copy() if op == "vmv" else unit.compute(op, sources, self.ibiw, result_bits, number)
        self.memory_for(op, target).target(target, len(y), result_size)[:] = y

    def run_nest(self, nest: dict, target: int, codes: int, mbiw: int, first_group: int) -> None:
        self.need("core", "loops")
        size, sum_size, copies = size_of(self.ibiw), size_of(self.obiw), nest["copies"]
        sums = np.zeros((*nest["steps"], nest["step_results"]), "f4")
        if sums.reshape(-1, nest["step_results"])[:copies].size * sum_size > self.chip["accumulator"]["bytes"]:
            raise Fault("the accumulator is too small")
        for step, place in enumerate(np.ndindex(*nest["steps"])):
            window = codes + int(np.dot(place, nest["strides"])) * size
            for tile, (first, count, *runs) in enumerate(nest["tiles"]):
                x = np.concatenate([self.local.source(window + offset * size, length, size)
                                    for offset, length in zip(runs[::2], runs[1::2], strict=True)])
                y = self.crossbars.multiply(first_group + tile * copies + step % copies, x, self.ibiw, mbiw)
                results = view(sums[place], first, count)
                results[:] = self.machine.vector_unit.compute("vvsum", [results, y[:count]], self.obiw, self.obiw, 0)
        written = sums.reshape(len(sums), -1)[:, :nest["row_results"]].ravel()
        self.memory_for("mloop", target).target(target, len(written), sum_size)[:] = written
