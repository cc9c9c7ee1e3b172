"""Kills and stops engines, clients and the daemon at random, then accounts for every frame."""

import random
import signal
import time
from collections import Counter, defaultdict

from audit import audit
from scene import CONFIG, Scene, running

from harness import TIMEOUT

PAUSE_US = 300  # between frames
JOB_TIMEOUT_S = 0.5
LONGEST_STOP_S = 0.1  # too short to be taken for a hang
LONGEST_CALM_S = 0.03

WEIGHTS = {
    "SIGKILL to the engine": 3,
    "SIGSEGV to the engine": 3,
    "engine hung": 1,
    "engine stopped": 2,
    "producer killed": 3,
    "producer finished": 1,
    "producer stopped": 2,
    "consumer killed": 5,
    "consumer stopped": 4,
    "daemon restarted": 2,
    "daemon killed": 2,
    "daemon stopped": 2,
}


def inflict(scene, fault, draw):
    """Gives the seconds until frames flowed again, where an engine was lost."""
    consumer = draw.choice(scene.consumers)
    seconds = draw.uniform(0, LONGEST_STOP_S)
    return {
        "SIGKILL to the engine": lambda: scene.end_engine(signal.SIGKILL),
        "SIGSEGV to the engine": lambda: scene.end_engine(signal.SIGSEGV),
        "engine hung": lambda: scene.end_engine(signal.SIGSTOP),
        "engine stopped": lambda: scene.pause(scene.engine()["pid"], seconds),
        "producer killed": lambda: scene.replace(scene.producer),
        "producer finished": lambda: scene.finish_producer() or scene.start(scene.producer),
        "producer stopped": lambda: scene.pause(scene.producer.process.pid, seconds),
        "consumer killed": lambda: scene.replace(consumer),
        "consumer stopped": lambda: scene.pause(consumer.process.pid, seconds),
        "daemon restarted": lambda: scene.restart_daemon(crash=False),
        "daemon killed": lambda: scene.restart_daemon(crash=True),
        "daemon stopped": lambda: scene.pause(scene.daemon.pid, seconds),
    }[fault]()


def draw_faults(count, draw):
    """Whole shuffled decks, so that a short run meets every kind."""
    deck, faults = list(Counter(WEIGHTS).elements()), []
    while len(faults) < count:
        faults += draw.sample(deck, len(deck))
    return faults[:count]


def storm(engine, count, seed):
    draw = random.Random(seed)
    faults = draw_faults(count, draw)
    recoveries = defaultdict(list)
    with running(CONFIG, engine, job_timeout=JOB_TIMEOUT_S, stop_timeout=TIMEOUT) as daemon:
        scene = Scene(daemon, PAUSE_US)
        for fault in faults:
            time.sleep(draw.uniform(0, LONGEST_CALM_S))
            if seconds := inflict(scene, fault, draw):
                recoveries[fault].append(seconds)
        scene.end()
        report = audit(scene)
    print(f"{count} faults on the {engine} engine, seed {seed}:")
    for fault, times in sorted(Counter(faults).items()):
        pauses = sorted(recoveries[fault])
        detail = "; all three streams flowed again after {:.3f} s (median), {:.3f} s (most)"
        tail = detail.format(pauses[len(pauses) // 2], pauses[-1]) if pauses else ""
        print(f"  {times:5} {fault}{tail}")
    print(*report, "no frame was wrong, repeated or unaccounted for", sep="\n")
