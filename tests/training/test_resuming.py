"""Also a script: `test_resuming.py FILE STEPS` resumes from a file, trains, and saves over it."""

import io
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import nn, optim
from typedtensor.data import DataLoader, Dataset

SAMPLE = Path(__file__).parent / "samples" / "training-v1.safetensors"


class Noisy(Dataset):
    def __getitem__(self, index):
        return tt.randn(3) + index * random.random() + np.random.rand(), index % 2

    def __len__(self):
        return 16


class Run:
    def __init__(self, seed, device="cpu", width=4):
        tt.manual_seed(seed)
        np.random.seed(seed)
        random.seed(seed)
        layers = nn.Linear(3, width), nn.BatchNorm1d(width), nn.Dropout(0.5), nn.Linear(width, 2)
        self.model, self.device, self.step = nn.Sequential(*layers).to(device), device, 0
        self.optimizer = optim.Lookahead(optim.AdamW(self.model.parameters()), k=5)
        self.loader = DataLoader(Noisy(), batch_size=4, shuffle=True)
        self.ema, self.losses, self.noise = optim.Ema(self.model, 0.9), [], tt.Generator()
        self.noise.manual_seed(seed)

    def parts(self):
        names = "model", "optimizer", "loader", "ema", "losses", "noise"
        return {name: getattr(self, name) for name in names}

    def train(self, until):
        schedule = optim.Warmup(optim.CosineAnnealing(0.1, total=10), steps=2)
        while self.step < until:
            for x, y in self.loader:
                x = x + tt.randn(3, generator=self.noise) * random.random() * np.random.randn()
                loss = F.cross_entropy(self.model(x.to(self.device)), y.to(self.device))
                self.optimizer.zero_grad()
                loss.backward()
                self.optimizer.lr = schedule(self.step)
                self.optimizer.step()
                self.ema.update()
                self.losses.append(loss.item())
                self.step += 1
                if self.step == until:
                    break
        return self

    def save(self, path):
        tt.save_training(path, step=self.step, **self.parts())
        return path.read_bytes()

    def load(self, path):
        self.step = tt.load_training(path, **self.parts())
        return self


@pytest.mark.parametrize("stop", [0, 3, 4, 5, 9])
def test_resuming_gives_identical_bits(stop, tmp_path, device):
    straight = Run(0, device).train(10).save(tmp_path / "straight")
    Run(0, device).train(stop).save(tmp_path / "file")
    assert Run(1, device).load(tmp_path / "file").train(10).save(tmp_path / "file") == straight


@pytest.mark.parametrize("stop", [3, 4, 8])
def test_resuming_repeats_and_skips_nothing_between_epochs(stop, tmp_path):
    def train(seed, resume):
        tt.manual_seed(seed)
        model, loader, events = nn.Linear(1, 1), DataLoader(range(8), 2, shuffle=True), []
        parts = {"loader": loader, "events": events}
        step = tt.load_training(tmp_path / "file", model, **parts) if resume else 0
        for _ in range(loader.epoch, 2):
            for batch in loader:
                events.append(batch.tolist())
                if (step := step + 1) == stop:
                    tt.save_training(tmp_path / "file", model, step=step, **parts)
            events.append(("validated", tt.rand(()).item()))
        return events

    assert train(0, resume=False) == train(1, resume=True)


def test_resuming_in_mid_epoch_in_a_new_process(tmp_path):
    straight = Run(0).train(10).save(tmp_path / "straight")
    Run(0).train(3).save(tmp_path / "file")
    subprocess.run([sys.executable, __file__, tmp_path / "file", "10"], check=True)
    assert (tmp_path / "file").read_bytes() == straight


def test_format_version_1_still_resumes():
    """The sample is three steps of a `Run`. It must open for ever: never rewrite it."""
    run, saved = Run(1).load(SAMPLE), tt.load(SAMPLE)
    assert (run.step, len(run.losses), run.loader.epoch) == (3, 3, 0)
    assert tt.equal(run.model[0].weight, saved["model"]["0.weight"])
    assert run.optimizer.inner.state[run.model[0].weight]["step"] == 3
    assert run.train(4).loader.epoch == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda run: {"model": nn.Linear(3, 2)}, "0.weight"),
        (lambda run: {"ema": Run(0, width=5).ema}, "average of 0.weight"),
        (lambda run: {"loader": DataLoader(Noisy(), batch_size=2)}, "mid-epoch"),
        (lambda run: {"optimizer": run.optimizer.inner}, r"is Lookahead\(AdamW\), and this one is"),
        (lambda run: {"losses": {}}, "its losses is list"),
        (lambda run: {"ema": None}, "also has ema"),
        (lambda run: {"scaler": {}}, "has no scaler"),
    ],
)
def test_a_checkpoint_that_does_not_fit_changes_nothing(change, message, tmp_path):
    run = Run(1).train(2)
    parts = run.parts() | change(run)
    before = run.save(tmp_path / "before")
    with pytest.raises((ValueError, RuntimeError), match=message):
        tt.load_training(SAMPLE, **parts)
    assert run.save(tmp_path / "after") == before


def test_parts_can_be_left_out_on_purpose():
    assert tt.load_training(SAMPLE, Run(1).model, strict=False) == 3


def test_a_plain_file_is_not_a_checkpoint(tmp_path):
    model = nn.Linear(1, 1)
    tt.save(model.state_dict(), tmp_path / "file")
    with pytest.raises(ValueError, match=r"read it with tt\.load"):
        tt.load_training(tmp_path / "file", model)
    with pytest.raises(TypeError, match="put it in a dict"):
        tt.save_training(tmp_path / "file", model, accuracy=0.5)


