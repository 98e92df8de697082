"""What must hold of a pair of targets, with one file for each property.

`registry` lists the properties in order. Each is a module whose `check(trial)` returns one of the
`verdicts`. A `trial.Trial` is one run, or one window of a large run, and computes once what the
properties share, such as the replay. `comparison` turns two differing rounds into a finding, and
`reruns` compares two live runs for `restart` and `against`.
One `auditor` follows a live run while it is played, for `accounting`, `legality` and `progress`,
and adds the `drain` to it, which ends with one of the `wakeups`. A restarted run is audited only
where it is not `repeating` the first.
`scripted` runs the debugger for `non_interference` and `trace`.
`round_trips` names the field that `encoding`, `daemon` or `read_back` saw lost.
Those that make many choices take them from `chance`. `daemon` tries the `daemon_command` too.
`spelling` writes workloads with `toml_speller` and `request_speller`. It and `wording` also try
`specimens`, which have values that no run needs.
"""
