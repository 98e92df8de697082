"""What a target wrote to stderr, in bounded memory."""

import re

from xce.model.formatting import printable

_KEPT_BYTES = 8192
_REPORT = re.compile(
    rb"^(?:==\d+== ?)?(?:ERROR|WARNING|SUMMARY): (\w+Sanitizer): .*"
    rb"|^\S.{0,300}?:\d+:\d+: runtime error: .*",
    re.MULTILINE,
)


class Stderr:
    """The end of it or, if it holds a sanitizer's report, the beginning of that."""

    def __init__(self) -> None:
        self.sanitizer: str | None = None
        self._kept = b""
        self._dropped = 0

    def add(self, chunk: bytes) -> None:
        text = self._kept + chunk
        start = 0 if self.sanitizer else max(0, len(text) - _KEPT_BYTES)
        suspect = b"Sanitizer" in text or b"runtime error" in text
        if suspect and not self.sanitizer and (report := _REPORT.search(text)):
            self.sanitizer = (report[1] or b"UndefinedBehaviorSanitizer").decode()
            start = max(0, report.start() - _KEPT_BYTES // 8)
        self._kept = text[start : start + _KEPT_BYTES]
        self._dropped += len(text) - len(self._kept)

    def text(self) -> str:
        kept, _, _ = self._kept.partition(b"\nShadow bytes around the buggy address")
        lines = kept.decode(errors="replace").expandtabs().rstrip().splitlines()
        if not lines:
            return ""
        head = f"stderr, without {self._dropped:,} bytes of it:" if self._dropped else "stderr:"
        return "\n".join([head, *(f"  {printable(line)}" for line in lines)])