def resumed(saved_parts, live_parts, model=None):
    file, model = io.BytesIO(), model or nn.Linear(1, 1)
    tt.save_training(file, model, **saved_parts)
    file.seek(0)
    tt.load_training(file, model, **live_parts)


def test_live_objects_are_restored_in_place_at_any_depth(device):
    def parts(value):
        trained = tt.full((), value, device=device, requires_grad=True)
        deep = [(tt.full((2,), value, device=device), {"head": nn.Linear(1, 1)})]
        return {"extra": {"trained": trained, "deep": deep}, "bare": tt.full((1,), value)}

    old, new = parts(1.0), parts(2.0)
    trained, deep = new["extra"].values()
    ((mean, inner),) = deep
    resumed(old, new)
    assert new["extra"]["trained"] is trained
    assert new["extra"]["deep"] is deep
    assert (trained.item(), mean.tolist(), new["bare"].item()) == (1, [1, 1], 1)
    assert (trained.requires_grad, trained.is_leaf) == (True, True)
    assert tt.equal(inner["head"].weight, old["extra"]["deep"][0][1]["head"].weight)


def test_tensors_that_cannot_take_the_saved_values_are_replaced(device):
    values = tt.tensor([1.0, 2.0], device=device)
    live = {"grows": tt.zeros(0), "expanded": tt.zeros(1).expand(2), "gone": tt.zeros(1)}
    saved = {name: values.clone() for name in ("grows", "expanded", "new")}
    resumed({"extra": saved}, {"extra": live}, nn.Linear(1, 1).to(device))
    assert list(live) == list(saved)
    assert all(tt.equal(each, values) for each in live.values())


def test_what_had_memory_of_its_own_when_saved_has_it_again():
    model, zero, trained = nn.Linear(1, 1), tt.zeros(1), tt.zeros(1, requires_grad=True)
    weight = model.weight.item()
    saved = {
        "best": {key: value.clone() for key, value in model.state_dict().items()},
        "current": model.state_dict(),
        "sums": [tt.ones(1), tt.full((1,), 2.0)],
        "lists": [[1], [2]],
        "pair": [tt.ones(1), tt.full((1,), 2.0, requires_grad=True)],
    }
    live = {"best": model.state_dict(), "current": model.state_dict(), "sums": [zero] * 2}
    live |= {"lists": [[]] * 2, "pair": [trained] * 2}
    resumed(saved, live, model)
    nn.init.constant_(model.weight, 9)
    assert (live["best"]["weight"].item(), live["current"]["weight"].item()) == (weight, 9)
    assert [each.item() for each in (*live["sums"], *live["pair"])] == [1, 2, 1, 2]
    assert live["pair"][1] is trained
    assert live["lists"] == [[1], [2]]


@pytest.mark.parametrize(
    ("saved", "message"),
    [({"t": tt.ones(3)}, r"extra\['t'\] is float32 of shape \(3,\)"), ({}, "is missing")],
)
def test_a_trained_tensor_is_never_replaced(saved, message):
    live = {"mean": tt.zeros(1), "t": tt.zeros(2, requires_grad=True)}
    with pytest.raises(ValueError, match=message):
        resumed({"extra": saved | {"mean": tt.ones(1)}}, {"extra": live})
    assert live["mean"].item() == 0


def test_tensors_are_put_back_when_a_later_part_does_not_fit():
    live = {"mean": tt.zeros(1), "head": nn.Linear(1, 2)}
    with pytest.raises(RuntimeError, match="shape"):
        resumed({"extra": {"mean": tt.ones(1), "head": nn.Linear(1, 1)}}, {"extra": live})
    assert live["mean"].item() == 0


class Counting(nn.Linear):
    _version = 3

    def __init__(self, seen, device="cpu"):
        super().__init__(1, 1, device=device)
        self.extra = {"seen": seen, "last": (tt.full((1,), seen, device=device), None)}

    def get_extra_state(self):
        return self.extra

    def set_extra_state(self, state):
        self.extra = state

    def _load_from_state_dict(self, state_dict, prefix, local_metadata, *rest):
        self.loaded_version = local_metadata.get("version")
        super()._load_from_state_dict(state_dict, prefix, local_metadata, *rest)


def test_extra_state_and_versions_survive_every_way_of_saving(tmp_path, device):
    old, path = nn.Sequential(Counting(5, device)), tmp_path / "file"
    plain, model, nested = (nn.Sequential(Counting(0, device)) for _ in range(3))
    ema = optim.Ema(old)
    ema.update()
    with ema.averaged():
        tt.save(old.state_dict(), path)
    plain.load_state_dict(tt.load(path))
    tt.save_training(path, old, ema=ema, others=[old])
    tt.load_training(path, model, ema=optim.Ema(model), others=[nested])
    for (new,) in (plain, model, nested):
        last, nothing = new.extra["last"]
        assert (new.extra["seen"], last.item(), nothing, new.loaded_version) == (5, 5, None, 3)
        assert last.device == new.weight.device


def test_batch_norm_statistics_are_tracked_and_saved(tmp_path):
    norm, restored = nn.BatchNorm1d(1), nn.BatchNorm1d(1)
    norm(tt.tensor([[1.0], [3.0]]))
    with pytest.raises(tt.ShapeError, match="more than"):
        norm(tt.ones(1, 1))
    tt.save_training(tmp_path / "file", norm)
    tt.load_training(tmp_path / "file", restored)
    assert restored.running_mean.item() == pytest.approx(0.2)
    assert restored.running_var.item() == pytest.approx(1.1)


if __name__ == "__main__":
    Run(1).load(Path(sys.argv[1])).train(int(sys.argv[2])).save(Path(sys.argv[1]))
