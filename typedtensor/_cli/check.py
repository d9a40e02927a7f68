"""Run mypy with typedtensor's plugin, which checks dtypes and shapes. None of the code is run.

No settings are needed. A project's own, in any of mypy's config files, are kept, and so are its
other plugins. Unless they say otherwise, allow_redefinition and tensor-suspicious are on.

Options for mypy go after two dashes: typedtensor check src -- --strict --pretty
"""

import argparse
import gc
import sys
import time

from typedtensor._cli import Status, need


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command's arguments."""
    parser.add_argument(
        "paths",
        metavar="PATH",
        nargs="*",
        help="a file or a folder (default: the files that the settings name, or else this folder)",
    )


def run(arguments: argparse.Namespace) -> Status:
    """Run mypy, and print what it would."""
    need("mypy", "mypy")
    from mypy import main, util
    from mypy.fscache import FileSystemCache

    from typedtensor._cli.mypy_settings import configured

    start, files = time.time(), FileSystemCache()
    sources, options = configured(arguments.paths, files, cache="typedtensor")
    _, messages, is_blocked = main.run_build(sources, options, files, start, sys.stdout, sys.stderr)
    gc.freeze()  # or Python spends a second freeing mypy's objects as it exits
    errors, notes, faulty_files = util.count_stats(messages)
    is_clean = notes == len(messages)
    if options.error_summary and not options.output:
        words = util.FancyFormatter(sys.stdout, sys.stderr, options.hide_error_codes)
        count, color = len(sources), options.color_output
        if errors:
            print(
                words.format_error(
                    errors, faulty_files, count, blockers=is_blocked, use_color=color
                )
            )
        elif is_clean:
            print(words.format_success(count, color))
    return Status.COULD_NOT_RUN if is_blocked else Status.CLEAN if is_clean else Status.FOUND
