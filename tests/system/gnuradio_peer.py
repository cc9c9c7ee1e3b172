"""Usage: gnuradio_peer.py push|pub ADDRESS SIZE LINES FOLDER

Sends repeating noise from a ZMQ sink, and takes LINES spectra from ADDRESS with a ZMQ source. Saves
those as ours.npy, and what GNU Radio's own FFT block makes of the noise as theirs.npy.
"""

import sys
import time

import numpy as np
import scipy.signal
from gnuradio import blocks, fft, gr, zeromq

pattern, back, size, lines, folder = [*sys.argv[1:3], *map(int, sys.argv[3:5]), sys.argv[5]]
noise = np.random.default_rng(0).standard_normal(2 * 16 * size).astype("f4").view("c8")

own = gr.top_block()
theirs = blocks.vector_sink_f(size)
window = scipy.signal.get_window("blackmanharris", size)
own.connect(
    blocks.vector_source_c(noise, False, size),
    fft.fft_vcc(size, True, window, True),
    blocks.complex_to_mag(size),
    theirs,
)
own.run()
np.save(f"{folder}/theirs.npy", np.reshape(theirs.data(), (-1, size)))

sinks = {"push": zeromq.push_sink, "pub": zeromq.pub_sink}
sources = {"push": zeromq.pull_source, "pub": zeromq.sub_source}
graph = gr.top_block()
sink = sinks[pattern](gr.sizeof_gr_complex, size, "tcp://127.0.0.1:*")
ours = blocks.vector_sink_f(size)
paced = blocks.throttle(gr.sizeof_gr_complex * size, 1000)
graph.connect(blocks.vector_source_c(noise, True, size), paced, sink)
graph.connect(sources[pattern](gr.sizeof_float, size, back), ours)
graph.start()
print("listening at", sink.last_endpoint().rstrip("\0"), file=sys.stderr, flush=True)
while len(ours.data()) < lines * size:
    time.sleep(0.02)
graph.stop()
graph.wait()
np.save(f"{folder}/ours.npy", np.reshape(ours.data(), (-1, size)))
