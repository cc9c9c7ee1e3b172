"""Reads Prometheus text, and scrapes `metrics --listen`."""

import re
import urllib.request

from .sandbox import read_log, wait_until


def samples(text):
    pairs = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    found = {series.removeprefix("sigpipe_"): float(value) for series, value in pairs}
    assert len(found) == len(pairs), "a series is there twice"
    return found


def series(found, name, *labels):
    """A metric's values, each under a tuple of those labels."""
    return {
        tuple(re.search(rf'[{{,]{label}="(.*?)"', key)[1] for label in labels): value
        for key, value in found.items()
        if key.partition("{")[0] == name
    }


class Scraper:
    def __init__(self, sandbox, *streams):
        flags = (f"--levels={stream}" for stream in streams)
        self.process = sandbox.start_ctl("metrics", "--listen", "0", *flags)
        address = r"http://127\.0\.0\.1:\d+/metrics"
        self.url = wait_until(lambda: re.search(address, read_log(self.process)))[0]
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def text(self, suffix=""):
        with self._opener.open(self.url + suffix) as response:
            return response.read().decode()

    def __call__(self):
        return samples(self.text())

    def until(self, name, condition=bool):
        """The first scrape in which the list of a metric's values meets the condition."""

        def attempt():
            found = self()
            values = [value for key, value in found.items() if key.partition("{")[0] == name]
            return condition(values) and found

        return wait_until(attempt, name)
