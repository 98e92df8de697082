"""The line editor: history, completion, and Enter to repeat."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.output import create_output
from prompt_toolkit.shortcuts import CompleteStyle

from xce.model.errors import InputError
from xce.model.jobs import job_label
from xce.repl.breakpoints import BREAK_WORDS, DECISION_KINDS, EVENT_KINDS, INSIDE_WORDS
from xce.repl.commands import COMMANDS, REPEATED, SETTINGS, TOPICS, command_named, topic_named
from xce.repl.debugger import Debugger
from xce.repl.info import JOB_STATES
from xce.repl.running import GOTO_WORDS
from xce.repl.style import UNITS
from xce.repl.trace_commands import ON_WORDS, RECALL_WORDS, TRACE_WORDS
from xce.repl.words import keyword

PROMPT = "(xce) "
_MOST_OFFERED = 200
_SECOND_WORDS = {"break": BREAK_WORDS, "trace": TRACE_WORDS, "set": SETTINGS}


def typed_commands(debugger: Debugger) -> Iterator[str]:
    output = create_output(always_prefer_tty=True)
    editor: PromptSession[str] = PromptSession(
        PROMPT,
        completer=CommandCompleter(debugger),
        complete_style=CompleteStyle.READLINE_LIKE,
        output=output,
    )
    repeated = ""
    while True:
        try:
            typed = editor.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        for line in typed.splitlines() or [""]:  # several, if they were pasted
            if line.strip():
                repeated = ""
                with suppress(InputError):
                    repeated = line if command_named(line.split()[0]) in REPEATED else ""
            yield line.strip() or repeated


class CommandCompleter(Completer):
    def __init__(self, debugger: Debugger) -> None:
        self._debugger = debugger

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        begun = document.get_word_before_cursor(WORD=True)
        before = document.text_before_cursor.removesuffix(begun).split()
        if before[-1:] in (["file"], ["output"]):
            yield from PathCompleter(expanduser=True).get_completions(Document(begun), event)
            return
        with suppress(InputError):
            offered = (word for word in self._words_after(before) if word.startswith(begun))
            for word in islice(filter(str.isprintable, offered), _MOST_OFFERED):
                yield Completion(word, -len(begun))

    def _words_after(self, before: Sequence[str]) -> Iterable[str]:
        if not before:
            return COMMANDS
        path = [command_named(before[0])]
        seconds = _SECOND_WORDS.get(path[0])
        if before[1:] and path == ["info"]:
            path.append(topic_named(before[1]))
        elif before[1:] and seconds:
            path.append(keyword(before[1], seconds, "word"))
        elif seconds:
            return seconds
        core = self._debugger.core
        jobs = [job_label(job) for job in sorted(core.table.jobs)]
        words: dict[str, Iterable[str]] = {
            "help": COMMANDS,
            "delete": map(str, self._debugger.breakpoints),
            "why": jobs,
            "step": INSIDE_WORDS,
            "goto": jobs if "decision" in before else INSIDE_WORDS if before[1:] else GOTO_WORDS,
            "break decision": jobs,
            "break event": jobs if before[2:] else EVENT_KINDS,
            "break job": [*DECISION_KINDS, *jobs] if before[2:] else jobs,
            "trace on": [*ON_WORDS, *jobs],
            "set units": UNITS,
            "info": TOPICS,
            "info jobs": [*JOB_STATES, *jobs],
            "info trace": RECALL_WORDS if before[2:] else jobs,
            "info workers": core.cluster.names(),
            "info limits": [limit.name for limit in core.cluster.limits],
            "info queues": core.cluster.queues,
            "info shared": core.cluster.shared,
        }
        return words.get(" ".join(path), ())
