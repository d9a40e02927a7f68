"""A project's settings for mypy, with ours added where it has said nothing."""

import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from mypy.config_parser import parse_config_file
from mypy.defaults import RECURSION_LIMIT
from mypy.find_sources import InvalidSourceList, create_source_list
from mypy.fscache import FileSystemCache
from mypy.main import process_options
from mypy.modulefinder import BuildSource, get_search_dirs
from mypy.options import Options

from typedtensor._cli import CommandError

_PLUGIN: Final = "typedtensor.mypy_plugin"
_SUSPICIOUS: Final = "tensor-suspicious"
_ABOVE_LIBRARY: Final = Path(__file__).parents[2]


def configured(
    arguments: Sequence[str], files: FileSystemCache, cache: str
) -> tuple[list[BuildSource], Options]:
    """What to check and how, from mypy's own arguments. `cache` names a folder in mypy's cache."""
    sys.setrecursionlimit(RECURSION_LIMIT)
    sources, options = process_options(list(arguments), require_targets=False, fscache=files)
    try:
        sources = sources or create_source_list(["."], options, files)
    except InvalidSourceList as error:
        raise CommandError(error) from None
    if "--disallow-redefinition" not in arguments:
        _allow_redefinition(options)
    _add_plugin(options)
    _follow_library(options)
    options._per_module_cache = None  # finding a package by its name has filled it
    if options.num_workers:
        options.native_parser = True  # as mypy's own command does
    if options.cache_dir != os.devnull:  # runs with other settings would empty a shared cache
        options.cache_dir = os.path.join(options.cache_dir, cache)
    return sources, options


def _add_plugin(options: Options) -> None:
    options.config_file = options.config_file or os.devnull  # with none, mypy loads no plugin
    if not any(each.partition(":")[0] == _PLUGIN for each in options.plugins):
        options.plugins = [*options.plugins, _PLUGIN]
    if _SUSPICIOUS not in options.disable_error_code:
        options.enable_error_code = [*options.enable_error_code, _SUSPICIOUS]


def _allow_redefinition(options: Options) -> None:
    """Turn it on, but not where the project turns it off or has a setting that rules it out."""
    written, repeated_warnings = Options(), io.StringIO()
    written.allow_redefinition = True
    if options.config_file:
        parse_config_file(written, lambda: None, options.config_file, *[repeated_warnings] * 2)
    if written.allow_redefinition and _may_redefine(options):
        options.allow_redefinition = True
        for section in options.per_module_options.values():
            if section.get("allow_redefinition_old") or section.get("local_partial_types") is False:
                section.setdefault("allow_redefinition", False)


def _may_redefine(options: Options) -> bool:
    return options.local_partial_types and not options.allow_redefinition_old


def _follow_library(options: Options) -> None:
    """Have mypy read typedtensor. Otherwise every tensor would be `Any`, and all would pass."""
    searched, _ = get_search_dirs(options.python_executable)
    is_found = any(Path(each, "typedtensor").is_dir() for each in searched)
    if not is_found:  # as after `pip install -e`, whose import hook mypy cannot see
        options.mypy_path = [*options.mypy_path, str(_ABOVE_LIBRARY)]
    if not is_found or options.follow_imports in ("skip", "error"):
        section = {"follow_imports": "silent", "enable_error_code": [], "disable_error_code": []}
        options.per_module_options.setdefault("typedtensor.*", dict(section))
