"""The models. They were chosen before any was tried, and one that fails stays in the list."""

import re
from argparse import ArgumentTypeError
from collections.abc import Collection
from typing import Final, NamedTuple


class Package(NamedTuple):
    name: str
    version: str
    # Packages of PyTorch code that its models call, and which are therefore ported with it.
    companions: tuple[str, ...] = ()


class Model(NamedTuple):
    """Lines of PyTorch code that build a model and call it."""

    package: Package
    name: str
    imports: str
    build: str
    arguments: str

    @property
    def construction(self) -> str:
        """A program that leaves the model in `model`."""
        return f"import torch\n{self.imports}\n\nmodel = {self.build}\n"

    @property
    def call(self) -> str:
        """An expression that calls it."""
        return f"model({self.arguments})"


VIT: Final = Package("vit-pytorch", "1.26.11")
DIFFUSION: Final = Package("denoising-diffusion-pytorch", "2.3.4")
TIMM: Final = Package("timm", "1.0.31")
# This one was first tried after the library had been made to run the other three.
HELD_OUT: Final = Package("pytorchcv", "0.0.74")


def _images(size: int, count: int = 2) -> str:
    return f"torch.randn({count}, 3, {size}, {size})"


def _vit(module: str, name: str, options: str, arguments: str = _images(32)) -> Model:
    imports = f"from vit_pytorch.{module} import {name}"
    return Model(VIT, module, imports, f"{name}(num_classes=10, {options})", arguments)


_PATCHES: Final = "image_size=32, patch_size=8"
_PLAIN: Final = "dim=32, depth=2, heads=2, mlp_dim=48"
_VIDEO: Final = "image_size=16, image_patch_size=8, frames=4, frame_patch_size=2"
_ENCODER: Final = f"encoder=ViT(num_classes=10, pool='mean', {_PATCHES}, {_PLAIN})"

_VITS: Final = [
    _vit("vit", "ViT", f"{_PATCHES}, {_PLAIN}"),
    _vit("simple_vit", "SimpleViT", f"{_PATCHES}, {_PLAIN}"),
    _vit("simple_vit_with_fft", "SimpleViT", f"{_PATCHES}, freq_patch_size=8, {_PLAIN}"),
    _vit("deepvit", "DeepViT", f"{_PATCHES}, {_PLAIN}"),
    _vit("cait", "CaiT", f"{_PATCHES}, {_PLAIN}, cls_depth=1"),
    _vit("xcit", "XCiT", f"{_PATCHES}, {_PLAIN}, cls_depth=1"),
    _vit("rvt", "RvT", f"{_PATCHES}, {_PLAIN}"),
    _vit("t2t", "T2TViT", f"image_size=32, {_PLAIN}, t2t_layers=((7, 4), (3, 2))"),
    _vit("vit_for_small_dataset", "ViT", f"{_PATCHES}, {_PLAIN}"),
    _vit("ats_vit", "ViT", f"{_PATCHES}, {_PLAIN}, max_tokens_per_depth=(8, 4)"),
    _vit("pit", "PiT", f"{_PATCHES}, dim=32, depth=(1, 1), heads=2, mlp_dim=48"),
    _vit("nest", "NesT", "image_size=32, patch_size=4, dim=16, heads=2, num_hierarchies=2, block_repeats=(1, 1)"),
    _vit("na_vit", "NaViT", f"{_PATCHES}, {_PLAIN}", "[[torch.randn(3, 32, 32), torch.randn(3, 16, 16)], [torch.randn(3, 16, 32)]]"),
    _vit("vit_3d", "ViT", f"{_VIDEO}, {_PLAIN}", "torch.randn(2, 3, 4, 16, 16)"),
    _vit("vivit", "ViViT", f"{_VIDEO}, dim=32, spatial_depth=1, temporal_depth=1, heads=2, mlp_dim=48", "torch.randn(2, 3, 4, 16, 16)"),
    _vit("cct", "CCT", "img_size=32, embedding_dim=32, num_layers=2, num_heads=2, mlp_ratio=2.0, dropout_rate=0.0, attention_dropout=0.0, stochastic_depth_rate=0.0"),
    _vit("cross_vit", "CrossViT", "image_size=32, sm_dim=16, lg_dim=32, sm_patch_size=8, lg_patch_size=16, sm_enc_mlp_dim=32, lg_enc_mlp_dim=32, depth=1, dropout=0.0, emb_dropout=0.0"),
    _vit("levit", "LeViT", "image_size=64, dim=(16, 24, 32), depth=1, heads=2, mlp_mult=2", _images(64, 8)),
    _vit("cvt", "CvT", "s1_emb_dim=16, s2_emb_dim=24, s3_emb_dim=32, s2_depth=1, s3_depth=1", _images(64, 4)),
    _vit("twins_svt", "TwinsSVT", ", ".join(f"s{i}_emb_dim={8 * i}, s{i}_local_patch_size=2, s{i}_global_k=2, s{i}_depth=1" for i in range(1, 5)), _images(64)),
    _vit("regionvit", "RegionViT", "dim=(16, 16, 32, 32), depth=(1, 1, 1, 1), window_size=2", _images(64)),
    _vit("crossformer", "CrossFormer", "dim=(32, 32, 64, 64), depth=(1, 1, 1, 1), global_window_size=(4, 2, 2, 1), local_window_size=2", _images(64)),
    _vit("scalable_vit", "ScalableViT", "dim=16, heads=(1, 2), depth=(1, 1), reduction_factor=(2, 1), window_size=(4, None)"),
    _vit("sep_vit", "SepViT", "dim=16, dim_head=8, heads=(1, 2), depth=(1, 1), window_size=7", _images(56)),
    _vit("max_vit", "MaxViT", "dim=16, dim_head=8, depth=(1, 1), window_size=2, dropout=0.0"),
    _vit("mobile_vit", "MobileViT", "image_size=(64, 64), dims=[16, 24, 32], channels=[8, 8, 16, 16, 16, 16, 24, 24, 32, 32, 48], depths=(1, 1, 1)", _images(64, 4)),
    Model(VIT, "mae", "from vit_pytorch import MAE, ViT", f"MAE({_ENCODER}, decoder_dim=16)", _images(32)),
]


