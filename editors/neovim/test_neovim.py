"""The manual's settings in a real Neovim. `make test-neovim` runs this."""

from scripts.manual.neovim import editor

MODEL = """\
from typedtensor import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(4, 7)

    def forward(self, x):
        return self.head(x)
"""
TRAIN = """\
import typedtensor as tt
from model import Net

mark = "\N{GRINNING FACE}é"; out = Net()(tt.zeros(2, 4))
"""
ERRORS = "return vim.tbl_map(function(e) return {e.code, e.lnum, e.col} end, vim.diagnostic.get())"


def test_hints_hover_and_errors_follow_unsaved_edits(tmp_path):
    (tmp_path / "model.py").write_text(MODEL, encoding="utf-8")
    (tmp_path / "train.py").write_text(TRAIN, encoding="utf-8")
    (tmp_path / ".git").mkdir()
    with editor(tmp_path, width=100, height=30) as screen:
        nvim = screen.nvim
        nvim.command("edit model.py")
        model = nvim.current.buffer
        nvim.command("split train.py")
        screen.wait_until(lambda text: "(2, 4)) Float32 (2, 7)" in text)
        screen.wait_until(lambda text: "self.head(x) Float32 (2, 7)" in text)

        model[5] = model[5].replace("7", "9")
        screen.wait_until(lambda text: "(2, 4)) Float32 (2, 9)" in text)

        nvim.input("4G0fzK")
        screen.wait_until(lambda text: "Float32 (2, 4)" in text.split("def forward")[0])

        model[5] = model[5].replace("4", "5")
        screen.wait_until(lambda _: nvim.exec_lua(ERRORS))
        column = TRAIN.splitlines()[3].encode().index(b"Net")
        assert nvim.exec_lua(ERRORS) == [["tensor-shape", 3, column]]

        model[5] = model[5].replace("5", "4")
        screen.wait_until(lambda _: not nvim.exec_lua(ERRORS))
    assert (tmp_path / "model.py").read_text(encoding="utf-8") == MODEL
