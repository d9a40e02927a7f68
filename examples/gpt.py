"""A GPT: train it on the characters of a text file, or load GPT-2, and generate text."""

import argparse
import io
import json
import math
import sys
import unicodedata
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypeVar

import webencodings
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, Int64, Shape, Tensor, nn
from typedtensor.data import DataLoader, RandomSampler, TensorDataset
from typedtensor.train import DivergenceError, Loss, Trainer

PRETRAINED = ("distilbert/distilgpt2", "openai-community/gpt2")

B = TypeVar("B", bound=int)
T = TypeVar("T", bound=int)


class Vocabulary(tt.Dim): ...


class Width(tt.Dim): ...


class Heads(tt.Dim): ...


Tokens: TypeAlias = Tensor[Int64, Shape[B, T]]
Hidden: TypeAlias = Tensor[Float32, Shape[B, T, Width]]
Text: TypeAlias = Tensor[Int64, Shape[int]]
Passages: TypeAlias = tuple[Tokens[int, int]]
PerHead: TypeAlias = Tensor[Float32, Shape[int, Heads, int, int]]


@dataclass(frozen=True)
class Config:
    vocabulary: int
    context: int = 64
    width: int = 128
    heads: int = 4
    layers: int = 4
    dropout: float = 0.0


class Cache:
    """The keys and values of the `length` tokens that a model has already read."""

    def __init__(self) -> None:
        self.length = 0
        self.layers: dict[nn.Module, tuple[PerHead, PerHead]] = {}

    def extend(self, layer: nn.Module, keys: PerHead, values: PerHead) -> tuple[PerHead, PerHead]:
        if layer in self.layers:
            old_keys, old_values = self.layers[layer]
            keys, values = tt.cat([old_keys, keys], dim=2), tt.cat([old_values, values], dim=2)
        self.layers[layer] = keys, values
        return keys, values


# The attributes have the names that GPT-2's weights have.
class Attention(nn.Module):
    def __init__(self, width: Width, heads: Heads) -> None:
        super().__init__()
        if width % heads:
            raise ValueError(f"a width of {width} does not divide among {heads} heads")
        self.heads = heads
        self.c_attn = nn.Linear(width, 3 * width)
        self.c_proj = nn.Linear(width, width)

    def forward(self, x: Hidden[B, T], cache: Cache | None = None) -> Hidden[B, T]:
        b, t, width = x.shape
        q, k, v = self.c_attn(x).view(b, t, 3, self.heads, -1).permute(2, 0, 3, 1, 4).unbind()
        if cache is None:
            y = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        else:
            past = cache.length
            visible = tt.ones(t, past + t, dtype=tt.bool, device=x.device).tril(past).immutable()
            keys, values = cache.extend(self, k, v)
            y = F.scaled_dot_product_attention(q, keys, values, visible)
        return self.c_proj(y.transpose(1, 2).reshape(b, t, width))


class Block(nn.Module):
    def __init__(self, width: Width, heads: Heads, dropout: float) -> None:
        super().__init__()
        self.ln_1, self.ln_2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn = Attention(width, heads)
        self.mlp = nn.Sequential(
            {
                "c_fc": nn.Linear(width, 4 * width),
                "gelu": nn.GELU(approximate="tanh"),
                "c_proj": nn.Linear(4 * width, width),
            }
        )
        self.drop = nn.Dropout(dropout)

    def forward(self, x: Hidden[B, T], cache: Cache | None = None) -> Hidden[B, T]:
        x = x + self.drop(self.attn(self.ln_1(x), cache))
        return x + self.drop(self.mlp(self.ln_2(x)))


