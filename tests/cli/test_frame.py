"""What all commands share: help, version, argument errors and --json."""

from harness import CliTest


class Frame(CliTest):
    def test_version(self):
        self.assertRegex(self.pimcc("--version").stdout, r"^pimcc \d+\.\d+\.\d+\+\w+\.[0-9a-f]{8}\n$")

    def test_every_command_has_help_with_examples(self):
        listing = self.pimcc("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
        for name in [line.split()[0] for line in listing.splitlines()]:
            self.assertIn(f"Examples:\n  pimcc {name}", self.pimcc(name, "--help").stdout)

    def test_mistakes_get_suggestions(self):
        self.refused("chop", saying="did you mean 'chip'")
        self.refused("chip", "--core-cont", "4", saying="did you mean '--core-count'")
        self.refused("chip", "--format", "nativ", saying="did you mean 'native'")
        self.refused("chip", "--threads", "0", saying="--threads takes a whole number from 1")
        self.refused("chip", "--set", "adc.bits", saying="NAME=VALUE")
        self.refused("disasm", saying="program is required")
        self.refused(saying="no command")

    def test_an_error_is_still_one_json_object(self):
        self.assertIn("mesh46", self.json("chip", "mesh46", status=2)["error"])

    def test_shared_options_may_come_first(self):
        self.assertIn('"mesh64"', self.pimcc("--threads", "1", "--json", "chip", "mesh64").stdout)
