"""A Mono or Siamese model: its tokenizer, its network, its label and any LoRA adapters."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from mtqe.config import Settings
from mtqe.data.labels import Label
from mtqe.errors import UserError
from mtqe.files import sha256
from mtqe.models import folder as folders
from mtqe.models import hub
from mtqe.models.encoder import backbones
from mtqe.models.encoder.regressors import Regressor, RegressorSettings, regressor
from mtqe.models.encoder.tokenizer import EncodedTexts, EncoderTokenizer
from mtqe.models.heads import HeadSwitches


class LoRALinear(nn.Module):
    def __init__(self, base: nn.Linear, rank: int) -> None:
        super().__init__()
        self.base = base
        self.down = nn.Linear(base.in_features, rank, bias=False)
        self.up = nn.Linear(rank, base.out_features, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, x: Tensor) -> Tensor:
        return self.base(x) + self.up(self.down(x))


def _children(module: nn.Module, kind: type) -> list[tuple[nn.Module, str]]:
    return [
        (parent, name)
        for parent in module.modules()
        for name, child in parent.named_children()
        if isinstance(child, kind)
    ]


def _adapt(module: nn.Module, rank: int) -> None:
    """Give every linear layer an adapter."""
    for parent, name in _children(module, nn.Linear):
        setattr(parent, name, LoRALinear(getattr(parent, name), rank))


def _adapter_names(module: nn.Module) -> set[str]:
    """Of the adapters' weights."""
    adapted = (name for name, one in module.named_modules() if isinstance(one, LoRALinear))
    return {f"{name}.{part}.weight" for name in adapted for part in ("down", "up")}


def merge_adapters(module: nn.Module) -> None:
    """Fold the adapters into their matrices, after which they cost nothing."""
    for parent, name in _children(module, LoRALinear):
        adapted = getattr(parent, name)
        with torch.no_grad():
            merged = torch.addmm(adapted.base.weight, adapted.up.weight, adapted.down.weight)
        adapted.base.weight = nn.Parameter(merged)
        setattr(parent, name, adapted.base)


TOKENIZER_FILE = "tokenizer.json"
WEIGHTS_FILE = "network.safetensors"


class Adapter(Settings):
    """A folder with this holds only what was trained. The rest is in the hub's cache."""

    backbone: str  # As `hf:org/name@commit`. With no commit, it is the main branch.
    sha256: str  # Of the backbone's weights, whatever files they came in.
    tokenizer_sha256: str | None  # Of the backbone's file. Where it has none, the folder does.
    rank: int
    frozen_layers: int


class Architecture(HeadSwitches):
    regressor: RegressorSettings
    encoder: backbones.Config
    max_tokens: int
    adapter: Adapter | None = None


def _weights_hash(encoder: nn.Module) -> str:
    digest = hashlib.sha256()
    for _, weight in sorted(encoder.named_parameters()):
        digest.update(weight.detach().contiguous().numpy().data)
    return digest.hexdigest()


def _tokenizer_hash(backbone: Path) -> str | None:
    return sha256(backbone / TOKENIZER_FILE) if (backbone / TOKENIZER_FILE).is_file() else None


def add_adapters(network: Regressor, rank: int, frozen_layers: int) -> None:
    for reader in network.readers:
        reader.encoder.requires_grad_(False)
        for layer in reader.encoder.layers[frozen_layers:]:
            _adapt(layer, rank)


