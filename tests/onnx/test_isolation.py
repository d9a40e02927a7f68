"""Nothing of an export reaches other code or other threads."""

import builtins
import cProfile
import pstats
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import typedtensor as tt
from tests.onnx.files import File
from typedtensor import nn
from typedtensor.onnx import ExportError

AXES = {"x": {0: "B"}}


def rows_of(x):
    return len(x)


class Mean(nn.Module):
    def __init__(self, during=lambda: None):
        super().__init__()
        self.during = during

    def forward(self, x):
        self.during()
        return x.view(len(x), -1).sum(0) / rows_of(x)


def elsewhere(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def test_no_namespace_is_changed_while_the_model_runs(export):
    def namespaces():
        return [dict(each) for each in (vars(builtins), globals(), vars(tt.Tensor), vars(Mean))]

    def look():
        seen.append((namespaces(), len, type(rows_of(tt.ones(3)))))

    seen = []
    look()
    file = export(Mean(lambda: elsewhere(look)), tt.randn(2, 3), dynamic_axes=AXES)
    look()
    assert len(seen) > 2
    assert all(each == seen[0] for each in seen)
    file.assert_matches(Mean(), tt.randn(7, 3))


def test_len_follows_in_code_that_the_interpreter_has_specialised(export):
    model = Mean()
    for _ in range(100):
        model(tt.ones(2, 3))
    export(model, tt.randn(2, 3), dynamic_axes=AXES).assert_matches(model, tt.randn(7, 3))


def test_a_generator_that_outlives_the_export_has_the_real_len(export):
    def lengths():
        while True:
            yield len

    made = lengths()
    export(Mean(lambda: next(made)), tt.randn(2, 3), dynamic_axes=AXES)
    assert next(made) is len


def test_the_real_len_under_another_name_is_refused(export):
    class Aliased(nn.Module):
        def forward(self, x, count=len):
            return x / count(x)

    with pytest.raises(ExportError, match="cannot make B dynamic"):
        export(Aliased(), tt.randn(2, 3), dynamic_axes=AXES)


def export_each_in_a_thread(models, folder):
    def run(number):
        path = folder / f"{number}.onnx"
        tt.onnx.export(models[number], (tt.ones(2, 3),), path, dynamic_axes=AXES)
        return File(path)

    with ThreadPoolExecutor(len(models)) as pool:
        return list(pool.map(run, range(len(models))))


def test_two_threads_export_at_once(tmp_path):
    both_are_tracing = threading.Barrier(2, timeout=60)
    models = [Mean(both_are_tracing.wait) for _ in range(2)]
    for file in export_each_in_a_thread(models, tmp_path):
        file.assert_matches(Mean(), tt.randn(7, 3))


def test_two_threads_export_one_model(tmp_path):
    class Recurrent(nn.Module):
        def __init__(self):
            super().__init__()
            self.gru, self.dropout = nn.GRU(3, 4), nn.Dropout()

        def forward(self, x):
            return self.dropout(self.gru(x)[0])

    model = Recurrent()
    files = export_each_in_a_thread([model, model], tmp_path)
    assert all(each.training for each in model.modules())
    assert "forward" not in vars(model.gru)
    for file in files:
        file.assert_matches(model.eval(), tt.randn(7, 3))


def test_another_thread_may_run_a_layer_that_is_being_exported(export):
    layer, x, results = nn.LSTM(3, 4), tt.randn(5, 3), []
    model = Mean(lambda: results.append(elsewhere(lambda: layer(x)[0].tolist())))
    model.layer = layer
    export(model, tt.randn(2, 3), dynamic_axes=AXES)
    np.testing.assert_allclose(results, [layer(x)[0].tolist()] * len(results), atol=1e-6)


def test_another_threads_draws_are_neither_blamed_nor_taken_back(export):
    def draw():
        drawn.append((random.random(), np.random.rand(), tt.rand(()).item()))

    drawn = []
    with ThreadPoolExecutor(1) as pool:
        pool.submit(draw).result()
        export(Mean(lambda: pool.submit(draw).result()), tt.randn(2, 3), dynamic_axes=AXES)
        draw()
        assert all(len(set(stream)) == len(drawn) for stream in zip(*drawn, strict=True))
        with pytest.raises(ExportError, match="a draw from `random`"):
            export(Mean(lambda: np.random.rand()), tt.randn(2, 3))


def test_a_debugger_and_a_profiler_go_on_working(export):
    def note(frame, event, argument):
        if frame.f_code is rows_of.__code__:
            events.append(event)
            return note
        return None

    events, before = [], (sys.gettrace(), sys.getprofile())
    sys.settrace(note)
    sys.setprofile(note)
    try:
        file = export(Mean(), tt.randn(2, 3), dynamic_axes=AXES)
        after = sys.gettrace(), sys.getprofile()
    finally:
        sys.settrace(before[0])
        sys.setprofile(before[1])
    assert after == (note, note)
    assert events[:5] == ["call", "call", "line", "return", "return"]
    file.assert_matches(Mean(), tt.randn(7, 3))


def test_cprofile_goes_on_working(export):
    def afterwards(): ...

    with cProfile.Profile() as profile:
        export(Mean(), tt.randn(2, 3), dynamic_axes=AXES)
        afterwards()
    assert "afterwards" in pstats.Stats(profile).get_stats_profile().func_profiles
