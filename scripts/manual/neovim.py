"""A real Neovim with the settings that the manual gives, and the screen that it draws."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any, Final, NamedTuple

import pynvim

SETTINGS: Final = Path(__file__).parents[2] / "editors/neovim/typedtensor.lua"
_PATIENCE: Final = 600  # seconds: the first check fills mypy's cache


class Cell(NamedTuple):
    text: str
    style: int


class Editor:
    """Neovim, to which this is attached as its user interface."""

    def __init__(self, nvim: Any, width: int, height: int) -> None:
        self.nvim = nvim
        self.rows = [[Cell(" ", 0)] * width for _ in range(height)]
        self.styles: dict[int, dict[str, Any]] = {}  # number 0 has the default colours
        nvim.ui_attach(width, height, rgb=True, ext_linegrid=True)

    @property
    def text(self) -> str:
        return "\n".join("".join(cell.text for cell in row).rstrip() for row in self.rows)

    def wait_until(self, holds: Callable[[str], bool]) -> None:
        """Take in what Neovim draws, until the text on its screen passes a test."""
        end = time.monotonic() + _PATIENCE
        while not holds(self.text):
            if time.monotonic() > end:
                raise TimeoutError(f"the screen still shows:\n{self.text}")
            time.sleep(0.02)
            self.nvim.command(f"redraw | call rpcnotify({self.nvim.channel_id}, 'drawn')")
            while (message := self.nvim.next_message()).name != "drawn":
                for name, *calls in message.args:
                    for arguments in calls:
                        self._draw(name, arguments)

    def _draw(self, event: str, arguments: list[Any]) -> None:
        match event, arguments:
            case "default_colors_set", [foreground, background, *_]:
                self.styles[0] = {"foreground": foreground, "background": background}
            case "hl_attr_define", [number, style, *_]:
                self.styles[number] = style
            case "grid_clear", _:
                self.rows = [[Cell(" ", 0)] * len(row) for row in self.rows]
            case "grid_scroll", [_, top, bottom, left, right, by, *_]:
                before = [list(row) for row in self.rows]
                for row in range(max(top, top - by), min(bottom, bottom - by)):
                    self.rows[row][left:right] = before[row + by][left:right]
            case "grid_line", [_, row, column, runs, *_]:
                style, cells = 0, []
                for text, *rest in runs:
                    style = rest[0] if rest else style
                    cells += [Cell(text, style)] * (rest[1] if rest[1:] else 1)
                self.rows[row][column : column + len(cells)] = cells


@contextmanager
def editor(folder: Path, width: int, height: int) -> Iterator[Editor]:
    """Start Neovim in a folder. The `nvim` and `typedtensor` on the PATH are used."""
    command = ["nvim", "--embed", "--headless", "-n", "--clean", "-u", os.fspath(SETTINGS)]
    with chdir(folder):
        nvim = pynvim.attach("child", argv=command)
    try:
        yield Editor(nvim, width, height)
    finally:
        with suppress(EOFError):  # it ends without an answer
            nvim.quit()
        nvim.close()
