"""A fit does what a loop by hand would."""

import math

import pytest

import typedtensor as tt
import typedtensor.nn.functional as F
from tests.train.runs import (
    At,
    loaders,
    noisy_model,
    points,
    smooth_model,
    step,
    trainer_of,
    weights,
)
from typedtensor import nn, optim, train
from typedtensor.data import DataLoader
from typedtensor.testing import assert_close


@pytest.mark.parametrize("mixed", [False, True])
def test_it_has_the_bits_of_a_loop_by_hand(mixed, device):
    schedule = optim.OneCycle(0.1, total=10)
    model, (loader, validation) = noisy_model().to(device), loaders()
    optimizer, ema = optim.SGD(model.parameters(), momentum=0.9), optim.Ema(model, 0.5)
    losses = []
    for epoch in range(2):
        for number, batch in enumerate(loader):
            with tt.mixed_precision(mixed):
                loss, _ = step(model.train(), tt.to_device(batch, device))
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.lr = schedule(5 * epoch + number)
            optimizer.step()
            ema.update()
        with ema.averaged(), tt.mixed_precision(mixed):
            loss, _ = step(model.eval(), tt.to_device(validation.dataset.tensors, device))
            losses.append(loss.item())

    twin = noisy_model()
    options = {"clip_norm": 0.5, "schedule": schedule, "ema": optim.Ema(twin, 0.5)}
    trainer = trainer_of(twin, device=device, mixed_precision=mixed, **options)
    history = trainer.fit(*loaders(), epochs=2)
    assert weights(twin) == weights(model)
    assert [row["val_loss"] for row in history] == pytest.approx(losses, rel=1e-6)
    assert [(row["epoch"], row["step"], row["lr"]) for row in history] == [
        (1, 5, pytest.approx(schedule(4))),
        (2, 10, pytest.approx(schedule(9))),
    ]


@pytest.mark.parametrize("samples", [12, 14, 17, 23])
def test_accumulated_batches_are_one_large_batch(samples):
    large, small = trainer_of(), trainer_of(accumulate=3)
    expected = large.fit(DataLoader(points(samples), 12), epochs=2)
    history = small.fit(DataLoader(points(samples), 4), epochs=2)
    assert_close(small.model.state_dict(), large.model.state_dict())
    assert history == [pytest.approx(row) for row in expected]


def test_a_count_of_tokens_weights_the_gradient_and_the_metrics():
    x, y = points(10).tensors
    y = y.masked_fill(tt.arange(10) < 3, -100)
    whole, model = smooth_model(), smooth_model()
    loss = F.cross_entropy(whole(x), y)
    loss.backward()
    batches = list(zip(x.split(4), y.split(4), strict=True))
    for part in (train.accumulate_gradients, train.evaluate):
        metrics = part(model, step, batches, count=lambda batch: (batch[1] >= 0).sum())
        assert metrics["loss"] == pytest.approx(loss.item())
    assert_close(*([each.grad for each in net.parameters()] for net in (model, whole)))


def test_a_batch_with_nothing_to_count_is_passed_over():
    x, y = points(4).tensors
    nothing, something = (x, y, tt.zeros(4)), (x, y, tt.ones(4))

    def masked(model, batch):
        losses = F.cross_entropy(model(batch[0]), batch[1], reduction="none")
        return (losses * batch[2]).sum() / batch[2].sum()

    results = []
    for batches in ([something], [nothing, something, nothing]):
        trainer = trainer_of(step=masked, accumulate=2, count=lambda batch: batch[2].sum())
        [row] = trainer.fit(batches, batches, epochs=1)
        results.append((row["loss"], row["val_loss"], weights(trainer.model)))
    assert results[0] == results[1]


def test_evaluation_is_in_its_mode_and_leaves_each_module_in_its_own():
    model, seen = noisy_model(), []
    model[1].eval()

    def watching(model, batch):
        seen.append((model[1].training, model[2].training, tt.is_grad_enabled()))
        return step(model, batch)

    careless = At("on_step", 1, lambda trainer: trainer.model.eval())
    trainer_of(model, watching, callbacks=[careless]).fit(*loaders(), epochs=2)
    assert seen == 2 * (5 * [(False, True, True)] + 2 * [(False, False, False)])
    assert (model.training, model[1].training) == (True, False)


def test_a_model_in_evaluation_mode_is_trained_in_training_mode():
    model = noisy_model().eval()
    trainer_of(model).fit(loaders()[0], steps=2)
    assert model[1].num_batches_tracked.item() == 2


