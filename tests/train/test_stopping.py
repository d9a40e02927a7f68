"""However a run is stopped, it goes on to the same bits, and harms no other run."""

import math
import os
import shutil
import signal
import time
from datetime import timedelta
from pathlib import Path

import pytest

import typedtensor as tt
from tests.train.runs import (
    At,
    KilledError,
    die,
    files_in,
    full_trainer,
    loaders,
    logged,
    noisy_model,
    points,
    smooth_model,
    step,
    trainer_of,
    weights,
)
from typedtensor import optim, train
from typedtensor.data import DataLoader, WeightedRandomSampler

SAMPLES = Path(__file__).parent / "samples"
TIMETABLE = {"epochs": 2, "log_every": 2}


class Shuffling:
    def __iter__(self):
        x, y = points(19).tensors
        return ((x[rows], y[rows]) for rows in tt.randperm(19).split(4))


KINDS = {
    "loader": lambda: loaders()[0],
    "sampler": lambda: DataLoader(points(19), 4, sampler=WeightedRandomSampler([1] * 19, 19)),
    "list": lambda: list(DataLoader(points(19), 4)),
    "stream": Shuffling,
}


def run(folder, *callbacks, kind="loader", save_every=None, **options):
    trainer = full_trainer(folder, *callbacks, **options)
    trainer.fit(KINDS[kind](), loaders()[1], **TIMETABLE, save_every=save_every)
    return trainer


