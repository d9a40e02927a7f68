"""`typedtensor dry-run`: what it reaches, what it leaves alone, and what it exits with."""

import subprocess
import sys
from pathlib import Path

import pytest

import typedtensor as tt
from typedtensor._cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
MODEL = """
model = nn.Linear(4, 2)
optimizer = optim.SGD(model.parameters(), 0.1)
def step(x):
    optimizer.zero_grad()
    (loss := model(x).sum()).backward()
    optimizer.step()
    return loss
"""
LOADER = "loader = DataLoader(TensorDataset(tt.randn(1003, 4)), 10{})\n"


def test_mixed_devices_are_found_without_a_gpu(command):
    result = command("""
        device = "cuda" if tt.cuda.is_available() else "cpu"
        model = nn.Linear(4, 2).to(device)
        def run(x):
            return model(x)
        run(tt.randn(3, 4))
        """)
    [error] = result.errors
    assert error.startswith(f"{result.at('return model')}: error: DeviceError: Linear needs its")
    assert f"called from {result.at('run(tt.')}" in result.text
    assert result.status == 1


@pytest.mark.parametrize(
    "options",
    [
        "",
        ", shuffle=True, num_workers=2",
        ", sampler=type('Own', (), {'__iter__': lambda _: iter(range(1003)), "
        "'__len__': lambda _: 1003})()",
    ],
)
def test_a_loader_gives_its_first_batch_and_its_last(command, options):
    source = LOADER.format(options) + "print([len(x) for x, in loader], len(loader), loader.epoch)"
    result = command(source)
    assert "[10, 3] 101 1" in result.text
    assert "the loader gave 2 of 101 batches" in result.text


def test_an_endless_dataset_ends(command):
    result = command("""
        class Endless(tt.data.IterableDataset):
            def __iter__(self):
                while True:
                    yield tt.randn(4)
        print([len(x) for x in DataLoader(Endless(), 2, num_workers=1)])
        """)
    assert "[2, 2]" in result.text


def test_batches_that_are_asked_for_one_by_one_all_come(command):
    result = command(
        LOADER.format("") + "it = iter(loader); print([len(next(it)[0]) for _ in 'abc'])"
    )
    assert "[10, 10, 10]" in result.text


def test_a_mistake_in_the_last_batch_is_found(command):
    result = command(MODEL + LOADER.format("") + "for x, in loader:\n    step(x.view(10, 4))")
    assert result.status == 1
    assert "cannot turn (3, 4) into (10, 4)" in result.errors[0]


@pytest.mark.parametrize(
    "loop",
    [
        "for _ in range(10**9): step(tt.randn(2, 4))",
        "while True: step(tt.randn(2, 4))",
        "while step(tt.randn(2, 4)).item() > 1e-3: pass",
        "[step(tt.randn(2, 4)) for _ in iter(int, 1)]",
        "while True: model(tt.randn(2, 4))",
        "import beside; beside.train(lambda: step(tt.randn(2, 4)))",
    ],
)
def test_a_long_loop_ends_and_the_script_goes_on(command, tmp_path, monkeypatch, loop):
    monkeypatch.delitem(sys.modules, "beside", raising=False)
    (tmp_path / "beside.py").write_text("def train(step):\n    while True:\n        step()\n")
    result = command(f"{MODEL}{loop}\nprint('after', 'the loop')", "--steps", "2")
    assert "after the loop" in result.text
    assert "note: the loop took" in result.text
    assert result.status == 0
    assert not (tmp_path / "__pycache__").exists()


def test_a_loop_that_cannot_be_cut_ends_the_script(command):
    result = command(MODEL + "list(map(step, tt.randn(10**6, 2, 4)[:999]))", "--steps", "1")
    assert "the budget of steps is spent" in result.text
    assert result.status == 0


def test_the_report_says_what_was_reached(command):
    result = command(
        MODEL
        + """
for number in range(1000):
    loss = step(tt.randn(2, 4))
    if number == 999:
        print("the", "last")
    if number == 500:
        print("never")
    if loss.item() / 2 < 0.1:
        raise ValueError
assert loss < 1e-6
""",
        *("--steps", "3"),
    )
    assert "the last" in result.text
    assert "reached its end after 4 steps" in result.text
    assert f"{result.at('range(1000)')}: note: the loop took 4 of 1,000 turns" in result.text
    assert f"{result.at('loss.item()')}: note: this branch depends on a value" in result.text
    assert f"Lines not reached: {result.at('never').partition(':')[2]}\n" in result.text


