"""Damaged files end quickly, in bounded memory, with exit status 0, 1 or 2.

PIMCC_MUTATIONS sets how many of each kind of file are tried, and PIMCC_SEED which.
"""

import os
import random
import subprocess

from harness import DATA, PIMCC, CliTest, cap_memory, without_search

COUNT = int(os.environ.get("PIMCC_MUTATIONS", 500))
CASES = [DATA / "cases" / name for name in ("flatten_after_conv", "causal_attention", "pad_is_not_pool_padding",
                                            "conv_transpose", "resize_linear", "embedding", "shape_chain")]
CHIP = ["--target", "mesh64", "--core-count", "4"]


def mutate(content, dice):
    if dice.random() < 0.2 or not content:
        return content[:dice.randrange(len(content) + 1)]
    changed = bytearray(content)
    for _ in range(dice.choice([1, 1, 2, 4])):
        at = dice.randrange(len(changed))
        # In text, most changes only break the syntax; a digit for a digit reaches further.
        if content.isascii() and dice.random() < 0.6:
            at = dice.choice([i for i, byte in enumerate(content) if chr(byte).isdigit()] or [at])
            changed[at] = dice.choice(b"0123456789-e")
        else:
            changed[at] = dice.choice([dice.randrange(256), changed[at] ^ 1 << dice.randrange(8), 0, 0x7F, 0xFF])
    return bytes(changed)


class MutationTest(CliTest):
    def survives(self, targets):
        """Each target is a file, and the arguments of a command that reads it."""
        statuses = set()
        for index in range(COUNT):
            dice = random.Random(f"{os.environ.get('PIMCC_SEED', 1)} {index}")
            file, arguments = dice.choice(targets)
            intact = file.read_bytes()
            file.write_bytes(mutate(intact, dice))
            with self.subTest(mutation=index, file=file.name):
                done = subprocess.run([PIMCC, *without_search(arguments)], cwd=self.folder, capture_output=True,
                                      timeout=10, preexec_fn=cap_memory(4))
                self.assertIn(done.returncode, (0, 1, 2), done.stderr)
                statuses.add(done.returncode)
            file.write_bytes(intact)
        self.assertLessEqual({0, 2}, statuses)

    def test_models(self):
        files = [(self.write(case.name + ".onnx", (case / "model.onnx").read_bytes()), case) for case in CASES]
        self.survives([(file, ["run", file, *CHIP, *data]) for file, case in files for data in ([], ["--data", case])])

    def test_programs(self):
        targets = []
        for case, form in (CASES[0], "json"), (CASES[0], "binary"), (CASES[5], "binary"):
            program = self.folder / (case.name + form)
            self.pimcc("compile", case / "model.onnx", "-o", program, "--format", form, *CHIP)
            targets += [(file, ["sim", program, "--data", case]) for file in sorted(program.iterdir())]
        self.survives(targets)

    def test_chips(self):
        for form in "native", "pimsim":
            self.pimcc("chip", *CHIP[1:], "--format", form, "-o", self.folder / form / "chip.json")
        self.survives([(file, ["run", CASES[0] / "model.onnx", "--target", file.parent / "chip.json"])
                       for file in sorted(self.folder.glob("*/*.json"))])

    def test_ir_text(self):
        self.pimcc("compile", CASES[0] / "model.onnx", "-o", "program", "--dump-ir", "dumps", *CHIP)
        self.survives([(file, ["run", file]) for file in sorted((self.folder / "dumps").iterdir())[-7:]])
