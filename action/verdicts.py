"""What the Action found, as Markdown and as annotations."""

import re
from dataclasses import dataclass, field

VERDICTS = ("passed", "failed", "could not run")
PASSED, FAILED, COULD_NOT_RUN = range(3)
CUT = "\n*The rest did not fit. Run graphplace to see it all.*\n"


class Problem(Exception):
    """Keeps a gate from running."""

    def __init__(self, place: str, cause: str, fix: str) -> None:
        super().__init__(f"error: {place}: {cause}\n  fix: {fix}")


def code(text: str) -> str:
    """For a name that a pull request may have chosen."""
    return "`" + re.sub(r"[`\x00-\x1f]", "?", text) + "`"


def annotate(level: str, message: str) -> None:
    for special, escape in (("%", "%25"), ("\r", "%0D"), ("\n", "%0A")):
        message = message.replace(special, escape)
    print(f"::{level} title=graphplace::{message}", flush=True)


def clipped(text: str, room: int) -> str:
    """At most `room` bytes, in whole lines."""
    if len(text.encode()) <= room:
        return text
    kept = text.encode()[: max(room - len(CUT), 0)].rpartition(b"\n")[0]
    return f"{kept.decode()}\n{CUT}" if kept else ""


@dataclass
class Result:
    title: str
    status: int
    markdown: str


@dataclass
class Outcome:
    notes: list[str] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)

    @property
    def status(self) -> int:
        return max((result.status for result in self.results), default=COULD_NOT_RUN)

    def add_problem(self, title: str, message: str) -> None:
        annotate("error", message.strip())
        # Indented, since a fence could be closed from inside, or be cut off.
        block = "".join(f"    {line[:2000]}\n" for line in message.splitlines())
        self.results.append(Result(title, COULD_NOT_RUN, block))

    def markdown(self, room: int) -> str:
        """The verdicts first, and the worst of them first, so that no cut can hide one."""
        results = sorted(self.results, key=lambda result: -result.status)
        text = f"## graphplace {VERDICTS[self.status]}\n\n"
        text += "".join(f"- {each.title}: **{VERDICTS[each.status]}**\n" for each in results)
        text = clipped(text + "".join(f"\n{note}\n" for note in self.notes), room)
        parts = [f"\n---\n\n{each.title}\n\n{each.markdown}" for each in results]
        room -= len(text.encode())
        # The short parts stay whole, and leave their room to the long ones.
        for done, at in enumerate(sorted(range(len(parts)), key=lambda at: len(parts[at]))):
            parts[at] = clipped(parts[at], room // (len(parts) - done))
            room -= len(parts[at].encode())
        return text + "".join(parts)
