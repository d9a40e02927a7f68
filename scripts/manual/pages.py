"""MkDocs hooks that gather the site's pages, and check that the reference is complete.

Each file has the same path in the site as in the repository, so one relative link serves both.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Final

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

from scripts.manual import public_api
from scripts.manual.public_api import ROOT

README: Final = ROOT / "README.md"
REFERENCE: Final = "docs/reference.md"
# It has hundreds of methods, and so a page of its own.
TENSOR: Final = "typedtensor.Tensor"


def _reference_pages() -> dict[str, str]:
    """The file of each page of the reference, by the path of what it describes."""
    first, *others = public_api.modules()
    return {path: f"docs/reference/{path}.md" for path in (first, TENSOR, *others)}


def on_config(config: MkDocsConfig) -> None:
    """The README's table of pages is the site's navigation."""
    rows = re.findall(r"^\| \[(.+?)\]\((.+?\.md)\) \|", README.read_text("utf-8"), re.MULTILINE)
    reference = [{"Overview": REFERENCE}, *({k: v} for k, v in _reference_pages().items())]
    sections = [{title: reference if file == REFERENCE else file} for title, file in rows]
    config.nav = [{"Home": README.name}, *sections]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    manual = [README, *sorted(ROOT.glob("docs/**/*.md"))]
    for file in [each for each in files if each.src_dir == config.docs_dir]:
        files.remove(file)
    for path in _with_linked_files(manual):
        # Only the manual's own pages must be in the navigation.
        level = InclusionLevel.INCLUDED if path in manual else InclusionLevel.NOT_IN_NAV
        place = (str(ROOT), config.site_dir, config.use_directory_urls)
        files.append(File(path.relative_to(ROOT).as_posix(), *place, inclusion=level))
    for path, page in _reference_pages().items():
        files.append(File.generated(config, page, content=_instruction(path)))
    return files


def _with_linked_files(pages: list[Path]) -> Iterator[Path]:
    found = list(pages)
    for path in found:  # which grows
        yield path
        text = path.read_text("utf-8") if path.suffix == ".md" else ""
        for link in re.findall(r"\]\(([^)#]+)", text):
            if (target := (path.parent / link).resolve()).is_file() and target not in found:
                found.append(target)


def _instruction(path: str) -> str:
    """What asks mkdocstrings for a module's public names, or for a class."""
    if path == TENSOR:
        return f"::: {path}\n"
    names = [name for name in public_api.exports(path) if f"{path}.{name}" != TENSOR]
    return f"::: {path}\n    options:\n      members: {names}\n"


def on_page_content(html: str, page: Page, **_: Any) -> None:
    """Fail if a page of the reference lacks one of its public names."""
    if page.file.src_uri not in _reference_pages().values():
        return
    subject = Path(page.file.src_uri).stem
    module = TENSOR.rpartition(".")[0] if subject == TENSOR else subject
    wanted = {
        path
        for path, _ in public_api.everything(module)
        if f"{path}.".startswith(f"{TENSOR}.") == (subject == TENSOR)
    }
    if missing := wanted - set(re.findall(r'<h\d id="(.+?)"', html)):
        raise PluginError(f"the reference lacks {', '.join(sorted(missing))}")
