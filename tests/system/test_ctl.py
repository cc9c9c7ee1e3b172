"""The command line of sigpiped-ctl, and its commands `status` and `health`."""

import json
import os
import re
import signal
import socket
import subprocess

import pytest

from harness import TIMEOUT, read_log, section, wait_until

COMMANDS = ["status", "health", "feed", "record", "process"]
CAMERA = {"format": "u16", "samples": 16, "lines": 4}


@pytest.fixture
def daemon(start_daemon):
    return start_daemon(
        section("input camera", **CAMERA, slots=4, stall_timeout=0.1)
        + section("input other", format="mono12packed", samples=2048, lines=100, slots=2)
        + section("pipeline a-pipeline-with-a-very-long-name", input="camera", wait_for="archive"),
        stop_timeout=0.1,
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(ctl, command):
    assert f"  {command} " in ctl("--help").stdout
    shown = ctl(command, "--help").stdout
    assert shown.startswith(f"usage: sigpiped-ctl {command} ")
    assert "--runtime-dir" in shown
    assert ("--fft-size" in shown) == (command == "process")


def test_version_is_the_daemons(daemon):
    assert daemon.ctl("--version").stdout == f"sigpiped-ctl {daemon.status()['version']}\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "name a command"),
        ("stauts", "did you mean status?"),
        ("status --jsno", "did you mean --json?"),
        ("status --json=1", "takes no value"),
        ("status extra", "too many"),
        ("status --runtime-dir", "needs a value"),
        ("feed camera", "INPUT SOURCE"),
        ("feed camera x --rate 0", "above 0"),
        ("feed camera x --rate nan", "above 0"),
        ("feed camera x --frames -1", "whole number"),
        ("record camera x --frames 1.5", "whole number"),
        ("record camera x --name a/b", "--name"),
        ("process a b -f", "two dashes"),
        ("status --js", "has no flag --js"),
        ("process a b --fft 8", "unknown flag '--fft'"),
        ("process a b --window --force", "needs a value"),
        ("status -- --json", "too many"),
    ],
)
def test_wrong_usage_exits_2_and_says_what_is_wrong(ctl, words, message):
    done = ctl(*words.split(), expect=2)
    assert message in done.stderr
    assert not done.stdout


def test_a_users_text_cannot_drive_the_terminal(ctl):
    assert "\x1b" not in ctl("\x1b[2J", expect=2).stderr
    said = ctl("process", "a\x1b[2J\nb", "out.npy", expect=1).stderr
    assert "a?[2J?b" in said


def test_runtime_dir_goes_before_or_after_the_command_and_beats_the_environment(daemon):
    env, flag = {"SIGPIPE_RUNTIME_DIR": str(daemon.tmp_dir)}, "--runtime-dir"
    daemon.ctl(flag, daemon.runtime_dir, "health", env=env)
    daemon.ctl("health", f"{flag}={daemon.runtime_dir}", env=env)
    daemon.ctl("health", env=env, expect=1)


@pytest.mark.parametrize("words", ["status", "status --watch", "health", "feed a b", "record a b"])
def test_without_a_daemon_it_says_where_it_looked(sandbox, words):
    said = sandbox.ctl(*words.split(), cwd=sandbox.path, expect=1).stderr
    assert f"no daemon runs at {sandbox.runtime_dir}" in said


def test_a_daemon_that_does_not_answer_is_given_up(daemon):
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        assert "did not answer" in daemon.ctl("health", expect=1).stderr
    finally:
        os.kill(daemon.pid, signal.SIGCONT)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (b"", "closed the connection"),
        (b"nonsense\n", "cannot use the answer"),
        (b'{"id": 1, "error": {"code": -32000, "message": "denied \\u001b"}}\n', "denied ?"),
    ],
)
def test_an_answer_without_a_result_is_explained(sandbox, answer, message):
    path = sandbox.runtime_dir / "control.sock"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        run = sandbox.start_ctl("status")
        with listener.accept()[0] as connection:
            connection.sendall(answer)
    path.unlink()
    assert run.wait(TIMEOUT) == 1
    assert message in read_log(run)


@pytest.mark.sanitize
def test_status_shows_clients_losses_and_who_holds_a_stream_within_100_columns(daemon):
    daemon.consumer("camera", name="slowpoke")
    producer = daemon.producer("camera", **CAMERA, name="grabber")
    producer.skip(3)
    for _ in range(4):
        producer.send(bytes(128))
    wait_until(lambda: daemon.stream("camera")["held_by"])
    table = daemon.ctl("status").stdout
    assert max(map(len, table.splitlines())) <= 100
    for text in ("4x16 u16", "4/4", "by slowpoke", "lost, skipped: 3", "grabber", "awaited"):
        assert text in table
    (engine,) = json.loads(daemon.ctl("status", "--json").stdout)["engines"]
    assert (engine["kind"], engine["restarts"]) == ("cpu", 0)
    assert str(engine["pid"]) in table


def test_watch_goes_on_across_a_restart_until_ctrl_c(daemon):
    run = daemon.start_ctl("status", "--json", "--watch", stdout=subprocess.PIPE)
    assert json.loads(run.stdout.readline())["pid"] == daemon.pid
    daemon.restart()
    wait_until(lambda: json.loads(run.stdout.readline())["pid"] == daemon.pid)
    run.send_signal(signal.SIGINT)
    assert run.wait(TIMEOUT) == 0


def test_health_exits_0_only_while_all_is_well_and_else_names_each_problem(daemon):
    assert daemon.ctl("health").stdout == "healthy\n"
    producer = daemon.producer("camera", **CAMERA)
    producer.skip(1)
    producer.send(bytes(128))
    wait_until(lambda: {"stall", "loss"} <= {p["cause"] for p in daemon.health()["problems"]})
    done = daemon.ctl("health", expect=1)
    assert {line.split(":")[0] for line in done.stdout.splitlines()} == {"stall", "loss"}
    assert "camera" in done.stdout
    assert "stall" in done.stderr


def test_the_help_of_process_is_short_and_leads_to_every_setting(ctl):
    short, full = (ctl("process", flag).stdout for flag in ("--help", "--help-all"))
    usual, every = (set(re.findall(r"^  (--\S+)", text, re.M)) for text in (short, full))
    assert len(short.splitlines()) < 40 and "--help-all" in short
    assert "--dispersion" in every and usual < every
