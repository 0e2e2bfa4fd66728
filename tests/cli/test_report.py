"""pimcc report. test_browser.py opens its pages."""

import re

from harness import DATA, CliTest


class Page(CliTest):
    def test_it_is_one_file_without_references(self):
        self.pimcc("report", DATA / "example", "-o", "page.html")
        page = (self.folder / "page.html").read_text()
        self.assertEqual(re.findall(r'(?:src|href)="([^"]*)"', page), ["data:,"])

    def test_wrong_input_is_refused(self):
        self.refused("report", ".", "-o", "page.html", saying="is not a program")
        self.write("results.json", {"sweep_format_version": 2})
        self.refused("report", ".", "-o", "page.html", saying="use a newer pimcc")
        self.refused("report", ".", "-o", "page.html", "--core-count", 2, saying="leave out the chip options")
