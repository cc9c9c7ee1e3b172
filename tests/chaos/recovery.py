"""Times how long results pause after an engine crashes, with nothing else going wrong."""

import os
import signal
import time

from scene import running

from harness import section

IN_FLIGHT = 4
CONFIGS = {
    "small frames": ({"format": "s16", "samples": 128, "lines": 32}, {}),
    "reference frames": ({"format": "u16", "samples": 2048, "lines": 1000}, {"bins": "0:1024"}),
}


def time_crash(daemon, producer, consumer, number):
    """Seconds from the signal to a result that only the next engine can have made."""
    before = daemon.status()["engines"][0]
    for _ in range(IN_FLIGHT):
        producer.commit(producer.acquire())
    began = time.monotonic()
    os.kill(before["pid"], number)
    while True:
        frame = consumer.next()
        assert frame.missed == 0
        consumer.release(frame)
        producer.commit(producer.acquire())
        engine = daemon.status()["engines"][0]
        if engine["restarts"] > before["restarts"] and engine["state"] == "serving":
            break
    # That frame may have been the old engine's last, if the new one started very quickly.
    consumer.release(consumer.next())
    arrived = time.monotonic()
    for _ in range(IN_FLIGHT - 1):
        consumer.release(consumer.next())
    return arrived - began


def time_recoveries(engine, crashes):
    print("seconds from each crash of the engine to the next frame:")
    for title, (input, pipeline) in CONFIGS.items():
        config = section("input in", **input) + section("pipeline out", input="in", **pipeline)
        with running(config, engine) as daemon:
            consumer = daemon.consumer("out")
            producer = daemon.producer("in", **input)
            times = {
                number: [time_crash(daemon, producer, consumer, number) for _ in range(crashes)]
                for number in (signal.SIGKILL, signal.SIGSEGV)
            }
        for number, pauses in times.items():
            print(f"  {title}, {number.name}:", *(f"{seconds:.3f}" for seconds in pauses))
