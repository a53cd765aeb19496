"""Retakes docs/images from the demo, with Chromium: `python -m tools.make_pictures`."""

import asyncio
import io
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from nodetop.collect.source import Source
from tests.browser.driving import browser

IMAGES = Path(__file__).parent.parent / "docs" / "images"
COLUMNS, LINES = 96, 20
_ANSI = [
    (red, green, blue) for blue in (0, 205) for green in (0, 175) for red in (0, 205)
]  # Black, red, green, yellow, and the same with blue.
DARK = TerminalTheme((26, 27, 30), (220, 220, 220), _ANSI)
LIGHT = TerminalTheme((252, 252, 250), (30, 30, 30), _ANSI)
_SCREEN = (
    '<pre style="margin:0;padding:10px;font:15px/18px DejaVu Sans Mono;'
    'color:{foreground};background:{background}">{code}</pre>'
)


async def screen(theme: TerminalTheme, *keys: str) -> str:
    async with browser(Source(replay="demo"), (COLUMNS, LINES)) as driver:
        for key in keys:
            await driver.press(key)
        console = Console(record=True, width=COLUMNS, file=io.StringIO())
        for strip in driver.app.screen._compositor.render_strips():
            console.print(Text.assemble(*((part.text, part.style or "") for part in strip)), no_wrap=True)
    return console.export_html(theme=theme, inline_styles=True, code_format=_SCREEN)


def photograph(page: Path, width: int, height: int) -> None:
    flags = ["--headless", "--no-sandbox", "--hide-scrollbars", f"--window-size={width},{height}"]
    picture = f"--screenshot={IMAGES / page.stem}.png"
    subprocess.run(["chromium", *flags, picture, page.as_uri()], check=True, capture_output=True)


def main() -> None:
    screens = asyncio.run(screen(DARK, "down", "down")) + asyncio.run(screen(LIGHT, "w", "4"))
    with tempfile.TemporaryDirectory() as name:
        terminal, trend = Path(name, "browser.html"), Path(name, "trend.html")
        terminal.write_text(f'<meta charset="utf-8"><body style="margin:0">{screens}')
        photograph(terminal, 9 * COLUMNS + 24, 2 * (18 * LINES + 20))
        subprocess.run(
            [sys.executable, "-m", "nodetop", "--replay", "demo", "trend", "--html", trend], check=True
        )
        photograph(trend, 980, 980)


if __name__ == "__main__":
    main()
