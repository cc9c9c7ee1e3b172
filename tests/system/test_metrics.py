"""Prometheus text, once and over HTTP."""

import re
import shutil
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import pytest

from harness import wait_until
from harness.daemon import section
from harness.sandbox import read_log

ROOT = Path(__file__).parents[2]
CONFIG = section("input camera", format="f32", samples=64, lines=2) + section(
    "pipeline spectra", input="camera"
)
needs_promtool = pytest.mark.skipif(
    not shutil.which("promtool"), reason="promtool is not installed"
)


def samples(text):
    pairs = (line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    return {series.removeprefix("sigpipe_"): float(value) for series, value in pairs}


@pytest.fixture
def busy_daemon(start_daemon):
    """It has had five frames, and three skipped, and has a consumer with an awkward name."""
    daemon = start_daemon(CONFIG)
    consumer = daemon.consumer("spectra", name='a"b\\c\n{d}')
    with daemon.producer("camera", "f32", 64) as producer:
        producer.skip(3)
        for _ in range(5):
            producer.send(np.ones((2, 64), "f4"))
    consumer.drain()
    return daemon


@pytest.mark.sanitize
def test_metrics_count_frames_losses_and_latencies(busy_daemon):
    got = samples(busy_daemon.ctl("metrics").stdout)
    for series, value in {
        "up": 1,
        "healthy": 0,
        'problems{cause="loss"}': 2,
        'problems{cause="stall"}': 0,
        'engine_serving{kind="cpu",engine="0"}': 1,
        'frames_total{stream="spectra"}': 5,
        'produced_frames_total{stream="spectra"}': 8,
        'lost_frames_total{stream="spectra",cause="skipped"}': 3,
        'consumers{stream="spectra",mode="lossless"}': 1,
        'latency_seconds_bucket{stream="spectra",le="+Inf"}': 5,
        'latency_seconds_count{stream="spectra"}': 5,
    }.items():
        assert got[series] == value, series

    # The sum lies between what the buckets' lower and upper bounds allow.
    buckets = [(k, v) for k, v in got.items() if k.startswith('latency_seconds_bucket{stream="sp')]
    bounds = np.array([float(re.search('le="(.*)"', key)[1]) for key, _ in buckets[:-1]])
    counts = np.diff([0, *(value for _, value in buckets[:-1])])
    total = got['latency_seconds_sum{stream="spectra"}']
    assert counts[1:] @ bounds[:-1] <= total <= counts @ bounds


def test_a_producer_that_died_is_counted_and_shown(busy_daemon):
    assert (
        samples(busy_daemon.ctl("metrics").stdout)['aborted_producers_total{stream="camera"}'] == 0
    )
    feed = busy_daemon.start_ctl("feed", "camera", "synthetic", "--rate", 1)
    wait_until(lambda: busy_daemon.stream("camera")["producer"], "feed to attach")
    feed.kill()
    wait_until(lambda: not busy_daemon.stream("camera")["producer"], "feed to be gone")
    got = samples(busy_daemon.ctl("metrics").stdout)
    assert got['aborted_producers_total{stream="camera"}'] == got['problems{cause="aborted"}'] == 1
    assert "! producers that died or aborted: 1" in busy_daemon.ctl("status").stdout


def test_every_metric_is_documented_and_every_alert_has_its_metric(busy_daemon):
    names = set(re.findall(r"# TYPE sigpipe_(\w+)", busy_daemon.ctl("metrics").stdout))
    assert names <= set(re.findall(r"`(\w+)`", (ROOT / "docs/monitoring.md").read_text()))
    alerts = (ROOT / "config/alerts.yml").read_text()
    assert set(re.findall(r"sigpipe_(\w+?)(?:_bucket)?\b", alerts)) <= names


@needs_promtool
def test_promtool_accepts_the_metrics_and_the_alerts(busy_daemon):
    text = busy_daemon.ctl("metrics").stdout
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    subprocess.run(["promtool", "check", "rules", ROOT / "config/alerts.yml"], check=True)


@pytest.mark.sanitize
def test_the_listener_is_on_loopback_and_outlasts_the_daemon(busy_daemon):
    server = busy_daemon.start_ctl("metrics", "--listen", "0")
    url = wait_until(lambda: re.search(r"http://127\.0\.0\.1:\d+/metrics", read_log(server)))[0]
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open

    def scrape():
        with fetch(url) as response:
            return samples(response.read().decode())

    assert scrape()['frames_total{stream="camera"}'] == 5
    with pytest.raises(urllib.error.HTTPError, match="404"):
        fetch(url + "x")
    busy_daemon.stop()
    assert scrape() == {"up": 0}
    busy_daemon.launch()
    assert scrape()["up"] == 1
    server.terminate()
    assert server.wait() == 0


@pytest.mark.parametrize("address", ["http", "1:2:x", "70000", "127.0.0.1:"])
def test_a_bad_address_is_refused(ctl, address):
    assert "--listen" in ctl("metrics", "--listen", address, expect=2).stderr


def test_without_a_daemon_metrics_says_so_and_fails(ctl):
    result = ctl("metrics", expect=1)
    assert samples(result.stdout) == {"up": 0}
    assert "no daemon" in result.stderr
