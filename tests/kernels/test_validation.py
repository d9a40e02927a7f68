"""The compiled functions check their own arguments, whatever Python has checked before."""

import contextlib

import numpy as np
import pytest

from typedtensor._backend.windows import Windows

SIZES = {"n": 3, "c": 4, "f": 5, "d": 6, "h": 7, "w": 9, "k": 3, "y": 5, "x": 7, "2": 2}
SIZES |= {"3": 3 * SIZES["c"], "4": 4 * SIZES["c"]}
# Sizes that the windows or the kernel itself fix, even if only one array has them.
FIXED = set("hwkyx234")
WINDOWS = Windows((7, 9), (5, 7), (3, 3), (1, 1), (0, 0), (1, 1))
ATTENTION = ("ncfd", "nchd", "nchw", "ncfh", None, False, 1.0, False)
SWEEP = ("#d", False, False)  # steps of one row each

# A string stands for an array, with a letter for each dim. Integers follow "#".
CALLS = {
    "matmul": ("nfc", "ncd", False),
    "wide_matmul": ("nfc", "ncd", False),
    "affine": ("nc", "fc", "f", False),
    "affine_gradients": ("nf", "nc", "fc", False, True, True, True),
    "convolve": ("nchw", "fckk", "f", WINDOWS, 1, False),
    "convolve_to_input": ("nfyx", "fckk", WINDOWS, 1, False),
    "convolve_to_weight": ("nfyx", "nchw", WINDOWS, 1, False),
    "window_maxima": ("nchw", WINDOWS),
    "window_means": ("nchw", WINDOWS, True, 0),
    "window_means_gradient": ("ncyx", WINDOWS, True, 0),
    "resample": ("ncd", 2, "#fh", "fh"),
    "normalize_rows": ("nc", "c", "c", 0.1, True),
    "normalize_rows_gradients": ("nc", "nc", "c", 0.1, True),
    "channel_moments": ("ncd",),
    "normalize_channels": ("ncd", "c", "c", "c", "c", 0.1),
    "normalize_channels_gradients": ("ncd", "ncd", "c", "c", "c", 0.1, True),
    "softmax": ("nc", 1, False),
    "softmax_gradient": ("nc", "nc", 1, False),
    "label_losses": ("nc", "#n", -100),
    "label_losses_gradient": ("n", "nc", "#n", "n2", -100),
    "attend": (*ATTENTION, 1, 2, 1.0),
    "attend_gradients": ("ncfw", *ATTENTION, True, 1, 2, 1.0),
    "lstm_sweep": ("d4", "nc", "nc", "4c", "4", *SWEEP),
    "lstm_sweep_gradients": ("dc", "nc", "nc", "d4", "dc", "4c", *SWEEP),
    "gru_sweep": ("d3", "nc", "3c", "3", *SWEEP),
    "gru_sweep_gradients": ("dc", "nc", "d4", "dc", "3c", *SWEEP),
    "lstm_gates": ("n4", "n4", "nc"),
    "lstm_gates_gradients": ("nc", "nc", "n4", "nc"),
    "gru_gates": ("n3", "n3", "nc"),
    "gru_gates_gradients": ("nc", "n4", "nc"),
    "adam_update": ("nc", "nc", "nc", "nc", *[0.5] * 7),
    "sgd_update": ("nc", "nc", "nc", False, *[0.5] * 4, False),
}
FREE_WIDTH_OF_VALUES = {("attend", "w")}
# These take any dtype, and are held to their checks beside their other tests.
GENERAL = {
    *("copy_over", "find_loop", "compute", "compute_into", "reduce", "scan", "recur"),
    *("gather", "scatter", "leading_indices"),
}
SETTINGS = {
    *("wider_builds", "has_bfloat16_instructions", "thread_count", "set_thread_count"),
    *("allocate_from_cache", "set_cache_limit", "cached_bytes"),
}


def ones(*shape):
    return np.ones(shape, np.float32)


def arguments_of(name):
    def made(letters):
        shape = [SIZES[letter] for letter in letters.lstrip("#")]
        return np.ones(shape, np.int64 if letters[0] == "#" else np.float32)

    return [made(each) if isinstance(each, str) else each for each in CALLS[name]]


def is_refused(function, arguments):
    try:
        result = function(*arguments)
    except ValueError:
        return True
    return result is None or result is False


def replaced(arguments, place, value):
    return [*arguments[:place], value, *arguments[place + 1 :]]


