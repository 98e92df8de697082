"""The ways in: the `xce` command here, and pytest's plugin in `plugin`.

`harness` and `strategies` are names that other projects give to modules of their own. So neither
way in imports ours until `names` has made sure which is which.
"""

from contextlib import nullcontext

from xce_entry.names import is_shadowed, own_packages


def main() -> int:
    with own_packages() if is_shadowed() else nullcontext():
        from harness.cli import main as command

        return command()
