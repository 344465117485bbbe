"""Notes go to the logger `tabgrid`. Progress is one line on standard error, in a terminal or a notebook."""

import logging
import sys

from tabgrid._views import printable

WIDTH = 30
BLANK = "\r" + " " * 72 + "\r"


def report(notes: list[str], bar: tuple[str, int, int | None] | None) -> None:
    is_watched = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in type(sys.stderr).__module__)
    if is_watched:
        sys.stderr.write(BLANK)
    for note in notes:
        logging.getLogger("tabgrid").warning("%s", "\n".join(map(printable, note.split("\n"))))
    if is_watched:
        sys.stderr.write(line(*bar) if bar else "")
        sys.stderr.flush()


def line(label: str, done: int, total: int | None) -> str:
    if not total:
        return f"{label} {done / 1e6:,.0f} MB"
    share = min(done / total, 1)
    return f"{label} {'█' * int(share * WIDTH):░<{WIDTH}} {share:4.0%}"
