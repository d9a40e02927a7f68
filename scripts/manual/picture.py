"""Make the manual's picture of the hints: each cell that Neovim draws, in its colours."""

import shutil
import tempfile
from pathlib import Path
from typing import Final

import matplotlib
from PIL import Image, ImageDraw, ImageFont

from scripts.manual.neovim import Editor, editor

ROOT: Final = Path(__file__).parents[2]
PICTURE: Final = ROOT / "docs/images/neovim.png"
FONT: Final = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSansMono.ttf")
FONT_SIZE: Final = 25
CELL_WIDTH: Final = 15
CELL_HEIGHT: Final = 32

LOOKS: Final = """
vim.cmd.colorscheme("habamax")
vim.api.nvim_set_hl(0, "LspInlayHint", { fg = "#87d7ff" })
vim.diagnostic.config({ virtual_lines = true })
vim.o.number, vim.o.wrap, vim.o.termguicolors, vim.o.cmdheight = true, false, true, 0
"""
# It is typed over the last line, and never saved.
MISTAKE: Final = "    loss = nn.functional.cross_entropy(logits.T, predicted)"


def painted(screen: Editor) -> Image.Image:
    font = ImageFont.truetype(FONT, FONT_SIZE)
    image = Image.new("RGB", (CELL_WIDTH * len(screen.rows[0]), CELL_HEIGHT * len(screen.rows)))
    pen = ImageDraw.Draw(image)
    for row, cells in enumerate(screen.rows):
        for column, cell in enumerate(cells):
            style = screen.styles[0] | screen.styles[cell.style]
            colours = [f"#{style[each]:06x}" for each in ("foreground", "background")]
            ink, paper = reversed(colours) if style.get("reverse") else colours
            x, y = column * CELL_WIDTH, row * CELL_HEIGHT
            pen.rectangle((x, y, x + CELL_WIDTH, y + CELL_HEIGHT), paper)
            pen.text((x, y), cell.text, ink, font)
            if style.get("underline") or style.get("undercurl"):
                under = f"#{style['special']:06x}" if "special" in style else ink
                pen.line((x, y + CELL_HEIGHT - 3, x + CELL_WIDTH, y + CELL_HEIGHT - 3), under, 2)
    return image


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(ROOT / "examples/shapes.py", Path(folder, "model.py"))
        with editor(Path(folder), width=124, height=27) as screen:
            screen.nvim.exec_lua(LOOKS)
            screen.nvim.command("edit model.py")
            screen.nvim.current.buffer[-1] = MISTAKE
            screen.nvim.command("normal! 7Gzt")
            screen.wait_until(lambda text: "Int64" in text and "tensor-shape" in text)
            painted(screen).quantize(128).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
