"""Opening a port raises DTR, which restarts most Arduinos. An application can ask first."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

# What a restart does to the arm, for each driver whose board may be an Arduino.
EFFECTS = {
    "arduino": "the servos go limp. Put the arm at rest, or support it",
    "grbl": "the motors let go for a moment. Support the arm; without homing, put it at its zero",
}

_ASK: ContextVar[Callable[[str], None] | None] = ContextVar("ask", default=None)


@contextmanager
def before_restarts(ask: Callable[[str], None] | None) -> Iterator[None]:
    """Within the block, `ask` gets a warning before such a port opens, and raises to prevent it."""
    token = _ASK.set(ask)
    try:
        yield
    finally:
        _ASK.reset(token)


def announce_opening(driver: str, port: str) -> None:
    # Nobody need support the arm only to hear that its cable is out. COM3 and URLs are no files.
    absent = os.name == "posix" and "://" not in port and not Path(port).exists()
    if driver in EFFECTS and not absent and (ask := _ASK.get()):
        ask(f"Opening {port} restarts most boards, and {EFFECTS[driver]}.")
