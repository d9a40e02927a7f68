import json
import re
import runpy
from itertools import islice
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as TF

import typedtensor as tt
from tests.support.checker import ROOT
from tests.support.tiny_llama import CONFIG, write_examples, write_model

llama = SimpleNamespace(**runpy.run_path(str(ROOT / "examples/llama.py")))


def reference_logits(weights, tokens):
    """The model in PyTorch and Float32, with its rotations as complex products."""
    w = {name: torch.tensor(value.float().tolist()) for name, value in weights.items()}
    size = CONFIG["hidden_size"] // CONFIG["num_attention_heads"]
    speeds = CONFIG["rope_theta"] ** -(torch.arange(0, size, 2) / size)
    turns = torch.exp(1j * torch.arange(len(tokens))[:, None] * speeds)

    def norm(x, name):
        return TF.rms_norm(x, x.shape[-1:], w[f"{name}.weight"], CONFIG["rms_norm_eps"])

    def rotated(x):
        turned = torch.complex(*x.chunk(2, -1)) * turns
        return torch.cat([turned.real, turned.imag], -1)

    def block(x, at):
        def project(x, name):
            return x @ w[f"{at}.{name}_proj.weight"].T

        h = norm(x, f"{at}.input_layernorm")
        q, k, v = (
            project(h, f"self_attn.{n}").view(len(x), -1, size).transpose(0, 1) for n in "qkv"
        )
        h = TF.scaled_dot_product_attention(
            rotated(q), rotated(k), v, is_causal=True, enable_gqa=True
        )
        x = x + project(h.transpose(0, 1).flatten(1), "self_attn.o")
        h = norm(x, f"{at}.post_attention_layernorm")
        return x + project(TF.silu(project(h, "mlp.gate")) * project(h, "mlp.up"), "mlp.down")

    table = w["model.embed_tokens.weight"]
    x = block(block(table[tokens], "model.layers.0"), "model.layers.1")
    return norm(x, "model.norm") @ w.get("lm_head.weight", table).T


@pytest.mark.parametrize("tied", [True, False])
def test_logits_are_the_references_whole_or_in_pieces_with_a_cache(tmp_path, tied, device):
    weights = write_model(tmp_path, tie_word_embeddings=tied)
    model = llama.load_pretrained(str(tmp_path))[0].to(device)
    tokens, cache = tt.randint(CONFIG["vocab_size"], (1, 9)).to(device), llama.Cache()
    expected = tt.as_tensor(reference_logits(weights, tokens[0].tolist()))
    pieces = [model(piece, cache) for piece in tokens.split([4, 1, 3, 1], dim=1)]
    for features in (model(tokens), tt.cat(pieces, dim=1)):
        logits = model.lm_head(features)[0].cpu()
        assert logits.dtype is tt.bfloat16
        assert (logits - expected).norm() < 0.03 * expected.norm()


def test_it_writes_the_likeliest_tokens_until_its_context_is_full(tmp_path):
    weights = write_model(tmp_path, max_position_embeddings=8, tie_word_embeddings=False)
    written = list(islice(llama.continuation(llama.load_pretrained(str(tmp_path))[0], [3, 4]), 20))
    logits = reference_logits(weights, [3, 4, *written[:-1]])[1:]
    assert written == logits.argmax(-1).tolist()
    assert len(written) == 7


def test_an_adapter_learns_its_answers(example, tmp_path, device):
    write_model(tmp_path)
    write_examples(tmp_path / "answers.jsonl")
    options = f"--model . --device {device}"
    output = example(f"llama.py train answers.jsonl --steps 40 --learning-rate 0.03 {options}")
    losses = list(map(float, re.findall(r"loss (\S+)", output)))
    assert losses[-1] < losses[0] / 4
    ask = f"llama.py generate --tokens 4 {options}"
    assert example(f"{ask} sky").split() != ["deep", "blue"]
    assert example(f"{ask} sky --adapter adapter.safetensors").split() == ["deep", "blue"]
    assert example(f"{ask} grass --adapter adapter.safetensors").split() == ["green"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "has no examples"),
        ('{"prompt": "sky"}', 'line 1 of bad.jsonl needs a "prompt" and a "response"'),
        ("\nsky: blue", "line 2 of bad.jsonl is not JSON"),
        (json.dumps({"prompt": "sky " * 64, "response": ""}), "over the model's 64 tokens"),
    ],
)
def test_bad_examples_are_refused(refusal, tmp_path, text, message):
    write_model(tmp_path)
    (tmp_path / "bad.jsonl").write_text(text)
    assert message in refusal("llama.py train bad.jsonl --model .")


def test_other_models_and_adapters_are_refused(refusal, tmp_path):
    write_model(tmp_path)
    tt.save({"rank": 2, "adapter": {}}, tmp_path / "other.safetensors")
    assert "other sizes" in refusal("llama.py generate sky --model . --adapter other.safetensors")
    write_model(tmp_path, rope_scaling={"factor": 8})
    assert "rope_scaling" in refusal("llama.py generate sky --model .")