@dataclass(frozen=True)
class EncoderModel:
    tokenizer: EncoderTokenizer
    architecture: Architecture
    network: Regressor
    label: Label | None = None

    @classmethod
    def on_pretrained(cls, folder: Path, settings: RegressorSettings) -> Self:
        """An untrained head on the encoder in a Hugging Face folder."""
        config = backbones.read_config(folder, settings.layers)
        serialized, window = backbones.read_tokenizer(folder, config)
        architecture = Architecture(regressor=settings, encoder=config, max_tokens=window)
        network = regressor(settings, backbones.pretrained(folder, config), config)
        return cls(EncoderTokenizer(serialized, window), architecture, network)

    def as_adapter(self, backbone: str, rank: int, frozen_layers: int) -> Self:
        """To be saved without what it has from this hub model, which it has not changed yet."""
        folder, tokenizer = hub.locate(backbone), self.tokenizer
        adapter = Adapter(
            backbone=hub.pinned(backbone),
            sha256=_weights_hash(self.network.readers[0].encoder),
            tokenizer_sha256=_tokenizer_hash(folder),
            rank=rank,
            frozen_layers=frozen_layers,
        )
        if adapter.tokenizer_sha256:
            tokenizer = _tokenizer(folder / TOKENIZER_FILE, self.architecture)
        architecture = self.architecture.model_copy(update={"adapter": adapter})
        return replace(self, tokenizer=tokenizer, architecture=architecture)

    def merged(self) -> Self:
        """With any adapters folded into the network, which this takes over."""
        merge_adapters(self.network)
        self.network.requires_grad_()
        return replace(self, architecture=self.architecture.model_copy(update={"adapter": None}))

    @property
    def heads(self) -> list[str]:
        return list(self.network.heads)

    def encode(self, sources: Sequence[str], translations: Sequence[str]) -> EncodedTexts:
        settings = self.architecture.regressor
        joined = settings.kind == "mono"
        return self.tokenizer.encode(sources, translations, joined, settings.separate_encoders)

    def save(
        self, folder: Path, provenance: Mapping[str, Any], others: folders.Files = folders.NO_FILES
    ) -> None:
        if adapter := self.architecture.adapter:
            weights = {k: w.half() if w.dim() > 1 else w for k, w in _own(self.network).items()}
        else:
            merge_adapters(self.network)
            weights = self.network.state_dict()
        files = {WEIGHTS_FILE: save({name: w.contiguous() for name, w in weights.items()})}
        if not (adapter and adapter.tokenizer_sha256):
            files[TOKENIZER_FILE] = self.tokenizer.serialized.encode()
        kind = self.architecture.regressor.kind
        architecture = self.architecture.model_copy(update=self.network.head_switches)
        folders.write_folder(
            folder, kind, architecture, self.label, {**files, **others}, provenance
        )

    @classmethod
    def load(cls, stored: folders.ModelFolder) -> Self:
        folder, description = stored.folder, stored.description
        architecture = Architecture.model_validate(description.architecture)
        config = architecture.encoder
        weights, borrowed = load_file(stored.file(WEIGHTS_FILE)), None
        if adapter := architecture.adapter:
            # If it is trained further, the new folder names the commit that was used.
            adapter = adapter.model_copy(update={"backbone": hub.pinned(adapter.backbone)})
            architecture = architecture.model_copy(update={"adapter": adapter})
            cached = hub.locate(adapter.backbone)
            backbone = backbones.pretrained(cached, config)
            borrowed = cached / TOKENIZER_FILE if adapter.tokenizer_sha256 else None
            if _weights_hash(backbone) != adapter.sha256 or (
                borrowed and _tokenizer_hash(cached) != adapter.tokenizer_sha256
            ):
                raise UserError(
                    f"{hub.unpinned(adapter.backbone)} is not as it was when {folder} was "
                    f"trained. It was read from {cached}"
                )
            network = _network(architecture, backbone)
            add_adapters(network, adapter.rank, adapter.frozen_layers)
            own, weights = _own(network), {k: w.float() for k, w in weights.items()}
            weights |= {k: v for k, v in network.state_dict().items() if k not in own}
        else:
            network = _network(architecture, backbones.blank(config))
        network.load_state_dict(weights, assign=True)
        tokenizer = _tokenizer(borrowed or stored.file(TOKENIZER_FILE), architecture)
        return cls(tokenizer, architecture, network.eval(), description.label)


def _tokenizer(path: Path, architecture: Architecture) -> EncoderTokenizer:
    return EncoderTokenizer(path.read_text(encoding="utf-8"), architecture.max_tokens)


def _network(architecture: Architecture, encoder: backbones.Encoder) -> Regressor:
    network = regressor(architecture.regressor, encoder, architecture.encoder)
    network.set_heads(architecture.heads)
    return network


def _own(network: nn.Module) -> dict[str, Tensor]:
    """All that an adapted network does not have from its backbone."""
    adapters = _adapter_names(network)
    weights = network.state_dict().items()
    return {name: one for name, one in weights if name in adapters or ".encoder." not in name}
