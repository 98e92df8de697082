"""Workloads, and the files that they are read from.

`values` has the `Workload`, and `validation` the rules that hold between its parts. `pruning`
restores them after parts are taken out. `loading` opens a file for `toml_reader`, whose errors get
their line from `toml_errors`; `toml_writer` is its inverse. `request_text` parses and prints
resource requests, through `resreq_grammar` and `resreq_builder`, and `notation` does the same for
sizes, ranges and job ids. The importers of logs share `textfiles` and `notes` with these.
"""
