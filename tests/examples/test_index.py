import re

import pytest

from tests.support.checker import ROOT


def test_the_readme_has_a_section_for_each_example():
    page = (ROOT / "examples/README.md").read_text(encoding="utf-8")
    listed = re.findall(r"^## `(.*)`$", page, re.MULTILINE)
    assert sorted(listed) == sorted(path.name for path in ROOT.glob("examples/*.py"))


@pytest.mark.parametrize(
    "command",
    [
        "dcgan.py",
        "gpt.py train",
        "gpt.py generate",
        "image_classifier.py train",
        "image_classifier.py predict",
        "llama.py generate",
        "llama.py train",
    ],
)
def test_help_names_the_common_options(example, capsys, command):
    with pytest.raises(SystemExit, match="0"):
        example(f"{command} --help")
    assert {"--seed", "--device"} <= set(capsys.readouterr().out.split())
