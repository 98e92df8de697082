"""One module for each subcommand of `xce`, imported only when it runs."""
