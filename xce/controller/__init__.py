"""The reference controller, which plays a workload against any scheduler.

`controller.Controller` turns a workload into each instant's messages and answers the dispatches.
`controller.play` alternates it with a scheduler's rounds. `remote` makes a daemon such a scheduler.
"""
