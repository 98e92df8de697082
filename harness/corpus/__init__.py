"""Recordings and shrunk failures that are kept, with an index of why and what to expect.

`index` reads a corpus and `editing` changes one. `checking` gives an entry the same check as any
file, and holds the result to the index; `expectation` has the differences that were accepted.
`adding`, `accepting` and `minimizing` are the commands that rest on it, and `variations` draws new
workloads from the entries.
"""
