"""Errors that are the input's fault, as opposed to ours."""


class InputError(Exception):
    """Bad input or usage. Commands print it as one message and exit with status 2."""

    def __init__(self, cause: str, place: str = "") -> None:
        super().__init__(cause, place)
        self.cause = cause
        self.place = place

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}" if self.place else self.cause

    def within(self, outer: str) -> "InputError":
        """The same cause, with the file or table around its place put in front."""
        return type(self)(self.cause, f"{outer}: {self.place}" if self.place else outer)
