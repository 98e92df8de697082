"""The scheduling core. It has no I/O, clock, threads, module state or notion of mode.

`core.Core` has a method for each phase of a round, and a driver calls them in order. Events change
the `table` of `jobs` and the `cluster`, whose `gauges` count what is in use as bit `planes`.

To decide, the `picker` offers the first pending job of each class. `demands` prepares the class's
request as `parts`: `selection` gives their hosts, and `limits` adds to what they need. `placement`
tries the choices and members in order, and asks one of the `allocators` for each part's hosts.
Where very many classes pend, the `backlog` spares most of them a search. `gates` keep a job from
being tried while it waits for others, and `preemption` finds victims for one that does not fit.

The picker, the allocators, the limits and `exclusivity` are `plugins`. An observer can follow the
search through the protocols in `tracing`, as `trace_builder` does for the debugger.
"""
