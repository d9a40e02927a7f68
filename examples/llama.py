"""A Llama: chat with SmolLM2 in BFloat16, or fine-tune a LoRA adapter for it."""

import argparse
import io
import json
import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import chain, islice, repeat, takewhile
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypeVar

from huggingface_hub import snapshot_download
from tokenizers import CompiledTokenizer, Tokenizer

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import BFloat16, Bool, Float32, Immutable, Int64, Shape, Tensor, nn
from typedtensor.optim.lr_scheduler import CosineAnnealingLR
from typedtensor.utils.checkpoint import checkpoint
from typedtensor.utils.data import DataLoader

PRETRAINED = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The model was tuned on conversations in this form.
PROMPT = (
    "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face"
    "<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
)
END = "<|im_end|>"
UNSCORED = -100  # the label that cross_entropy ignores
# The options of other Llamas that this one lacks, each with the only value that it can run.
FIXED = {"model_type": "llama", "hidden_act": "silu", "rope_scaling": None, "rope_parameters": None}

B = TypeVar("B", bound=int)
T = TypeVar("T", bound=int)

Tokens: TypeAlias = Tensor[Int64, Shape[B, T]]
Hidden: TypeAlias = Tensor[BFloat16, Shape[B, T, int]]
PerHead: TypeAlias = Tensor[BFloat16, Shape[B, int, T, int]]
Table: TypeAlias = Immutable[BFloat16, Shape[T, int]]
Angles: TypeAlias = tuple[Table[T], Table[T]]  # their cosines and their sines


@dataclass(frozen=True)
class Config:
    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    max_position_embeddings: int
    rms_norm_eps: float
    rope_theta: float
    tie_word_embeddings: bool

    @property
    def head_size(self) -> int:
        return self.hidden_size // self.num_attention_heads


class Cache:
    """The keys and values of the `length` tokens that a model has already read."""

    def __init__(self) -> None:
        self.length = 0
        self.layers: dict[nn.Module, tuple[PerHead[int, int], PerHead[int, int]]] = {}

    def extend(
        self, layer: nn.Module, keys: PerHead[int, int], values: PerHead[int, int]
    ) -> tuple[PerHead[int, int], PerHead[int, int]]:
        if layer in self.layers:
            old_keys, old_values = self.layers[layer]
            keys, values = tt.cat([old_keys, keys], dim=2), tt.cat([old_values, values], dim=2)
        self.layers[layer] = keys, values
        return keys, values


class LoRA(nn.Module):
    """A change of low rank to a matrix (Hu et al., 2021). It starts at zero."""

    def __init__(self, inputs: int, outputs: int, rank: int) -> None:
        super().__init__()
        # In Float32, because BFloat16 would round small updates away.
        self.down = nn.Linear(inputs, rank, bias=False)
        self.up = nn.Linear(rank, outputs, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, x: Hidden[B, T]) -> Tensor[Float32, Shape[B, T, int]]:
        return self.up(self.down(x.float()))


# From here on, the attributes have the names that the weights have.
class Projection(nn.Module):
    """A frozen matrix, to be loaded, and maybe an adapter."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(tt.empty(outputs, inputs, dtype=tt.bfloat16))
        self.lora: LoRA | None = None

    def forward(self, x: Hidden[B, T]) -> Hidden[B, T]:
        y = F.linear(x, self.weight)
        return y if self.lora is None else (y + self.lora(x)).bfloat16()


class RMSNorm(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.eps = config.rms_norm_eps
        self.weight = nn.Parameter(tt.ones(config.hidden_size, dtype=tt.bfloat16))

    def forward(self, x: Hidden[B, T]) -> Hidden[B, T]:
        # Rounded before it is scaled, as it was when the model was trained.
        return F.rms_norm(x, [x.shape[-1]], eps=self.eps) * self.weight


def rotated(x: PerHead[B, T], angles: Angles[T]) -> PerHead[B, T]:
    """Turn each feature of a head's first half, with its partner in the second, by an angle."""
    first, second = x.chunk(2, dim=-1)
    cos, sin = angles
    return tt.cat([first * cos - second * sin, second * cos + first * sin], dim=-1)


