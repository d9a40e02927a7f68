import re
import runpy
import unicodedata
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import pytest

import typedtensor as tt
from tests.support.checker import ROOT

gpt = SimpleNamespace(**runpy.run_path(str(ROOT / "examples/gpt.py")))

TRAIN = "gpt.py train text.txt --width 32 --layers 1 --context 16 --batch-size 16"
GENERATE = "gpt.py generate --model gpt.safetensors"
VERSE = "A naïve fox takes café,\nand jumps the dog.\n"

# From GPT2LMHeadModel.generate(do_sample=False) of transformers 5.27.1.
PROMPT = "In 1854, the railway company announced that"
GREEDY_TOKENS = [
    *(340, 561, 307, 9605, 663, 8215, 287, 262, 1748, 286, 3576, 13, 198, 198, 198, 198, 198),
    *(464, 1664, 338, 2551, 284, 1969, 663, 8215, 287, 262, 1748, 286, 3576, 373, 925, 287, 262),
    *(7765, 286, 262, 1918, 286, 257, 582, 508, 550, 587, 1762, 329, 262, 1664, 329, 517),
]


@pytest.fixture
def text(tmp_path):
    (tmp_path / "text.txt").write_text(VERSE * 20, encoding="utf-8")
    return tmp_path / "text.txt"


def test_distilgpt2_gives_the_references_fifty_greedy_tokens(device):
    model, codec = gpt.load_gpt2("distilbert/distilgpt2")
    tokens = gpt.continuation(model.to(device), codec.encode(PROMPT))
    assert list(islice(tokens, 50)) == GREEDY_TOKENS
    # Some of these characters take several tokens each.
    assert "".join(map(codec.decode, codec.encode("東京 café 🙂"))) == "東京 café 🙂"


def test_generate_goes_on_from_a_prompt_with_distilgpt2(example):
    output = example("gpt.py generate --temperature 0 --tokens 6 --prompt", PROMPT)
    assert output == f"{PROMPT} it would be closing its doors\n"


def test_reading_in_pieces_with_a_cache_gives_the_same_logits(device):
    model = gpt.GPT(gpt.Config(vocabulary=11, width=16, layers=2)).to(device)
    tokens, cache = tt.randint(11, (2, 9), device=device), gpt.Cache()
    pieces = [model(piece, cache) for piece in tokens.split([4, 1, 3, 1], dim=1)]
    assert tt.allclose(tt.cat(pieces, dim=1), model(tokens), atol=1e-6)


@pytest.mark.parametrize(
    ("temperature", "top_k", "expected"),
    [(0, 50, [0, 1, 0]), (1, 50, [0.1, 0.6, 0.3]), (0.5, 2, [0, 0.8, 0.2]), (1e-320, 3, [0, 1, 0])],
)
def test_tokens_are_drawn_by_temperature_and_top_k(temperature, top_k, expected):
    logits = tt.tensor([0.1, 0.6, 0.3]).log()
    drawn = [gpt.pick(logits, temperature, top_k) for _ in range(1000)]
    assert set(drawn) == {token for token in range(3) if expected[token]}
    assert [drawn.count(token) / 1000 for token in range(3)] == pytest.approx(expected, abs=0.05)


def test_it_learns_a_verse_and_recites_it_past_its_context(example, refusal, text, device):
    output = example(f"{TRAIN} --steps 150 --learning-rate 0.01 --device", device)
    assert float(re.search(r"held-out loss ([\d.]+)", output)[1]) < 0.2
    recite = f"{GENERATE} --temperature 0 --tokens {2 * len(VERSE) - 5} --device {device} --prompt"
    assert example(recite, VERSE[:5]) == 2 * VERSE + "\n"
    assert example(recite, unicodedata.normalize("NFD", VERSE[:5])).endswith(VERSE + "\n")

    samples = [example(f"{GENERATE} --temperature 3 --seed {seed}") for seed in (1, 1, 2)]
    assert samples[0] == samples[1] != samples[2]
    assert "had none of '?Z'" in refusal(f"{GENERATE} --prompt Zoo?")


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (VERSE.encode("utf-8-sig"), "utf-8"),
        (VERSE.replace("\n", "\r\n").encode("utf-16"), "utf-8"),
        (f"\ufeff{VERSE}".encode("utf-16-be"), "utf-8"),
        (VERSE.replace("\n", "\r\n").encode(), "utf-8"),
        (VERSE.encode("utf-16-le"), "utf-16le"),
        (VERSE.replace("\n", "\r").encode(), "utf-8"),
        (unicodedata.normalize("NFD", VERSE).encode(), "utf-8"),
        (VERSE.encode("cp1252"), "cp1252"),
    ],
    ids=["marked", "Windows", "big-endian", "CRLF", "bare", "CR", "accents apart", "named"],
)
def test_a_text_is_the_same_however_it_was_saved(text, content, encoding):
    text.write_bytes(content)
    assert gpt.read_text(text, encoding) == VERSE


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "has 0 characters; --context 16 needs 170"),
        (VERSE.encode("cp1252"), "can't decode byte 0xef in position 4"),
        (VERSE.encode("utf-16")[:-1], "truncated data; save it as UTF-8, or name its encoding"),
        ("no mark".encode("utf-16-le"), "has null characters"),
        (VERSE.encode("utf-32"), "has null characters"),
    ],
)
def test_a_text_that_cannot_be_learned_is_explained(refusal, text, content, message):
    text.write_bytes(content)
    assert message in refusal(TRAIN)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--learning-rate 1e30", "lower --learning-rate"),
        ("--steps 9", "interrupted"),
        ("--heads 5", "does not divide among 5 heads"),
        ("--model text.txt", "must be a .safetensors file"),
        ("--model typo/gpt.safetensors", "in a folder that exists"),
        ("--steps 0", "must be at least 1"),
        ("--device abacus", "abacus"),
    ],
)
def test_a_run_that_fails_leaves_the_older_model(refusal, interrupt, text, options, message):
    Path("gpt.safetensors").write_text("older")
    interrupt(5, tt.optim.AdamW)
    assert message in refusal(f"{TRAIN} --steps 3 {options}")
    assert Path("gpt.safetensors").read_text() == "older"


def test_a_run_dir_resumes_its_own_run_and_no_other(example, refusal, text):
    command = f"{TRAIN} --steps 2 --run-dir run"
    assert example(command) == example(command)
    text.write_text(VERSE[::-1] * 20, encoding="utf-8")
    assert "is from another run: config['text']" in refusal(command)


def test_characters_that_the_system_cannot_carry_are_no_crash(example, in_ascii, refusal, text):
    example(f"{TRAIN} --steps 1")
    assert in_ascii(f"{GENERATE} --prompt café").startswith(r"caf\xe9")
    assert "--prompt has bytes that are no" in refusal("gpt.py generate --prompt caf\udce9")


def test_a_model_that_cannot_be_used_is_explained(refusal):
    assert "is no file from `train`, nor distilbert/distilgpt2" in refusal(GENERATE)
    tt.save({"weight": tt.ones(1)}, "gpt.safetensors")
    assert "was not written by `train`" in refusal(GENERATE)
