"""One module for each subcommand of `xce`, imported only when it runs.

Each has `add_arguments` and `run`, which returns the exit status. Shared options are in
`harness.options`. A command prints a `Result` and takes its status; it has no verdict of its own.
"""
