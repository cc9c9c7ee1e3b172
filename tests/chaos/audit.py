"""Holds what the consumers listed against what the producers did. Values are checked on arrival."""

import bisect
from collections import Counter, namedtuple

from scene import SLOTS

FRAME, FINISHED, ABORTED = range(3)
HELD = 3  # by a chaos consumer, at most
# The input's slots, an output's at two frames each, an open run, and what the producer commits to
# a dead daemon's slots before the driver has noted the time.
IN_FLIGHT = SLOTS + 2 * SLOTS + 2 + SLOTS

Entry = namedtuple("Entry", "event producer sequence covers missed resumed committed_ns")


def lines_of(ledger):
    """A kill can cut the last line, whose frame has then not been released."""
    return [line.split() for line in ledger.read_text().split("\n")[:-1]]


class Truth:
    """What the producers did. A frame is known by (producer, sequence)."""

    def __init__(self, scene):
        self.frames = {}  # the time of each, in the order of their commits
        self.counts = {}  # of those that finished
        self.ends = []  # the sequence number after the last that each one listed
        for producer, ledger in enumerate(scene.producer.ledgers):
            self.ends.append(0)
            for word, number, *time_ns in lines_of(ledger):
                if word == "frame":
                    self.frames[producer, int(number)] = int(*time_ns)
                    self.ends[-1] = int(number) + 1
                else:
                    self.counts[producer] = int(number)
        order, times = list(self.frames), list(self.frames.values())
        self.in_crashes = set()
        for crash_ns in scene.crashes_ns:
            end = bisect.bisect(times, crash_ns)
            self.in_crashes.update(order[max(end - IN_FLIGHT, 0) : end])

    def could_be(self, producer, sequence):
        """A killed producer may not have listed its last commit, which may follow a skip."""
        was_cut_short = producer not in self.counts and 0 <= sequence - self.ends[producer] <= 1
        return (producer, sequence) in self.frames or was_cut_short


def check_gaps(entries, truth, mode):
    """One process was told of each frame once, in order, or that it missed it."""
    producer = position = None
    unexplained = 0
    for index, entry in enumerate(entries):
        where = f"{entry} follows {entries[max(index - 3, 0) : index]}"
        if entry.event != FRAME:
            # A viewer may pass over whole producers, whose frames then count as missed too.
            if entry.event == FINISHED and producer is not None and mode == "lossless":
                assert position + entry.missed == truth.counts.get(producer), where
            producer, position = None, 0
            continue
        first = entry.sequence + 1 - entry.covers
        assert producer in (None, entry.producer), f"an end mark is missing: {where}"
        assert truth.could_be(entry.producer, entry.sequence), f"never sent: {where}"
        if producer is not None:
            assert first == position + entry.missed, f"the gap is wrong: {where}"
            if mode == "lossless" and not entry.resumed:
                unexplained += sum((producer, n) in truth.frames for n in range(position, first))
        producer, position = entry.producer, entry.sequence + 1
    return unexplained


def check_succession(lives, truth):
    """The processes of a wait_for name got every frame. Gives what became of the frames."""
    tally, seen, order = Counter(), set(), []
    for entries in lives:
        unreleased = set(order[-HELD:])
        for entry in entries:
            if entry.event != FRAME:
                continue
            frame = (entry.producer, entry.sequence)
            if frame in unreleased:
                unreleased.remove(frame)
                tally["handed to a successor"] += 1
                continue
            assert not order or frame > order[-1], f"{frame} is repeated, or out of order"
            order.append(frame)
            seen.update((entry.producer, entry.sequence - back) for back in range(entry.covers))
    missing = truth.frames.keys() - seen
    tally["received"] = len(truth.frames) - len(missing)
    tally["lost in a crash of the daemon"] = len(missing & truth.in_crashes)
    return tally, sorted(missing - truth.in_crashes)


def audit(scene):
    """Fails on any frame that is repeated or unaccounted for, and gives lines for people."""
    truth = Truth(scene)
    report = [f"{len(truth.frames)} frames from {len(truth.ends)} producers"]
    for role in scene.consumers:
        stream, name, mode = role.arguments
        lives = [[Entry(*map(int, line)) for line in lines_of(ledger)] for ledger in role.ledgers]
        failed = scene.failed[stream]
        tally = Counter(received=sum(entry.covers for life in lives for entry in life))
        try:
            gaps = sum(check_gaps(entries, truth, mode) for entries in lives)
            assert gaps <= failed, f"{gaps} frames were missed for no cause"
            if name == "keeper":
                tally, missing = check_succession(lives, truth)
                assert len(missing) <= failed, f"unaccounted for: {missing[:20]}"
                tally["failed"] = len(missing)
        except AssertionError as error:
            raise AssertionError(f"{name} of {stream}: {error}") from None
        counts = ", ".join(f"{count} {what}" for what, count in sorted(tally.items()))
        report.append(f"{name} of {stream}, in {len(lives)} processes: {counts}")
    return report