class GPT(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        width, heads = Width(config.width), Heads(config.heads)
        self.wte = nn.Embedding(Vocabulary(config.vocabulary), width)
        self.wpe = nn.Embedding(config.context, width)
        self.h = nn.ModuleList(Block(width, heads, config.dropout) for _ in range(config.layers))
        self.ln_f = nn.LayerNorm(width)
        for name, parameter in self.named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(parameter)
            elif parameter.ndim == 2:
                # Each layer adds two projections to one stream, so those start smaller.
                addends = 2 * config.layers if "c_proj" in name else 1
                nn.init.normal_(parameter, std=0.02 / math.sqrt(addends))

    def forward(
        self, tokens: Tokens[B, T], cache: Cache | None = None
    ) -> Tensor[Float32, Shape[B, T, Vocabulary]]:
        """The logits of the token after each. With a cache, `tokens` follow those that it holds."""
        start = 0 if cache is None else cache.length
        x = self.wte(tokens) + self.wpe(tt.arange(tokens.shape[1], device=tokens.device) + start)
        for block in self.h:
            x = block(x, cache)
        if cache is not None:
            cache.length += tokens.shape[1]
        return F.linear(self.ln_f(x), self.wte.weight)


def pick(logits: Tensor[Float32, Shape[Vocabulary]], temperature: float, top_k: int) -> int:
    """Draw one of the `top_k` likeliest tokens, or at a temperature of 0 take the likeliest."""
    if temperature == 0:
        return logits.argmax().item()
    best, tokens = logits.topk(min(top_k, len(logits)))
    chances = ((best - best[0]).double() / temperature).softmax(dim=0)
    return tokens[tt.multinomial(chances, 1)].item()


def continuation(
    model: GPT, prompt: Sequence[int], temperature: float = 0, top_k: int = 50
) -> Iterator[int]:
    """The tokens that follow a prompt, without end."""
    model.eval()
    context, device = model.config.context, model.wte.weight.device
    tokens, cache = list(prompt), Cache()
    unread = tokens[-context:]
    while True:
        if cache.length == context:
            # Positions are absolute, so a full cache cannot slide: start from its later half.
            unread, cache = tokens[-context // 2 :], Cache()
        with tt.no_grad():
            logits = model(tt.tensor([unread], device=device), cache)[0, -1]
        unread = [pick(logits, temperature, top_k)]
        tokens += unread
        yield unread[0]


class Codec(NamedTuple):
    encode: Callable[[str], list[int]]
    decode: Callable[[int], str]  # given the tokens in turn; a character may take several
    end: int | None = None


def tidied(text: str) -> str:
    """The text with one spelling of line ends and of accents, whatever system it came from."""
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n"))


def character_codec(alphabet: str) -> Codec:
    numbers = {character: number for number, character in enumerate(alphabet)}

    def encode(text: str) -> list[int]:
        text = tidied(text)
        if strangers := "".join(sorted(set(text) - set(alphabet))):
            raise ValueError(f"the model's training text had none of {strangers!r}")
        return [numbers[character] for character in text]

    return Codec(encode, lambda token: alphabet[token])


def load_gpt2(name: str) -> tuple[GPT, Codec]:
    given = json.loads(Path(hf_hub_download(name, "config.json")).read_bytes())
    sizes = ("vocab_size", "n_positions", "n_embd", "n_head", "n_layer")
    model = GPT(Config(*(given[size] for size in sizes)))
    saved = tt.load(hf_hub_download(name, "model.safetensors"))
    saved = {key.removeprefix("transformer."): value for key, value in saved.items()}
    # GPT-2's files hold the blocks' matrices as (in, out), and also masks that we do not need.
    model.load_state_dict(
        {key: saved[key].t() if key.startswith("h.") else saved[key] for key in model.state_dict()}
    )
    tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json")).compile()
    stream = tokenizer.decode_stream(skip_special_tokens=True)
    return model, Codec(
        lambda text: tokenizer.encode(text).ids,
        lambda token: stream.step(token) or "",
        given["eos_token_id"],
    )


def load_trained(path: Path) -> tuple[GPT, Codec]:
    if not path.is_file():
        raise ValueError(f"{path} is no file from `train`, nor {' or '.join(PRETRAINED)}")
    saved = tt.load(path, map_location="cpu")
    if not isinstance(saved, dict) or saved.keys() != {"config", "alphabet", "model"}:
        raise ValueError(f"{path} was not written by `train`")
    model = GPT(Config(**saved["config"]))
    model.load_state_dict(saved["model"])
    return model, character_codec(saved["alphabet"])


def read_text(path: Path, encoding: str) -> str:
    advice = "save it as UTF-8, or name its encoding, as in --encoding cp1252 or utf-16le"
    try:
        text, _ = webencodings.decode(path.read_bytes(), encoding, errors="strict")
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"cannot read {path}: {error}; {advice}") from None
    if "\0" in text:
        raise ValueError(f"{path} has null characters, which no text has; {advice}")
    return tidied(text)


def random_passages(
    text: Text, context: int, batch_size: int, batches: int
) -> DataLoader[Passages]:
    passages = TensorDataset(text.unfold(0, context + 1, 1))
    sampler = RandomSampler(passages, replacement=True, num_samples=batches * batch_size)
    return DataLoader(passages, batch_size, sampler=sampler)


def next_token_loss(model: GPT, batch: Passages) -> Loss:
    (passages,) = batch
    return F.cross_entropy(model(passages[:, :-1]).flatten(0, 1), passages[:, 1:].flatten())


def train(args: argparse.Namespace, device: tt.device) -> None:
    text = read_text(args.text, args.encoding)
    if len(text) < (least := 10 * (args.context + 1)):
        raise ValueError(
            f"{args.text} has {len(text):,} characters; --context {args.context} needs {least:,}"
        )
    if args.model.is_dir() or not args.model.parent.is_dir() or args.model.suffix != ".safetensors":
        raise ValueError("--model must be a .safetensors file in a folder that exists")
    alphabet = "".join(sorted(set(text)))
    tokens = tt.tensor(character_codec(alphabet).encode(text)).immutable()
    training, held_out = tokens[: -(len(text) // 10)], tokens[-(len(text) // 10) :]
    config = Config(len(alphabet), args.context, args.width, args.heads, args.layers, args.dropout)
    model = GPT(config)
    size = sum(parameter.numel() for parameter in model.parameters())
    print(f"{len(text):,} characters of {len(alphabet)} kinds; {size:,} parameters")

    trainer = Trainer(
        model,
        tt.optim.AdamW(model.parameters(), betas=(0.9, 0.99)),
        next_token_loss,
        device=device,
        clip_norm=1.0,
        schedule=tt.optim.OneCycle(args.learning_rate, total=args.steps),
        folder=args.run_dir,
        config={"model": config, "text": zlib.crc32(text.encode())},
    )
    history = trainer.fit(
        random_passages(training, args.context, args.batch_size, args.steps),
        random_passages(held_out, args.context, args.batch_size, 10),
        steps=args.steps,
        log_every=10,
    )
    if trainer.is_main:
        saved = {"config": asdict(config), "alphabet": alphabet, "model": model.state_dict()}
        tt.save(saved, args.model)
        print(f"held-out loss {history[-1]['val_loss']:.3f}; saved {args.model}")


def generate(args: argparse.Namespace, device: tt.device) -> None:
    if any(unicodedata.category(character) == "Cs" for character in args.prompt):
        raise ValueError(f"--prompt has bytes that are no {sys.getfilesystemencoding()} text")
    is_gpt2 = args.model in PRETRAINED
    model, codec = load_gpt2(args.model) if is_gpt2 else load_trained(Path(args.model))
    prompt = codec.encode(args.prompt) or [codec.end or 0]
    tokens = continuation(model.to(device), prompt, args.temperature, args.top_k)
    print(args.prompt, end="", flush=True)
    for token in takewhile(lambda token: token != codec.end, islice(tokens, args.tokens)):
        print(codec.decode(token), end="", flush=True)
    print()


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def amount(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError("must be 0 or more")
    return float(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="{train,generate}")
    with_defaults = argparse.ArgumentDefaultsHelpFormatter

    training = commands.add_parser("train", help="learn a text", formatter_class=with_defaults)
    training.set_defaults(run=train)
    add = training.add_argument
    add("text", type=Path, help="a text file; its last tenth is held out")
    add("--encoding", default="utf-8", help="the file's, unless it has a byte-order mark")
    add("--model", type=Path, default="gpt.safetensors", help="where the model goes")
    add("--run-dir", type=Path, help="a folder for a log, and a checkpoint to go on from")
    add("--steps", type=count, default=1000, help="training steps")
    add("--batch-size", type=count, default=32, help="passages in a step")
    add("--learning-rate", type=amount, default=3e-3, help="at its peak")
    add("--context", type=count, default=Config.context, help="characters that the model sees")
    add("--width", type=count, default=Config.width, help="features of each character")
    add("--heads", type=count, default=Config.heads, help="attention heads")
    add("--layers", type=count, default=Config.layers, help="blocks")
    add("--dropout", type=amount, default=Config.dropout, help="for each block's outputs")

    writing = commands.add_parser("generate", help="write text", formatter_class=with_defaults)
    writing.set_defaults(run=generate)
    add = writing.add_argument
    add("--model", default=PRETRAINED[0], help=f"a file from train, or {' or '.join(PRETRAINED)}")
    add("--prompt", default="", help="the text to go on from")
    add("--tokens", type=count, default=100, help="the most to write")
    add("--temperature", type=amount, default=0.8, help="0 always takes the likeliest token")
    add("--top-k", type=count, default=50, help="how many of the likeliest tokens to draw from")

    for command in (training, writing):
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
    except DivergenceError as error:
        sys.exit(f"error: {error}, so no model is saved: lower --learning-rate")
    except KeyboardInterrupt:
        sys.exit("\ninterrupted")


if __name__ == "__main__":
    main()