def arrays_among(arguments):
    return [(place, each) for place, each in enumerate(arguments) if isinstance(each, np.ndarray)]


def test_every_compiled_function_is_listed(compiled):
    functions = {name for name, value in vars(compiled).items() if callable(value)}
    assert functions - {"__loader__"} == {*CALLS, *GENERAL, *SETTINGS, "window_maxima_gradient"}


@pytest.mark.parametrize("name", CALLS)
def test_a_size_that_does_not_fit_is_refused(build, name):
    function, arguments = getattr(build, name), arguments_of(name)
    assert not is_refused(function, arguments)
    letters = "".join(each for each in CALLS[name] if isinstance(each, str))
    for place, array in arrays_among(arguments):
        for dim, letter in enumerate(CALLS[name][place].lstrip("#")):
            is_tied = letters.count(letter) > 1 or letter in FIXED
            for size in (0, array.shape[dim] - 1, array.shape[dim] + 1):
                other = np.ones(replaced(array.shape, dim, size), array.dtype)
                refused = is_refused(function, replaced(arguments, place, other))
                if is_tied and (name, letter) not in FREE_WIDTH_OF_VALUES:
                    assert refused, (place, other.shape)


@pytest.mark.parametrize("name", CALLS)
def test_other_dtypes_are_declined_and_other_ranks_are_safe(build, name):
    function, arguments = getattr(build, name), arguments_of(name)
    for place, array in arrays_among(arguments):
        for other in (array.astype(np.float64), array.astype(array.dtype.newbyteorder()), "text"):
            assert function(*replaced(arguments, place, other)) is None
        # Some of these are valid. The sanitizers watch that none reads out of bounds.
        for shape in [(), (2,), array.shape[1:], (2, *array.shape), (2,) * 8, (1,) * 9]:
            with contextlib.suppress(ValueError):
                function(*replaced(arguments, place, np.ones(shape, array.dtype)))
    with pytest.raises(TypeError, match="arguments"):
        function(*arguments[1:])


@pytest.mark.parametrize("name", [name for name in CALLS if WINDOWS in CALLS[name]])
def test_impossible_windows_and_groups_are_refused(build, name):
    function, arguments = getattr(build, name), arguments_of(name)
    place = CALLS[name].index(WINDOWS)
    for field in Windows._fields:
        for value in [(-1, 1), (1, 2**62), (1, 2**70), (1,), (1, 1, 1, 1)]:
            windows = WINDOWS._replace(**{field: value})
            assert is_refused(function, replaced(arguments, place, windows))
    if name.startswith("convolve"):
        for groups in (-1, 0, 3):
            assert is_refused(function, replaced(arguments, place + 1, groups))


def test_winners_must_be_those_of_the_gradient(build):
    maxima, winners = build.window_maxima(ones(3, 4, 7, 9), WINDOWS)
    assert build.window_maxima_gradient(maxima, winners, WINDOWS).sum() == maxima.size
    for wrong in (winners[1:], winners[:, 1:], winners[::-1], winners.ravel()):
        assert is_refused(build.window_maxima_gradient, (maxima, wrong, WINDOWS))


@pytest.mark.parametrize("wrong", [-3, 2, 2**40])
def test_dims_and_labels_out_of_range_are_refused(build, wrong):
    rows, labels = ones(20, 2), np.full(20, wrong)
    assert is_refused(build.softmax, (rows, wrong, False))
    assert is_refused(build.resample, (rows, wrong, labels[None] * 0, ones(1, 20)))
    assert is_refused(build.resample, (rows[:1], 0, labels[None], ones(1, 20)))
    assert is_refused(build.label_losses, (rows, labels, -100))
    assert is_refused(build.label_losses_gradient, (ones(20), rows, labels, rows, -100))


@pytest.mark.parametrize("sizes", [[4, 2], [3, 3, 1, -1], [3, 2], [2**62] * 4])
def test_steps_that_do_not_fit_the_rows_are_refused(build, sizes):
    for name in (name for name in CALLS if "sweep" in name):
        arguments = replaced(arguments_of(name), CALLS[name].index("#d"), np.array(sizes))
        assert is_refused(getattr(build, name), arguments)


def test_a_read_only_array_is_never_written(build):
    target = -ones(8, 8)
    target.flags.writeable = False
    assert is_refused(build.copy_over, (target, ones(8, 8)))
    assert is_refused(build.sgd_update, (target, ones(8, 8), None, *CALLS["sgd_update"][3:]))
    assert (target == -1).all()
