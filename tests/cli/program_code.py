"""The instructions of a program, from either form, for run_program.py."""

import json
import struct
from pathlib import Path
from typing import Iterator

from program_memory import Fault

BASE = ("nop sldi sld sadd ssub smul saddi smuli setbw mvmul vvadd vvsub vvmul vvdmul vvmax vvsll vvsra "
        "vavg vrelu vtanh vsigm vsoftmax vmv vrsu vrsl ld st lldi lmv send recv wait sync").split()
EXTENSIONS = ("vexp vlog vrecip vsqrt verf vround vvlt vvdiv vvsel slag sring mwrite vdots vmix vlse swin srow "
              "vencode vdecode vvsum srepeat mloop sjoin").split()
NAMES = {**dict(enumerate(BASE)), **dict(enumerate(EXTENSIONS, 64))}
SCALAR = {"nop", "sldi", "sadd", "ssub", "smul", "saddi", "smuli", "setbw", "slag", "sring", "swin", "srow",
          "srepeat", "sjoin"}

Record = tuple[str, int, int, int, int, int, int]  # op, rd, rs1, and the binary form's a, b, c, d


def from_json(i: dict) -> Record:
    op, offset = i["op"], i.get("offset", {})
    if op == "srepeat":
        return op, 0, 0, i["count"], i["rd_stride"], i["rs1_stride"], i["rs2_stride"]
    a = next((i[key] for key in ("mbiw", "core", "imm", "rs2", "first") if key in i), 0)
    b = next((i[key] for key in ("ibiw", "relu", "event_register", "first_row", "nest", "sequence") if key in i),
             offset.get("offset_select", 0))
    c = next((i[key] for key in ("obiw", "group", "wait_value", "stride", "count", "code_bits") if key in i),
             offset.get("offset_value", 0))
    d = next((i[key] for key in ("len", "size", "rows", "slots") if key in i), 0)
    b = i["rows"] if op in ("vdots", "vmix") else b
    return op, i.get("rd", 0), i.get("rs1", 0), a, b, c, d


def read_code(folder: Path, core: int) -> Iterator[Record]:
    binary = folder / f"core_{core}.pim"
    if not binary.exists():
        return iter(json.loads(binary.with_suffix(".json").read_text(),
                               object_hook=lambda i: from_json(i) if "op" in i else i))
    data = binary.read_bytes()
    if data[:12] != struct.pack("<4sII", b"PIMB", 1, (len(data) - 12) // 20):
        raise Fault(f"{binary.name}: bad header")
    return ((NAMES.get(code, str(code)), rd, rs1, a, b, c, d)
            for code, rd, rs1, _, a, b, c, d in struct.iter_unpack("<BBBBiiii", data[12:]))


def pimsim_runs(index: int, op: str, in_place: bool, select: int, offset: int) -> bool:
    if op not in BASE or op in ("nop", "sld", "sadd", "ssub", "smul", "vsoftmax") or (index == 0 and op != "setbw"):
        return False
    if op in ("saddi", "smuli"):
        return not in_place
    return op in ("setbw", "mvmul", "wait", "sync") or not (select | offset) & 6
