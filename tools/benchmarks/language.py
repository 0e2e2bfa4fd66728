"""Language models and attention."""

from .base import MESH256, Benchmark, Run, ms, row, table


class Language(Benchmark):
    def language(self) -> None:
        """Needs --decoders."""
        if not self.options.decoders:
            return
        table("Language models on mesh256", "model", "options", "first token", "a token", "global memory", "time",
              "memory")
        for name, options in [
                ("stories260k", f"--prompt {self.options.decoders}/stories260k/prompt.npy --tokens 200 "
                                "--numerics ideal"),
                ("gpt2", "--timing-only --no-prefill --context 16 --tokens 2"),
                ("gpt2", "--timing-only --no-prefill --context 1024 --tokens 2"),
                ("gpt2", "--timing-only --prompt-length 512 --tokens 2"),
                ("llama_7b", "--timing-only --no-prefill --context 2048 --chips auto")]:
            run = self.pimcc("generate", self.options.decoders / name / "model.onnx", *MESH256, *options.split())
            row(name, f"`{options}`", ms(run["first_token_ns"]), ms(1e9 / run["tokens_per_s"]),
                f"{run['global_bytes_per_token'] / 1e3:.3g} kB", *run.cost())

    def attention(self) -> None:
        table("vit_tiny on mesh256", "vector unit", "fixed crossbars", "rewritable", "cells written")
        rewritable = ["--set", "crossbar.rewritable=true", "--set", "crossbar.write_time=2ns"]
        units: dict[str, list[str]] = {"the preset's": [], "8 wide": ["--set", "vector.width=8"]}
        for name, unit in units.items():
            fixed = self.pimcc("run", self.model("vit_tiny"), "--timing-only", *MESH256, *unit)
            written = self.pimcc("run", self.model("vit_tiny"), "--timing-only", *MESH256, *unit, *rewritable)
            row(name, ms(fixed["latency_ns"]), ms(written["latency_ns"]),
                f"{written['cell_writes'] / 1e6:.1f} M")

    def serving(self) -> None:
        """Needs --decoders."""
        if not self.options.decoders:
            return

        def timed(name: str, *options: object) -> Run:
            return self.pimcc("generate", self.options.decoders / name / "model.onnx", "--timing-only", *options)

        table("gpt2 on `reference`", "run", "result", "time", "memory")
        for batch in 1, 16:
            run = timed("gpt2", "--no-prefill", "--context", 256, "--batch", batch)
            row(f"a batch of {batch}", f"{run['tokens_per_s']:,.0f} tokens/s", *run.cost())
        run = timed("gpt2", "--prompt-length", 512, "--tokens", 2)
        row("a prompt of 512", ms(run["first_token_ns"]), *run.cost())
        table("llama_7b on `metis`", "context", "batch", "tokens/s", "time", "memory")
        for context in 128, 2048:
            for batch in 1, 4, 16:
                run = timed("llama_7b", "--target", "metis", "--no-prefill", "--context", context, "--batch", batch,
                            "--tokens", 2, "--effort", self.options.effort)
                row(context, batch, f"{run['tokens_per_s']:.3g}", *run.cost())
