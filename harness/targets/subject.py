"""What is under test, as a value that can be sent to a worker and printed as options."""

from attrs import frozen

OUR_NAME = "xce"
"""Our own scheduler, to `--against` and in reports."""


@frozen
class Subject:
    fault: str | None = None
    live: str | None = None  # an outside target in place of the normal driver
    replay: str | None = None  # and in place of the sim driver
    properties: tuple[str, ...] = ()  # none: those that suit the targets
    repeat: int = 1
    timeout: float | None = None  # seconds that one round may take
    thorough: bool = False
    against: str | None = None  # a second scheduler, whose live run is compared with the first's
    record: str | None = None  # the folder for a capture of each run, which is no part of `words`

    @property
    def is_outside(self) -> bool:
        """Whether a scheduler other than ours may take part."""
        return bool(self.live or self.replay or self.against)

    def words(self) -> list[str]:
        """The options that describe it."""
        options: list[tuple[str, object]] = [("--fault", self.fault)]
        if self.live == self.replay:
            options.append(("--target", self.live))
        else:
            options += [("--live", self.live), ("--replay", self.replay)]
        options.append(("--against", self.against))
        options += [("--property", name) for name in self.properties]
        options += [("--repeat", self.repeat > 1 and self.repeat), ("--timeout", self.timeout)]
        words = [word for option, value in options if value for word in (option, str(value))]
        return words + ["--thorough"] * self.thorough