def _diffusion(name: str, module: str, build: str, arguments: str) -> Model:
    classes = dict.fromkeys(re.findall(r"\b([A-Z]\w+)\(", build))
    imports = f"from denoising_diffusion_pytorch{module} import {', '.join(classes)}"
    return Model(DIFFUSION, name, imports, build, arguments)


_UNET: Final = "dim=16, dim_mults=(1, 2)"
_TIMED: Final = f"{_images(16)}, torch.rand(2)"
_PIXELS: Final = "torch.rand(2, 3, 16, 16)"
_KARRAS: Final = "dim=16, dim_max=32, channels=3, num_downsamples=1, num_blocks_per_stage=1, attn_res=(8,), attn_dim_head=8, dropout=0.0"

_DIFFUSERS: Final = [
    _diffusion("unet", "", f"Unet({_UNET})", _TIMED),
    _diffusion("unet_1d", "", f"Unet1D({_UNET})", "torch.randn(2, 3, 16), torch.rand(2)"),
    _diffusion("karras_unet", "", f"KarrasUnet(image_size=16, {_KARRAS})", _TIMED),
    _diffusion("karras_unet_1d", "", f"KarrasUnet1D(seq_len=16, {_KARRAS})", "torch.randn(2, 3, 16), torch.rand(2)"),
    _diffusion("karras_unet_3d", "", f"KarrasUnet3D(image_size=16, frames=4, {_KARRAS})", "torch.randn(2, 3, 4, 16, 16), torch.rand(2)"),
    _diffusion("uvit", ".simple_diffusion", f"UViT({_UNET}, vit_depth=1, vit_dropout=0.0)", _TIMED),
    _diffusion("guided_unet", ".classifier_free_guidance", f"Unet({_UNET}, num_classes=5)", f"{_TIMED}, torch.randint(0, 5, (2,))"),
    _diffusion("gaussian", "", f"GaussianDiffusion(Unet({_UNET}), image_size=16, timesteps=100)", _PIXELS),
    _diffusion("gaussian_1d", "", f"GaussianDiffusion1D(Unet1D({_UNET}), seq_length=16, timesteps=100)", "torch.rand(2, 3, 16)"),
    _diffusion("elucidated", "", f"ElucidatedDiffusion(Unet({_UNET}, random_fourier_features=True), image_size=16)", _PIXELS),
    _diffusion("continuous_time", "", f"ContinuousTimeGaussianDiffusion(Unet({_UNET}, learned_sinusoidal_cond=True), image_size=16)", _PIXELS),
    _diffusion("learned_variance", "", f"LearnedGaussianDiffusion(Unet({_UNET}, learned_variance=True), image_size=16, timesteps=100)", _PIXELS),
]


