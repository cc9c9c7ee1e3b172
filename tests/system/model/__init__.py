"""
The chain in NumPy and SciPy, in float64. It shares nothing with the C code.

Settings are dicts with the config file's keys. A table is an array, a list is a list, and
`k:TABLE` is the pair ("k", array). A frame is an array of raw values, (lines, channels, samples),
complex where the format is.
"""
