"""What the results of all commands share: running to the end, and saying what is missing."""

from collections import deque
from typing import Any

from ._sonde import Event, Events


class Result:
    """What a run has found. Its probes are detached."""

    def __init__(self, events: Events) -> None:
        self._events = events

    @property
    def lost(self) -> int:
        """How many events were lost."""
        return self._events.lost

    @property
    def incomplete(self) -> bool:
        """Whether hits may be missing that `lost` does not count."""
        return self._events.incomplete

    @property
    def losses(self) -> dict[str, Any]:
        """The losses by cause and the gaps, as in the JSON summary."""
        return self._events.losses

    def wait(self) -> int | None:
        """Wait for the command, and return its status as a shell would."""
        return self._events.wait()


def drain(events: Events, options: dict[str, Any], keep: bool = True) -> deque[Event]:
    """Runs to the end. Unless a command or a time sets one, Ctrl-C is that end."""
    # extend() runs no Python code, so an interrupt cannot come between taking and keeping.
    taken: deque[Event] = deque(maxlen=None if keep else 0)
    try:
        taken.extend(events)
    except KeyboardInterrupt:
        if options.get("command") is not None or options.get("for_") is not None:
            raise
        events.stop()
        taken.extend(events)
    return taken