def test_an_error_that_the_cut_explains_is_no_finding(command):
    source = LOADER.format("") + "tt.cat([x for x, in loader]) - loader.dataset.tensors[0]"
    result = command(source)
    assert (result.status, result.errors) == (2, [])
    assert "gave 13 of 1003 samples; try --all-batches" in result.text
    assert command(source, "--all-batches").status == 0


def test_a_plot_that_wants_every_epoch_is_where_the_run_ends(command):
    result = command(MODEL + "[step(tt.randn(2, 4)).item() for _ in range(50)] + np.arange(50)")
    assert (result.status, result.errors) == (0, [])
    assert "gave 11 of 50 turns; try a larger --steps" in result.text


def test_a_guess_excuses_only_the_errors_of_tensors_that_have_it(command):
    chosen = "x = tt.randn(8, 4); some = x[x[:, 0] > 0]\n"
    assert command(chosen + "some.exp().view(3, 4)").status == 2
    assert command(chosen + "x.view(3, 4)").status == 1


def test_nothing_of_ours_writes_a_file(command, tmp_path):
    (tmp_path / "old.safetensors").write_bytes(b"precious")
    result = command(
        MODEL
        + """
import threading
step(tt.randn(2, 4))
tt.save(model.state_dict(), "old.safetensors")
model.load_state_dict(tt.load("old.safetensors"))
tt.save_training("run.safetensors", model, optimizer, step=7)
print("resumed at", tt.load_training("run.safetensors", model, optimizer))
tt.vision.write_image(tt.rand(3, 4, 4), "image.png")
tt.onnx.export(model, (tt.randn(2, 4),), "model.onnx")
tt.hub.download_url_to_file("file:///absent", "weights.pth")
print(len(tt.vision.datasets.MNIST("data", download=True)), "digits")
(saver := threading.Thread(target=tt.save, args=(model.state_dict(), "late"))).start()
saver.join()
open("model.onnx")
"""
    )
    assert result.status == 0, result.text
    assert "resumed at 7" in result.text
    assert "60000 digits" in result.text
    assert "it needs model.onnx, which a dry run does not write" in result.text
    assert {each.name for each in tmp_path.iterdir()} == {"old.safetensors", "script.py"}
    assert (tmp_path / "old.safetensors").read_bytes() == b"precious"


def test_a_checkpoint_with_no_folder_to_go_in_is_an_error(command):
    assert "No such file or directory: 'runs/a'" in command("tt.save(1, 'runs/a')").text


def test_the_script_is_main_and_has_its_arguments(command):
    result = command("import sys; print(__name__, sys.argv)", arguments=["--steps", "a b"])
    assert "__main__ ['script.py', '--steps', 'a b']" in result.text
    assert not tt.is_dry_run()


@pytest.mark.parametrize(
    ("source", "status", "words"),
    [
        ("raise SystemExit", 0, "reached its end"),
        ("raise SystemExit(3)", 2, "exited with status 3"),
        ("import absent_module", 2, "No module named"),
        ("open('absent.csv')", 2, "absent.csv"),
        ("def (", 2, "script.py:4: invalid syntax"),
        ("{}['width']", 1, "KeyError: 'width'"),
        ("try: tt.ones(2).view(3)\nexcept Exception: raise SystemExit('no')", 1, "ShapeError"),
    ],
)
def test_the_status(command, source, status, words):
    result = command(source)
    assert result.status == status
    assert words in result.text


@pytest.mark.parametrize(
    "content",
    ["\ufeffprint('é')\r\n".encode(), "# coding: latin-1\nprint('é')\n".encode("latin-1")],
)
def test_a_script_as_editors_save_it(tmp_path, capsys, content):
    (script := tmp_path / "my script.py").write_bytes(content)
    assert main(["dry-run", str(script)]) == 0
    assert capsys.readouterr().out.startswith("é\n")


def test_a_script_that_is_missing(tmp_path, capsys):
    assert main(["dry-run", str(tmp_path / "absent.py")]) == 2
    assert "cannot read" in capsys.readouterr().err


def test_the_help_warns_and_needs_no_numpy():
    arguments = [sys.executable, "-X", "importtime", "-m", "typedtensor", "dry-run", "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "THE SCRIPT'S OWN CODE DOES RUN" in done.stdout
    assert "numpy" not in done.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["gradient_descent.py"],
        ["lenet.py", "--device", "cuda"],
        ["gpt.py", "train", __file__, "--layers", "1"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_nothing_is_said_of_an_example(tmp_path, monkeypatch, capsys, arguments):
    monkeypatch.chdir(tmp_path)
    assert main(["dry-run", "--steps", "2", str(EXAMPLES / arguments[0]), *arguments[1:]]) == 0
    assert "One training step" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())