class Stream:
    def __iter__(self):
        return iter(DataLoader(points(19), 4))


@pytest.mark.parametrize("make", [lambda each: each, list, lambda _: Stream()])
@pytest.mark.parametrize(
    ("timetable", "steps", "validated"),
    [
        ({"epochs": 2}, [5, 10], [5, 10]),
        ({"steps": 7}, [5, 7], [5, 7]),
        ({"steps": 10, "epochs": 1}, [5], [5]),
        ({"epochs": 2, "validate_every": 4}, [4, 8, 10], [4, 8, 10]),
        ({"epochs": 2, "log_every": 2}, [2, 4, 5, 6, 8, 10], [5, 10]),
    ],
)
def test_rows_come_when_they_are_due(make, timetable, steps, validated):
    history = trainer_of().fit(make(DataLoader(points(19), 4)), loaders()[1], **timetable)
    assert [row["step"] for row in history] == steps
    assert [row["step"] for row in history if "val_loss" in row] == validated
    assert all(row["epoch"] == math.ceil(row["step"] / 5) and "loss" in row for row in history)


@pytest.mark.parametrize(
    "make", [lambda: loaders()[0], Stream, lambda: list(Stream()), lambda: iter(2 * [*Stream()])]
)
def test_a_second_fit_goes_on_from_the_first(make):
    whole = trainer_of()
    whole.fit(make(), steps=8)
    halves, loader = trainer_of(), make()
    halves.fit(loader, steps=3)
    halves.fit(loader, steps=8)
    assert weights(halves.model) == weights(whole.model)


def test_validating_on_the_training_loader_does_not_lose_its_place():
    loader, trainer = DataLoader(points(19), 4), trainer_of()
    assert trainer.fit(loader, loader, epochs=2, validate_every=2)[-1]["step"] == 10
    assert loader.epoch == 2


def test_a_sampler_is_told_the_epoch_and_may_exceed_its_length():
    class Batches:
        def set_epoch(self, epoch):
            self.epoch = epoch

        def __len__(self):
            return 2

        def __iter__(self):
            yield from [[0, 1]] * (2 + self.epoch)

    history = trainer_of().fit(DataLoader(points(4), batch_sampler=Batches()), epochs=2)
    assert [row["step"] for row in history] == [2, 5]


def test_schedules_by_the_epoch():
    model = smooth_model()
    sgd = optim.SGD(model.parameters(), lr=0.4)
    for schedule in (optim.lr_scheduler.StepLR(sgd, 1, 0.5), optim.StepDecay(0.4, 1, 0.5)):
        trainer = train.Trainer(model, sgd, step, epoch_schedule=schedule, progress=False)
        assert [row["lr"] for row in trainer.fit(loaders()[0], epochs=3)] == [0.4, 0.2, 0.1]


def test_lbfgs_gets_its_closure():
    model = smooth_model()
    lbfgs = optim.LBFGS(model.parameters(), line_search_fn="strong_wolfe")
    trainer = train.Trainer(model, lbfgs, step, accumulate=5, progress=False)
    first, second = trainer.fit(loaders()[0], epochs=2)
    assert second["loss"] < first["loss"] / 2


def test_callbacks_are_called_in_order_and_may_add_metrics():
    calls = []
    hooks = [name for name in vars(train.Callback) if name.startswith("on_")]
    callbacks = [At(name, 1, lambda _, name=name: calls.append(name)) for name in hooks]

    class Scoring(train.Callback):
        def on_validation(self, trainer, row):
            with trainer.evaluating():
                row["val_other"] = tt.tensor(trainer.evaluate(loaders()[1])["loss"]).double()

    model = smooth_model()
    trainer = trainer_of(model, callbacks=[*callbacks, Scoring()], ema=optim.Ema(model))
    [row] = trainer.fit(*loaders(), epochs=1)
    assert calls == ["on_start", "on_step", "on_validation", "on_log", "on_epoch_end", "on_end"]
    assert type(row["val_other"]) is float
    assert row["val_other"] == pytest.approx(row["val_loss"])


