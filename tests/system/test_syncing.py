"""What the tools write survives a power cut, no frame waits for that, and what is left is read."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

from harness import BUILD, CTL, TIMEOUT, read_log, wait_until
from harness.files import assert_close, sidecar, spectra
from harness.package import import_package
from harness.trouble import LINES, SAMPLES, adc, content, open_producer, pipeline, send

FRAME_BYTES = 2 * LINES * SAMPLES
NEVER = f"fsync:delay_enter={int(10 * TIMEOUT)}s"
# A file is made under no name, so strace knows it by its inode.
CALL = re.compile(r"(fsync|pwrite64|linkat|rename\w*)\((?:\d+<(.*?)>)?(.*)")


def traced(box, *inject):
    """A command that runs another as the same process, and logs how that writes files."""
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")
    calls = "trace=fsync,pwrite64,linkat,/^rename"
    faults = [f"--inject={fault}" for fault in inject]
    return ["strace", "-Dfqy", "-s64", "-o", box.path / "trace", "-e", calls, *faults]


def steps(box, *names, counts=False):
    """What was done to these files and their folder. A .npy counts its frames after each write."""
    known = {str(box.path): "folder"}
    for name in names:
        known[str(box.path / name)] = name
        known[f"{box.path}/#{(box.path / name).stat().st_ino}"] = name
    found = []
    for call, path, rest in CALL.findall((box.path / "trace").read_text()):
        if call == "fsync" and path in known:
            found.append(f"sync {known[path]}")
        elif call == "pwrite64" and path in known and r"\"end\"" in rest:
            found.append(f"end {known[path]}")
        elif call == "pwrite64" and path in known and "NUMPY" in rest and counts:
            found.append(f"count {known[path]}")
        elif call.startswith(("link", "rename")) and "EEXIST" not in rest:
            found += [f"name {name}" for name in names if f'"{box.path / name}"' in rest]
    return found


def assert_in_order(found, *wanted):
    rest = iter(found)
    assert all(step in rest for step in wanted), found


def let_the_disk_go_on(process):
    tracer = re.search(r"TracerPid:\s+([1-9]\d*)", Path(f"/proc/{process.pid}/status").read_text())
    os.kill(int(tracer[1]), signal.SIGKILL)


def start_record(daemon, *words, under=()):
    run = daemon.start(*under, CTL, "record", "adc", *words, cwd=daemon.path)
    wait_until(lambda: daemon.stream("adc")["consumers"], "the recorder to attach")
    return run


def synced(path):
    found = path.exists() and re.search(r'"synced": (\d+),', Path(f"{path}.json").read_text())
    return int(found[1]) if found else None


def frames(numbers):
    return np.concatenate([content(number) for number in numbers])


@pytest.mark.parametrize("name", ["o.npy", "o.png", "o.raw"])
def test_a_result_is_on_the_disk_before_it_replaces_a_file(sandbox, name):
    (sandbox.path / name).write_text("old")
    words = ("process", "synthetic", name, "--force", "--engine=cpu", "--lines=8")
    sandbox.run(*traced(sandbox), CTL, *words, cwd=sandbox.path)
    found = steps(sandbox, name, f"{name}.json")
    assert found[:5] == [
        f"end {name}.json",
        f"sync {name}",
        f"sync {name}.json",
        f"name {name}.json",
        f"name {name}",
    ]
    assert set(found[5:]) == {"sync folder"}


def test_a_failed_sync_of_a_result_is_named_and_keeps_the_old_file(sandbox):
    (sandbox.path / "o.npy").write_text("old")
    words = ("process", "synthetic", "o.npy", "--force", "--engine=cpu", "--lines=8")
    run = sandbox.run(*traced(sandbox, "fsync:error=EIO"), CTL, *words, cwd=sandbox.path, expect=1)
    assert "cannot sync o.npy to the disk: Input/output error" in run.stderr
    assert (sandbox.path / "o.npy").read_text() == "old"


def test_pythons_temporary_result_is_not_synced(sandbox, monkeypatch):
    program = sandbox.path / "ctl"
    command = " ".join(map(str, traced(sandbox, "fsync:error=EIO")))
    program.write_text(f'#!/bin/sh\nexec {command} {CTL} "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("SIGPIPE_CTL", str(program))
    assert_close(import_package().process(content(0), engine="cpu"), spectra(content(0)))


def test_a_snapshot_and_a_table_are_synced_before_they_are_named(start_daemon):
    daemon = start_daemon(adc() + pipeline())
    np.save(daemon.path / "dark.npy", content(0) // 2)
    daemon.start_ctl("feed", "adc", daemon.path / "dark.npy", "--loop", "--rate", 100)
    for name, words in {
        "s.npy": ("snapshot", "out"),
        "t.csv": ("calibrate", "out", "background", "--from", "dark.npy", "--save"),
    }.items():
        daemon.run(*traced(daemon), CTL, *words, name, cwd=daemon.path)
        assert steps(daemon, name)[:3] == [f"sync {name}", f"name {name}", "sync folder"]


def test_keys_are_synced(sandbox):
    if not (BUILD / "client/tools/sigpipe-zmq").exists():
        pytest.skip("built without ZeroMQ")
    sandbox.run(*traced(sandbox), CTL, "keygen", "k", cwd=sandbox.path)
    found = steps(sandbox, "k.key", "k.pub")
    assert found == ["sync k.key", "sync folder", "sync k.pub", "sync folder"]


def test_each_file_of_a_recording_is_on_the_disk_before_its_json_ends(start_daemon):
    daemon = start_daemon(adc())
    run = start_record(daemon, "a.npy", "--split", f"{2 * FRAME_BYTES}B", under=traced(daemon))
    with open_producer(daemon) as producer:
        send(producer, range(5))
    assert run.wait(TIMEOUT) == 0
    for name in (f"a-00000{number}.npy" for number in (1, 2, 3)):
        found = steps(daemon, name, f"{name}.json", counts=True)
        assert_in_order(found, f"name {name}", "sync folder")
        last_write = max(at for at, step in enumerate(found) if step == f"count {name}")
        notes = f"{name}.json"
        wanted = (f"sync {name}", f"sync {notes}", f"end {notes}", f"sync {notes}")
        assert_in_order(found[last_write:], *wanted)


def test_an_open_recording_is_synced_and_says_how_far(start_daemon):
    daemon = start_daemon(adc())
    start_record(daemon, "a.raw", under=traced(daemon))
    path = daemon.path / "a.raw"
    wait_until(lambda: path.exists() and "sync folder" in steps(daemon, "a.raw"))
    before = len(steps(daemon, "a.raw", "a.raw.json"))
    send(open_producer(daemon), range(3))
    wait_until(lambda: synced(path) == 3, "the frames to be synced")
    assert_in_order(steps(daemon, "a.raw", "a.raw.json")[before:], "sync a.raw", "sync a.raw.json")


def test_frames_and_files_go_on_while_a_sync_hangs(start_daemon):
    daemon = start_daemon(adc(slots=4))
    split = ("--split", f"{10 * FRAME_BYTES}B")
    run = start_record(daemon, "a.npy", *split, under=traced(daemon, NEVER))
    with open_producer(daemon) as producer:
        send(producer, range(100))
    wait_until(lambda: not daemon.stream("adc")["consumers"], "the recorder to have every frame")
    files = sorted(daemon.path.glob("a-*.npy"))
    assert np.array_equal(np.concatenate([np.load(path) for path in files]), frames(range(100)))
    assert not any("end" in sidecar(path) for path in files) and run.poll() is None
    let_the_disk_go_on(run)
    assert run.wait(TIMEOUT) == 0
    assert [sidecar(path)["end"]["reason"] for path in files] == ["split"] * 9 + ["finished"]


def test_a_recording_replaces_a_file_only_once_synced_and_holds_no_frame_meanwhile(start_daemon):
    daemon = start_daemon(adc())
    path = daemon.path / "a.npy"
    path.write_text("old")
    run = daemon.start(*traced(daemon, NEVER), CTL, "record", "adc", path, "--force")
    trace = daemon.path / "trace"
    wait_until(lambda: trace.exists() and "fsync(" in trace.read_text(), "the first sync")
    assert path.read_text() == "old" and not daemon.stream("adc")["consumers"]
    let_the_disk_go_on(run)
    wait_until(lambda: path.read_bytes() != b"old", "the file to be replaced")
    with open_producer(daemon) as producer:
        send(producer, range(2))
    assert run.wait(TIMEOUT) == 0 and np.array_equal(np.load(path), frames(range(2)))


def test_a_failed_sync_ends_a_recording_and_names_the_file(start_daemon):
    daemon = start_daemon(adc())
    once = traced(daemon, "fsync:error=EIO:when=1")
    run = daemon.run(*once, CTL, "record", "adc", "a.npy", cwd=daemon.path, expect=1)
    assert "cannot sync a.npy to the disk: Input/output error" in run.stderr
    assert "end" not in sidecar(daemon.path / "a.npy")


# ---- After a power cut ----


@pytest.fixture
def cut(start_daemon):
    """A daemon, and the open recording a.npy of 200 frames, of which 10 were synced."""
    daemon = start_daemon(adc())
    run, path = start_record(daemon, "a.npy"), daemon.path / "a.npy"
    producer = open_producer(daemon)
    send(producer, range(200))
    wait_until(lambda: daemon.stream("adc")["consumers"][0]["received"] == 200)
    wait_until(lambda: not daemon.stream("adc")["consumers"][0]["held"])
    run.kill()
    assert run.wait() == -signal.SIGKILL, read_log(run)
    notes = Path(f"{path}.json")
    notes.write_text(re.sub(r'"synced": .{5}', '"synced": 10,  ', notes.read_text()))
    return daemon, path, notes


def replay(daemon, path, expect=0):
    words = ("process", path, daemon.path / "o.npy", "--force", "--engine=cpu")
    said = daemon.ctl(*words, expect=expect).stderr
    if expect:
        return None, said
    tags = [frame["tag"] for frame in sidecar(daemon.path / "o.npy")["frames"]]
    assert_close(np.load(daemon.path / "o.npy"), spectra(frames(tags)))
    assert tags == [*range(len(tags))]
    return len(tags), said


def test_a_json_and_a_header_that_are_ahead_of_the_frames_give_the_whole_ones(cut):
    daemon, path, _ = cut
    header = path.stat().st_size - 200 * FRAME_BYTES
    os.truncate(path, header + 50 * FRAME_BYTES + 7)
    count, said = replay(daemon, path)
    assert count == 50 and "left out 150 frames" in said
    assert "the last 40 of its frames were not yet synced" in said
    os.truncate(path, header + 9 * FRAME_BYTES)
    assert "says that 10 were on the disk" in replay(daemon, path, expect=1)[1]


def test_a_json_is_read_up_to_where_a_page_of_it_was_lost(cut):
    daemon, path, notes = cut
    whole, page = notes.read_bytes(), 4096
    last_of_page = whole.rindex(b",\n{", 0, 2 * page)
    for damaged, ends_at in [
        (whole[: 2 * page], 2 * page),
        (whole[: 2 * page] + bytes(page) + whole[3 * page :], 2 * page),
        (whole[: 2 * page] + b" " * page + whole[3 * page :], 2 * page),
        (whole[:last_of_page].ljust(2 * page) + whole[2 * page :], last_of_page),
    ]:
        notes.write_bytes(damaged)
        count, said = replay(daemon, path)
        assert count == len(json.loads(whole[:ends_at] + b"]}")["frames"]) < 200
        assert f"breaks off after {count} frames" in said
    notes.write_bytes(whole[: whole.index(b'{"sequence": 9,')])
    assert "not valid JSON" in replay(daemon, path, expect=1)[1]