def causal_mask(x: Hidden[B, T], past: int) -> Immutable[Bool, Shape[T, int]]:
    """Each new token sees the past ones, and the new ones up to itself."""
    t = x.shape[1]
    return tt.ones(t, past + t, dtype=tt.bool, device=x.device).tril(past).immutable()


class Attention(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.head_size = config.head_size
        width, shared = config.hidden_size, config.num_key_value_heads * config.head_size
        self.q_proj, self.o_proj = Projection(width, width), Projection(width, width)
        self.k_proj, self.v_proj = Projection(width, shared), Projection(width, shared)

    def heads(self, x: Hidden[B, T]) -> PerHead[B, T]:
        return x.unflatten(2, (-1, self.head_size)).transpose(1, 2)

    def forward(self, x: Hidden[B, T], angles: Angles[T], cache: Cache | None) -> Hidden[B, T]:
        q = rotated(self.heads(self.q_proj(x)), angles)
        k = rotated(self.heads(self.k_proj(x)), angles)
        v = self.heads(self.v_proj(x))
        if cache is None:
            y = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        else:
            visible = causal_mask(x, cache.length) if x.shape[1] > 1 else None
            keys, values = cache.extend(self, k, v)
            y = F.scaled_dot_product_attention(q, keys, values, visible, enable_gqa=True)
        return self.o_proj(y.transpose(1, 2).flatten(2))


class MLP(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        width, inner = config.hidden_size, config.intermediate_size
        self.gate_proj, self.up_proj = Projection(width, inner), Projection(width, inner)
        self.down_proj = Projection(inner, width)

    def forward(self, x: Hidden[B, T]) -> Hidden[B, T]:
        return self.down_proj(F.silu(self.gate_proj(x)) * self.up_proj(x))


class Block(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.input_layernorm, self.post_attention_layernorm = RMSNorm(config), RMSNorm(config)
        self.self_attn, self.mlp = Attention(config), MLP(config)

    def forward(self, x: Hidden[B, T], angles: Angles[T], cache: Cache | None) -> Hidden[B, T]:
        x = x + self.self_attn(self.input_layernorm(x), angles, cache)
        return x + self.mlp(self.post_attention_layernorm(x))


class Llama(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.embed_tokens = nn.Embedding(config.vocab_size, config.hidden_size, dtype=tt.bfloat16)
        self.layers = nn.ModuleList(Block(config) for _ in range(config.num_hidden_layers))
        self.norm = RMSNorm(config)
        self.lm_head = Projection(config.hidden_size, config.vocab_size)
        if config.tie_word_embeddings:
            self.lm_head.weight = self.embed_tokens.weight

    @property
    def device(self) -> tt.device:
        return self.norm.weight.device

    def forward(self, tokens: Tokens[B, T], cache: Cache | None = None) -> Hidden[B, T]:
        """What `lm_head` turns into logits. With a cache, `tokens` follow those that it holds."""
        size, length = self.config.head_size, tokens.shape[1]
        speeds = 1 / self.config.rope_theta ** (tt.arange(0, size, 2) / size)
        positions = tt.arange(length) + (0 if cache is None else cache.length)
        radians = tt.outer(positions.float(), speeds).to(tokens.device)
        angles = radians.cos().bfloat16().immutable(), radians.sin().bfloat16().immutable()
        x = self.embed_tokens(tokens)
        for block in self.layers:
            # In training, each block keeps only its input, and runs again in backward.
            x = checkpoint(block, x, angles, None) if cache is None else block(x, angles, cache)
        if cache is not None:
            cache.length += length
        return self.norm(x)

    def add_adapter(self, rank: int) -> None:
        """Give the queries and the values a LoRA each. Nothing else is trained."""
        self.requires_grad_(False)
        for block in self.layers:
            for projection in (block.self_attn.q_proj, block.self_attn.v_proj):
                outputs, inputs = projection.weight.shape
                projection.lora = LoRA(inputs, outputs, rank).to(self.device)

    def adapter(self) -> dict[str, Tensor]:
        return {name: value for name, value in self.state_dict().items() if ".lora." in name}


def continuation(model: Llama, prompt: Sequence[int]) -> Iterator[int]:
    """The likeliest token after a prompt, and so on, until the model's context is full."""
    unread, cache = list(prompt), Cache()
    while cache.length + len(unread) <= model.config.max_position_embeddings:
        with tt.no_grad():
            features = model(tt.tensor([unread], device=model.device), cache)
            unread = [model.lm_head(features[:, -1:]).argmax().item()]
        yield unread[0]


def load_pretrained(name: str) -> tuple[Llama, CompiledTokenizer]:
    """A model from a folder, or else from the Hugging Face Hub."""
    wanted = ["config.json", "tokenizer.json", "model*.safetensors*"]
    folder = Path(name if Path(name).is_dir() else snapshot_download(name, allow_patterns=wanted))
    given = json.loads((folder / "config.json").read_bytes())
    if unlike := [key for key, value in FIXED.items() if given.get(key, value) != value]:
        raise ValueError(f"this Llama cannot run {name}'s {unlike[0]}, {given[unlike[0]]}")
    if missing := [each.name for each in fields(Config) if each.name not in given]:
        raise ValueError(f"the config.json of {name} lacks {', '.join(missing)}")
    model = Llama(Config(**{each.name: given[each.name] for each in fields(Config)}))
    index = folder / "model.safetensors.index.json"
    saved = tt.load(index if index.exists() else folder / "model.safetensors")
    weights = {key.removeprefix("model."): value for key, value in saved.items()}
    if model.config.tie_word_embeddings:
        weights["lm_head.weight"] = weights["embed_tokens.weight"]
    model.load_state_dict(weights)
    return model, Tokenizer.from_file(str(folder / "tokenizer.json")).compile()


def load_adapter(model: Llama, path: Path) -> None:
    saved = tt.load(path, map_location="cpu")
    if not isinstance(saved, dict) or saved.keys() != {"rank", "adapter"}:
        raise ValueError(f"{path} was not written by `train`")
    model.add_adapter(saved["rank"])
    if shapes(saved["adapter"]) != shapes(model.adapter()):
        raise ValueError(f"{path} was trained for a model of other sizes")
    model.load_state_dict(saved["adapter"], strict=False)


def shapes(tensors: dict[str, Tensor]) -> dict[str, tuple[int, ...]]:
    return {name: tensor.shape for name, tensor in tensors.items()}


def encoded(tokenizer: CompiledTokenizer, text: str) -> list[int]:
    return tokenizer.encode(text).ids


def end_token(tokenizer: CompiledTokenizer) -> int:
    end, *others = encoded(tokenizer, END)
    if others:
        raise ValueError(f"the model was not tuned for conversations that end in {END}")
    return end


class Example(NamedTuple):
    prompt: list[int]
    response: list[int]


def read_examples(path: Path, tokenizer: CompiledTokenizer, context: int) -> list[Example]:
    examples = []
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except ValueError as error:
            raise ValueError(f"line {number} of {path} is not JSON in UTF-8: {error}") from None
        match record:
            case {"prompt": str(prompt), "response": str(response)}:
                answer = [*encoded(tokenizer, response), end_token(tokenizer)]
                examples.append(Example(encoded(tokenizer, PROMPT.format(prompt)), answer))
            case _:
                raise ValueError(f'line {number} of {path} needs a "prompt" and a "response"')
        if sum(map(len, examples[-1])) > context:
            raise ValueError(f"line {number} of {path} is over the model's {context} tokens")
    if not examples:
        raise ValueError(f"{path} has no examples")
    return examples


def padded(examples: list[Example]) -> tuple[Tokens[int, int], Tokens[int, int]]:
    """Tokens, and the label of each: the next token, where that is part of a response."""
    length = max(len(prompt) + len(response) for prompt, response in examples)
    # The padding comes last, so no real token attends to it.
    tokens = tt.zeros(len(examples), length, dtype=tt.int64)
    labels = tt.full_like(tokens, UNSCORED)
    for row, (prompt, response) in enumerate(examples):
        end = len(prompt) + len(response)
        tokens[row, :end] = tt.tensor(prompt + response)
        labels[row, len(prompt) : end] = tt.tensor(response)
    return tokens[:, :-1], labels[:, 1:]


def batch_loss(
    model: Llama, tokens: Tokens[B, T], labels: Tokens[B, T]
) -> Tensor[Float32, Shape[()]]:
    scored = labels != UNSCORED  # only these need logits, which are the largest activations
    logits = model.lm_head(model(tokens)[scored].unsqueeze(0))[0]
    return F.cross_entropy(logits.float(), labels[scored])


def train(args: argparse.Namespace, device: tt.device) -> None:
    path = args.adapter
    if path.is_dir() or not path.parent.is_dir() or path.suffix != ".safetensors":
        raise ValueError("--adapter must be a .safetensors file in a folder that exists")
    model, tokenizer = load_pretrained(args.model)
    examples = read_examples(args.examples, tokenizer, model.config.max_position_embeddings)
    model.to(device).add_adapter(args.rank)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    print(f"{len(examples):,} examples; training {sum(p.numel() for p in trained):,} parameters")

    optimizer = tt.optim.AdamW(trained, lr=args.learning_rate)
    scheduler = CosineAnnealingLR(optimizer, T_max=args.steps)
    loader = DataLoader(examples, args.batch_size, shuffle=True, collate_fn=padded)
    batches = islice(chain.from_iterable(repeat(loader)), args.steps)
    for step, (tokens, labels) in enumerate(batches, 1):
        loss = batch_loss(model, tokens.to(device), labels.to(device))
        optimizer.zero_grad()
        loss.backward()
        if not optimizer.gradients_are_finite():
            raise ValueError("the gradients are not finite, so nothing is saved: lower the rate")
        nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        scheduler.step()
        print(f"step {step}: loss {loss.item():.3f}", flush=True)
    tt.save({"rank": args.rank, "adapter": model.adapter()}, path)
    print(f"saved {path}")


def generate(args: argparse.Namespace, device: tt.device) -> None:
    model, tokenizer = load_pretrained(args.model)
    if args.adapter is not None:
        load_adapter(model, args.adapter)
    prompt, end = encoded(tokenizer, PROMPT.format(args.prompt)), end_token(tokenizer)
    if len(prompt) > (context := model.config.max_position_embeddings):
        raise ValueError(f"the prompt has {len(prompt)} tokens, and the model reads {context}")
    tokens = islice(continuation(model.to(device), prompt), args.tokens)
    stream = tokenizer.decode_stream(skip_special_tokens=True)
    for token in takewhile(lambda token: token != end, tokens):
        print(stream.step(token) or "", end="", flush=True)
    print()


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def rate(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("must be above 0")
    return float(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="{generate,train}")
    with_defaults = argparse.ArgumentDefaultsHelpFormatter

    writing = commands.add_parser("generate", help="answer a prompt", formatter_class=with_defaults)
    writing.set_defaults(run=generate)
    add = writing.add_argument
    add("prompt", help="what to ask")
    add("--adapter", type=Path, help="a file from train")
    add("--tokens", type=count, default=100, help="the most to write")

    training = commands.add_parser("train", help="learn answers", formatter_class=with_defaults)
    training.set_defaults(run=train)
    add = training.add_argument
    add("examples", type=Path, help='JSON lines, each with a "prompt" and a "response"')
    add("--adapter", type=Path, default="adapter.safetensors", help="where the adapter goes")
    add("--rank", type=count, default=8, help="of the change to each matrix")
    add("--steps", type=count, default=30, help="training steps")
    add("--batch-size", type=count, default=4, help="examples in a step")
    add("--learning-rate", type=rate, default=3e-3, help="at the start")

    for command in (writing, training):
        command.add_argument("--model", default=PRETRAINED, help="a name on the Hub, or a folder")
        command.add_argument("--seed", type=int, default=0, help="for all that is random")
        command.add_argument("--device", default="cpu", help="cpu or cuda")
    args = parser.parse_args()
    if isinstance(sys.stdout, io.TextIOWrapper):  # whose encoding may lack some characters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        tt.manual_seed(args.seed)
        args.run(args, tt.device(args.device))
    except (OSError, ValueError, tt.DeviceError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("\ninterrupted")


if __name__ == "__main__":
    main()