def test_early_stopping_keeps_the_best_averaged_weights(tmp_path):
    scores, averaged = iter([1, 3, 2, 3.05, 9]), []

    class Scripted(train.Callback):
        def on_validation(self, trainer, row):
            row["score"] = next(scores)
            with trainer.evaluating():
                averaged.append(weights(trainer.model))

    def run(epochs):
        model = noisy_model()
        stopping = train.EarlyStopping("score", "max", patience=2, min_delta=0.1)
        callbacks = [Scripted(), stopping, train.BestCheckpoint("score", "max")]
        trainer = trainer_of(model, callbacks=callbacks, folder=tmp_path, ema=optim.Ema(model, 0.9))
        assert len(trainer.fit(*loaders(), epochs=epochs)) == 4
        return trainer

    run(10)
    trainer = run(20)
    trainer.fit(*loaders(), epochs=30)
    trainer.load_best()
    assert weights(trainer.model) == averaged[3]
    expected = trainer.state.history[3]["val_loss"]
    assert trainer.evaluate(loaders()[1])["loss"] == pytest.approx(expected)


def test_the_bar_shows_the_steps_and_the_metrics(capsys):
    trainer_of(progress=True, accumulate=2).fit(*loaders(), epochs=2)
    last = capsys.readouterr().err.split("\r")[-1]
    assert all(part in last for part in ("epoch 2/2", "6/6", "val_accuracy"))


def returning(change):
    return {"step": lambda model, batch: change(step(model, batch)[0])}


@pytest.mark.parametrize(
    ("options", "fit", "message"),
    [
        (returning(lambda loss: loss[None]), {}, r"must be a scalar, got shape \(1,\)"),
        (returning(lambda loss: loss.item()), {}, "must return a loss tensor.*got float"),
        (returning(lambda loss: loss.long()), {}, "must be a floating tensor"),
        (returning(lambda loss: (loss, loss)), {}, "metrics must be a dict"),
        (returning(lambda loss: (loss, {"lr": 1})), {}, "'lr' cannot name a metric"),
        (returning(lambda loss: (loss, {"note": "a"})), {}, "'note' must be a real number"),
        ({"step": None}, {}, "a model, an optimizer and a step function"),
        ({"accumulate": 0}, {}, "accumulate must be an integer of at least 1"),
        ({"clip_norm": 0}, {}, "clip_norm must be above 0"),
        ({"count": lambda batch: -1}, {}, "count must give"),
        ({"ema": 0.9}, {}, "ema must be an Ema"),
        ({"schedule": 0.1}, {}, "a schedule is a function or a scheduler"),
        ({"schedule": abs, "epoch_schedule": abs}, {}, "cannot go with another schedule"),
        ({"callbacks": [train.EarlyStopping]}, {}, "instances of Callback"),
        ({"callbacks": [train.EarlyStopping()]}, {}, "cannot monitor 'val_loss'"),
        ({"callbacks": [train.BestCheckpoint()]}, {}, "needs a trainer with a folder"),
        ({"plot": True}, {}, "need a folder"),
        ({"folder": "a", "checkpoint": "b"}, {}, "not both"),
        ({"if_exists": "go"}, {}, "if_exists must be"),
        ({"parts": {"loader": []}}, {}, "'loader' cannot name a part"),
        ({}, {"epochs": None}, "pass epochs, steps or both"),
        ({}, {"log_every": 0}, "log_every must be"),
        ({}, {"loader": points(4)}, "put a dataset in a DataLoader"),
        ({}, {"loader": iter(Stream())}, "no batches for epoch 2"),
        ({}, {"validation": []}, "gave no samples"),
        ({}, {"loader": [(tt.ones(3, 2), tt.ones(4))]}, r"first sizes are \[3, 4\]; pass count="),
    ],
)
def test_what_cannot_work_is_explained(options, fit, message):
    with pytest.raises((TypeError, ValueError, tt.ShapeError, tt.DTypeError), match=message):
        trainer_of(**options).fit(**{"loader": loaders()[0], "epochs": 2} | fit)


def test_parts_that_do_not_belong_together_are_refused():
    model, sgd = smooth_model(), optim.SGD(smooth_model().parameters())
    with pytest.raises(ValueError, match="none of the model's parameters"):
        train.Trainer(model, sgd, step).fit([], epochs=1)
    with pytest.raises(ValueError, match="belongs to another optimizer"):
        trainer_of(schedule=optim.lr_scheduler.StepLR(sgd, 1))
    with pytest.raises(TypeError, match="put it in a ReduceOnPlateau"):
        trainer_of(schedule=optim.lr_scheduler.ReduceLROnPlateau(sgd))
    with pytest.raises(ValueError, match="which way 'val_accuracy' improves"):
        train.BestCheckpoint("val_accuracy")
