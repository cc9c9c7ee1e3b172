"""
A producer process: `python -m harness.replay PLAN`. The pickled plan gives each input's geometry
and its frames, as (bytes, lines) or the length of a gap.
"""

import itertools
import os
import pickle
import sys

from .library import Producer

FIRST_TAG = 1 << 40


def replay(plan):
    producers = {
        name: Producer(os.environ["SIGPIPE_RUNTIME_DIR"], name, **geometry)
        for name, (geometry, _) in plan.items()
    }
    sequences = dict.fromkeys(plan, 0)
    # The inputs take turns, so that workers keep changing between recipes.
    for turn in itertools.zip_longest(*(frames for _, frames in plan.values())):
        for name, frame in zip(plan, turn):
            if isinstance(frame, int):
                producers[name].skip(frame)
                sequences[name] += frame
            elif frame:
                producers[name].send(*frame, tag=FIRST_TAG + sequences[name])
                sequences[name] += 1
    for producer in producers.values():
        producer.close()


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as file:
        replay(pickle.load(file))
