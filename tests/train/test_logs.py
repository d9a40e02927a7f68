import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import typedtensor as tt
from tests.train.runs import (
    At,
    KilledError,
    die,
    files_in,
    full_trainer,
    loaders,
    logged,
    trainer_of,
)
from typedtensor import train
from typedtensor._dry_run.script import run_script
from typedtensor.vision import read_image


def test_tensorboard_has_each_row_once_after_a_restart(tmp_path):
    def fit(*callbacks):
        trainer = trainer_of(folder=tmp_path, tensorboard=True, callbacks=callbacks)
        return trainer.fit(*loaders(), epochs=2, log_every=2)

    def scalars(tag):
        events = EventAccumulator(str(tmp_path / "tensorboard"), purge_orphaned_data=False)
        return events.Reload().Scalars(tag)

    with pytest.raises(KilledError):
        fit(At("on_step", 9, die))
    before = scalars("train/loss")
    assert [each.step for each in before] == [2, 4, 5, 6, 8]
    history = fit()
    assert logged(tmp_path) == history
    for name, tag in (("loss", "train/loss"), ("val_accuracy", "validation/accuracy")):
        expected = [(row["step"], pytest.approx(row[name])) for row in history if name in row]
        assert [(each.step, each.value) for each in scalars(tag)] == expected
    assert scalars("train/loss")[:3] == before[:3]  # with their times


def test_a_csv_log_follows_its_rows_and_keeps_names_as_text(tmp_path):
    log, rows = train.CsvLog(tmp_path / "log.csv"), [{"step": 1, "a": 0.1}]
    log.write(rows)
    rows += [{"step": 2, 'é,"b"': 2.0, "=1+1": 3.0}]
    log.write(rows)
    assert logged(tmp_path) == [rows[0], {"step": 2, 'é,"b"': 2.0, "'=1+1": 3.0}]
    rows[1:] = [{"step": 2, "a": 0.2}]
    log.write(rows)
    assert logged(tmp_path) == rows


def test_the_plot_has_a_panel_for_each_metric(tmp_path):
    history = trainer_of(folder=tmp_path, plot=True).fit(*loaders(), steps=1)
    assert read_image(tmp_path / "curves.png").shape == (3, 400, 1000)
    train.plot_curves([{"step": 1, r"$\bad$": history[0]["loss"]}], tmp_path / "curves.svg")
    assert r"$\bad$" in (tmp_path / "curves.svg").read_text(encoding="utf-8")
    with pytest.raises(ValueError, match="no metric to plot"):
        train.plot_curves([], tmp_path / "none.png")


def test_a_dry_run_leaves_the_folder_alone(tmp_path):
    full_trainer(tmp_path / "real").fit(*loaders(), steps=1)
    before = files_in(tmp_path / "real")
    for name in ("real", "new"):
        with tt.dry_run():
            trainer = full_trainer(
                tmp_path / name, if_exists="overwrite", plot=True, tensorboard=True, device="cuda"
            )
            assert trainer.fit(*loaders(), epochs=1)[-1]["val_accuracy"] == 1
            trainer.load_best()
    assert files_in(tmp_path / "real") == before
    assert sorted(path.name for path in tmp_path.glob("**/*/")) == ["real"]


def test_a_dry_run_of_a_script_gets_past_a_long_fit_with_no_finding(tmp_path):
    script = f"""
from tests.train.runs import loaders, trainer_of, noisy_model
trainer = trainer_of(noisy_model(), accumulate=2, folder={str(tmp_path / "run")!r}, progress=True)
assert "val_loss" in trainer.fit(*loaders(), epochs=1000, validate_every=5000)[-1]
"""
    outcome = run_script("script.py", script.encode(), [], steps=4)
    assert (outcome.ending, outcome.findings, outcome.budget.steps) == (None, [], 4)
    assert not list(tmp_path.iterdir())