def _timm(name: str, options: str = "", size: int = 64) -> Model:
    build = f"{name}({', '.join(filter(None, ['num_classes=10', options]))})"
    return Model(TIMM, name, f"from timm.models import {name}", build, _images(size, 4))


_SHALLOW: Final = "img_size=64, depth=2"
_STAGES: Final = "img_size=64, embed_dim=24, depths=(2, 2), num_heads=(2, 4), window_size=4, drop_path_rate=0.0"

_TIMMS: Final = [
    _timm("resnet10t"),
    _timm("densenet121", "block_config=(2, 2, 2)"),
    _timm("mobilenetv3_small_050"),
    _timm("tf_efficientnetv2_b0"),
    _timm("regnety_002"),
    _timm("convnextv2_atto"),
    _timm("ghostnet_050", "drop_rate=0.0"),
    _timm("test_nfnet"),
    _timm("repvgg_a0"),
    _timm("dla46_c"),
    _timm("hrnet_w18_small"),
    _timm("skresnet18"),
    _timm("resnest14d"),
    _timm("inception_next_atto"),
    _timm("vit_tiny_patch16_224", _SHALLOW),
    _timm("deit_tiny_distilled_patch16_224", _SHALLOW),
    _timm("beit_base_patch16_224", f"{_SHALLOW}, embed_dim=48"),
    _timm("eva02_tiny_patch14_224", "img_size=56, depth=2", size=56),
    _timm("swin_tiny_patch4_window7_224", _STAGES),
    _timm("swinv2_tiny_window8_256", _STAGES),
    _timm("gmlp_ti16_224", "img_size=64"),
    _timm("poolformer_s12"),
    _timm("maxvit_pico_rw_256", "img_size=64"),
    _timm("mobilevit_xxs"),
    _timm("efficientvit_b0"),
    _timm("edgenext_xx_small"),
    _timm("pvt_v2_b0"),
    _timm("coat_lite_tiny", "img_size=64"),
    _timm("sequencer2d_s", "img_size=56, layers=[1, 1, 1, 1]", size=56),
    _timm("volo_d1_224", "img_size=64"),
]


def _held_out(module: str, name: str, size: int = 224) -> Model:
    return Model(HELD_OUT, name, f"from pytorchcv.models.{module} import {name}", f"{name}()", _images(size))


_HELD_OUTS: Final = [
    _held_out("preresnet", "preresnet10"),
    _held_out("seresnet", "seresnet10"),
    _held_out("cbamresnet", "cbam_resnet18"),
    _held_out("diaresnet", "diaresnet10"),
    _held_out("diracnetv2", "diracnet18v2"),
    _held_out("octresnet", "octresnet10_ad2"),
    _held_out("condensenet", "condensenet74_c8_g8"),
    _held_out("darknet", "darknet_tiny"),
    _held_out("squeezenext", "sqnxt23_w1"),
    _held_out("shufflenet", "shufflenet_g3_wd4"),
    _held_out("shufflenetv2", "shufflenetv2_wd2"),
    _held_out("menet", "menet108_8x1_g3"),
    _held_out("igcv3", "igcv3_wd4"),
    _held_out("dicenet", "dicenet_wd5"),
    _held_out("mixnet", "mixnet_s"),
    _held_out("hardnet", "hardnet39ds"),
    _held_out("pyramidnet_cifar", "pyramidnet110_a48_cifar10", 32),
    _held_out("shakeshakeresnet_cifar", "shakeshakeresnet20_2x16d_cifar10", 32),
    _held_out("xdensenet_cifar", "xdensenet40_2_k24_bc_cifar10", 32),
    _held_out("lwopenpose_cmupan", "lwopenpose2d_mobilenet_cmupan_coco", 64),
]

MODELS: Final = [*_VITS, *_DIFFUSERS, *_TIMMS, *_HELD_OUTS]


def known_name(name: str) -> str:
    """A package's or a model's name, from the command line."""
    if not by_package([name]):
        raise ArgumentTypeError(f"no package or model is called {name}")
    return name


def by_package(names: Collection[str]) -> dict[Package, list[Model]]:
    """The models that are named, or whose package is. No names mean all."""
    chosen: dict[Package, list[Model]] = {}
    for model in MODELS:
        if not names or model.name in names or model.package.name in names:
            chosen.setdefault(model.package, []).append(model)
    return chosen
