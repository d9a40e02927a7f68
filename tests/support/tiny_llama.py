"""A random Llama of a few thousand weights, in the files of a published one."""

import json

from tokenizers import AddedToken, Tokenizer, models, pre_tokenizers

import typedtensor as tt

WORDS = ["?", "<|im_start|>", "<|im_end|>", "sky", "grass", "deep", "blue", "green"]
CONFIG = {
    "model_type": "llama",
    "vocab_size": len(WORDS),
    "hidden_size": 32,
    "intermediate_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100,
    "tie_word_embeddings": True,
}
_LAYER = {
    "input_layernorm": (32,),
    "post_attention_layernorm": (32,),
    **{f"self_attn.{name}_proj": (32, 32) for name in "qo"},
    **{f"self_attn.{name}_proj": (16, 32) for name in "kv"},
    **{f"mlp.{name}_proj": (24, 32) for name in ("gate", "up")},
    "mlp.down_proj": (32, 24),
}


def write_model(folder, **changes):
    """Write the model, in shards if it has a head of its own, and return its weights."""
    config, generator = CONFIG | changes, tt.Generator()
    shapes = {f"model.layers.{i}.{name}": shape for i in (0, 1) for name, shape in _LAYER.items()}
    shapes |= {"model.embed_tokens": (len(WORDS), 32), "model.norm": (32,)}
    if not config["tie_word_embeddings"]:
        shapes["lm_head"] = (len(WORDS), 32)
    weights = {
        f"{name}.weight": (tt.randn(shape, generator=generator) / 5 + (len(shape) == 1)).bfloat16()
        for name, shape in shapes.items()
    }
    if config["tie_word_embeddings"]:
        tt.save(weights, folder / "model.safetensors")
    else:
        shards = {name: f"model-{i % 2}.safetensors" for i, name in enumerate(weights)}
        for shard in set(shards.values()):
            tt.save({n: weights[n] for n in weights if shards[n] == shard}, folder / shard)
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    (folder / "config.json").write_text(json.dumps(config))
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.add_tokens([AddedToken(word, special=True) for word in WORDS[1:3]])
    tokenizer.save(str(folder / "tokenizer.json"))
    return weights


def write_examples(path):
    pairs = {"sky": "deep blue", "grass": "green"}.items()
    path.write_text("".join(json.dumps({"prompt": p, "response": r}) + "\n" for p, r in pairs))