@pytest.fixture(autouse=True)
def _quick_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture(autouse=True)
def _usual_interrupts():
    """A shell has a background job ignore Ctrl-C."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize(("kind", "save_every"), [("loader", None), *((each, 1) for each in KINDS)])
def test_killed_around_any_write_it_ends_with_the_same_files(
    kind, save_every, tmp_path, monkeypatch
):
    folder, replace, moments = tmp_path / "whole", os.replace, []

    def snapshot():
        moments.append(shutil.copytree(folder, tmp_path / str(len(moments))))

    def watched(draft, target):
        snapshot()  # with the draft, and all that was appended since the last write
        replace(draft, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", watched)
        run(folder, kind=kind, save_every=save_every)
    snapshot()
    assert len(moments) > 5
    for moment in moments:
        run(moment, kind=kind, save_every=save_every)
        assert files_in(moment) == files_in(folder), moment.name
        assert not list(moment.glob("*.tmp"))


def test_a_row_that_was_cut_short_is_mended(tmp_path):
    with pytest.raises(KilledError):
        run(tmp_path, At("on_step", 5, die))
    with (tmp_path / "log.csv").open("a") as log:
        log.write("5,2,0.0")
    history = run(tmp_path).state.history
    assert logged(tmp_path) == history
    assert [row["step"] for row in history] == [2, 3, 4, 6]


@pytest.mark.parametrize("call", range(1, 15))
def test_ctrl_c_in_any_batch_saves_first(call, tmp_path):
    calls = iter(range(call - 1, -1, -1))
    steps = []

    def pressing(model, batch):
        if model.training:
            steps.append(batch)
        if armed and next(calls, None) == 0:
            signal.raise_signal(signal.SIGINT)
        return step(model, batch)

    armed = False
    run(tmp_path / "whole", step=pressing)
    armed = True
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "cut", step=pressing)
    run(tmp_path / "cut", step=pressing)
    assert files_in(tmp_path / "cut") == files_in(tmp_path / "whole")
    assert len(steps) == 2 * 10  # none was taken twice


@pytest.mark.parametrize("has_folder", [False, True])
def test_the_same_trainer_goes_on_after_ctrl_c(has_folder, tmp_path):
    whole = trainer_of(noisy_model())
    whole.fit(*loaders(), epochs=2)
    press = At("on_step", 3, lambda _: signal.raise_signal(signal.SIGINT))
    trainer = trainer_of(noisy_model(), callbacks=[press], folder=tmp_path if has_folder else None)
    data = loaders()
    with pytest.raises(KeyboardInterrupt):
        trainer.fit(*data, epochs=2)
    assert trainer.fit(*data, epochs=2) == whole.state.history


def test_a_second_ctrl_c_does_not_wait_and_sigterm_is_passed_on(monkeypatch):
    clock, reached = [0.0], []
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])

    def press_at(*times):
        with train.DeferredInterrupts():
            for clock[0] in times:
                signal.raise_signal(signal.SIGINT)
                reached.append(clock[0])

    with pytest.raises(KeyboardInterrupt):
        press_at(0, 0.01, 2)
    assert reached == [0, 0.01]
    previous = signal.signal(signal.SIGTERM, lambda *_: reached.append("handled"))
    with train.DeferredInterrupts() as interrupts:
        signal.raise_signal(signal.SIGTERM)
        reached.append(interrupts.received)
    signal.signal(signal.SIGTERM, previous)
    assert reached[2:] == [signal.SIGTERM, "handled"]


@pytest.mark.parametrize(("every", "saved"), [(None, 5), (3, 6), (timedelta(0), 7)])
def test_it_saves_when_it_is_due(every, saved, tmp_path):
    trainer = trainer_of(checkpoint=tmp_path / "my [1] run", callbacks=[At("on_step", 8, die)])
    with pytest.raises(KilledError):
        trainer.fit(loaders()[0], epochs=2, save_every=every)
    assert tt.load(tmp_path / "my [1] run")["step"] == saved


def test_a_run_that_was_told_to_stop_stays_so_under_the_same_limits(tmp_path):
    stopping = [At("on_step", 3, train.Trainer.stop)]
    for callbacks, epochs, reached in ((stopping, 2, 3), ([], 2, 3), ([], 3, 15)):
        trainer = trainer_of(folder=tmp_path, callbacks=callbacks)
        assert trainer.fit(*loaders(), epochs=epochs)[-1]["step"] == reached


@pytest.mark.parametrize(
    ("spoil", "call", "options", "message"),
    [
        (lambda loss: loss * math.nan, 9, {}, "the loss is nan at step 7"),
        (lambda loss: loss + math.inf, 13, {}, "the validation loss is inf at step 10"),
        (lambda loss: (loss * 0).sqrt(), 8, {}, "the parameter 0.weight is not finite at step 6"),
        (lambda loss: (loss * 0).sqrt(), 9, {"clip_norm": 1}, "gradients is nan at step 7"),
    ],
)
def test_what_is_not_finite_stops_it_and_the_checkpoint_stays(
    spoil, call, options, message, tmp_path
):
    calls = iter(range(call - 1, -1, -1))

    def spoiling(model, batch):
        loss, _ = step(model, batch)
        return spoil(loss) if next(calls, None) == 0 else loss

    trainer = trainer_of(step=spoiling, folder=tmp_path, **options)
    with pytest.raises(train.DivergenceError, match=message) as caught:
        trainer.fit(*loaders(), epochs=2, save_every=3)
    assert caught.value.step == int(message.split()[-1])
    saved = tt.load(tmp_path / "checkpoint.safetensors")
    assert saved["step"] == (caught.value.step - 1) // 3 * 3
    assert all(each.isfinite().all() for each in saved["model"].values())


def moved():
    model = smooth_model()
    model[0].weight.data.add_(1)
    return model


@pytest.mark.parametrize(
    ("other", "samples", "message"),
    [
        (lambda: {"lr": 0.2}, 19, "lr was 0.1, and is 0.2"),
        (lambda: {"model": smooth_model(seed=1)}, 19, "the seed was 0, and is 1"),
        (lambda: {"model": noisy_model()}, 19, "the model was"),
        (lambda: {"model": moved()}, 19, "starting weights"),
        (lambda: {"schedule": optim.Constant(0.1)}, 19, "schedule was None"),
        (lambda: {"config": {"fold": 2}}, 19, r"config\['fold'\] was absent, and is 2"),
        (lambda: {"if_exists": "fail"}, 19, "exists"),
        (dict, 18, "the number of samples was 19, and is 18"),
    ],
)
def test_another_runs_folder_is_left_alone(other, samples, message, tmp_path):
    trainer_of(folder=tmp_path).fit(DataLoader(points(19), 4), epochs=1)
    before = files_in(tmp_path)
    with pytest.raises(FileExistsError, match=message):
        trainer_of(folder=tmp_path, **other()).fit(DataLoader(points(samples), 4), epochs=2)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("name", ["log.csv", "best.safetensors", "checkpoint.safetensors"])
def test_files_that_no_trainer_wrote_go_only_when_asked(name, tmp_path):
    for each in (name, "notes.txt"):
        tt.save({"mine": tt.ones(1)}, tmp_path / each)
    before = files_in(tmp_path)
    with pytest.raises(FileExistsError, match=name):
        trainer_of(folder=tmp_path).fit(*loaders(), epochs=1)
    assert files_in(tmp_path) == before
    trainer, data = trainer_of(folder=tmp_path, if_exists="overwrite"), loaders()
    trainer.fit(*data, epochs=1)
    trainer.fit(*data, epochs=2)
    assert set(files_in(tmp_path)) == {"notes.txt", "log.csv", "checkpoint.safetensors"}
    assert [row["epoch"] for row in logged(tmp_path)] == [1, 2]


def test_a_script_with_no_seed_resumes(tmp_path, monkeypatch):
    for seed, epochs in ((1, 1), (2, 2)):
        monkeypatch.setattr("typedtensor.train._identity.ARBITRARY_SEED", seed)
        stepping = At("on_step", 6, die)
        trainer = trainer_of(smooth_model(seed), folder=tmp_path, callbacks=[stepping])
        assert len(trainer.fit(*loaders(), epochs=epochs)) == epochs


def test_a_changed_option_holds_when_told_to_resume(tmp_path):
    for lr in (0.1, 0.2):
        model = smooth_model()
        ema = optim.Ema(model, lr)
        trainer = trainer_of(model, lr=lr, ema=ema, folder=tmp_path, if_exists="resume")
        history = trainer.fit(*loaders(), epochs=round(lr * 10))
    assert ([row["lr"] for row in history], ema.decay) == ([0.1, 0.2], 0.2)


def test_a_folder_serves_one_run_at_a_time(tmp_path):
    def intrude(_):
        with pytest.raises(FileExistsError, match="in use by a run that is still going"):
            trainer_of(folder=tmp_path, if_exists="overwrite").fit(*loaders(), epochs=1)

    trainer = trainer_of(folder=tmp_path, callbacks=[At("on_epoch_end", 1, intrude)])
    assert trainer.fit(*loaders(), epochs=2) == logged(tmp_path)


def test_it_takes_over_from_a_loop_by_hand(tmp_path):
    whole = trainer_of(noisy_model())
    whole.fit(loaders()[0], epochs=3)
    first, loader, path = trainer_of(noisy_model()), loaders()[0], tmp_path / "run.safetensors"
    first.fit(loader, steps=7)
    tt.save_training(path, first.model, first.optimizer, step=7, loader=loader)
    with pytest.raises(FileExistsError, match="no trainer saved it"):
        trainer_of(noisy_model(), checkpoint=path).fit(loaders()[0], epochs=3)
    second = trainer_of(noisy_model(1), checkpoint=path, if_exists="resume")
    assert [row["step"] for row in second.fit(loaders()[0], epochs=3)] == [10, 15]
    assert weights(second.model) == weights(whole.model)


def test_the_first_format_resumes_and_a_later_one_is_refused(tmp_path):
    path = shutil.copy(SAMPLES / "trainer-v1.safetensors", tmp_path / "checkpoint.safetensors")
    resumed = run(tmp_path, At("on_step", 2, die))  # it has one step to go
    expected = run(tmp_path / "whole").state.history
    assert resumed.state.history == [pytest.approx(row, rel=1e-3) for row in expected]
    saved = tt.load(path)
    saved["trainer"]["version"] += 1
    tt.save(saved, path)
    with pytest.raises(ValueError, match=r"format version 2.*upgrade typedtensor"):
        run(tmp_path)
