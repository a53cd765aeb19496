"""Runs the browser on the real terminal, and hands that back however the process ends."""

import contextlib
import os
import signal
import sys
import termios
import threading
from types import FrameType

from nodetop.browser import is_in_foreground
from nodetop.browser.app import Browser
from nodetop.collect import spill
from nodetop.collect.runner import end_children

_FATAL = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_TEXTUALS_OWN = (signal.SIGTSTP, signal.SIGCONT)
_GRACE_SECONDS = 0.8
# Mouse, paste, focus, resize and key reports off; wrapping, the first screen and the cursor on.
_RESET = b"\x1b[?1000;1003;1015;1006;1016;2004;1004;2048l\x1b[<u\x1b[?7h\x1b[0m\x1b[?1049l\x1b[?25h"


def run(browser: Browser) -> int:
    """Returns the exit status. After a fatal signal the process dies of it, as it would have without us."""
    descriptor = sys.stdin.fileno()
    modes = termios.tcgetattr(descriptor)
    caught: list[int] = []

    def restore_modes() -> None:
        with contextlib.suppress(termios.error):
            termios.tcsetattr(descriptor, termios.TCSANOW, modes)

    def die() -> None:
        end_children()
        spill.remove()
        if caught[0] == signal.SIGINT:
            os._exit(130)
        os.kill(os.getpid(), caught[0])

    def give_up() -> None:
        """A terminal that has hung up, or that nobody reads, would keep Textual waiting for ever."""
        threading.Timer(0.2, die).start()
        restore_modes()
        with contextlib.suppress(OSError):
            os.write(sys.stderr.fileno(), _RESET)

    def on_signal(number: int, _frame: FrameType | None) -> None:
        caught.append(number)
        signal.signal(number, signal.SIG_IGN if number == signal.SIGINT else signal.SIG_DFL)
        if not is_in_foreground():
            die()
        threading.Timer(_GRACE_SECONDS, give_up).start()
        browser.navigator.exit_status = 128 + number

    before = {number: signal.getsignal(number) for number in (*_FATAL, *_TEXTUALS_OWN)}
    for number in _FATAL:
        if before[number] != signal.SIG_IGN:
            signal.signal(number, on_signal)
    try:
        browser.run()
    finally:
        restore_modes()
        if caught:
            die()
        end_children()
        for number, handler in before.items():
            signal.signal(number, handler)
    if browser.failure:
        raise browser.failure
    return browser.return_code or 0
