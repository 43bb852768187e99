"""What this machine computes on, and in which precision."""

import ctypes
import os
import platform
import sys

import torch

from mtqe.errors import UserError
from mtqe.models.inference import has_bf16
from mtqe.training import cards
from mtqe.training.recipe import Device, TrainingRecipe


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def cpu_was_asked_for(device: Device) -> bool:
    return device == "cpu" or (device == "auto" and cards.hidden())


def gpus(device: Device) -> int:
    """How many GPUs training uses on this machine. It never passes one over by itself."""
    if cpu_was_asked_for(device):
        return 0
    if not cards.hidden() and (fault := cards.fault()):
        raise UserError(f"There is a GPU, but {fault}, or set device=cpu.")
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if device == "cuda" and not count:
        raise UserError("The recipe has device=cuda, but torch finds no GPU. Set device=cpu.")
    return count


def compute_dtype(recipe: TrainingRecipe, device: torch.device) -> torch.dtype:
    if recipe.precision != "auto":
        return torch.bfloat16 if recipe.precision == "bf16" else torch.float32
    return torch.bfloat16 if has_bf16(device) else torch.float32


def tune_process() -> None:
    """Settings of the whole process, so only a command that is about to train applies them."""
    # Vanishing gradients reach denormal numbers, on which a CPU is a hundred times slower.
    torch.set_flush_denormal(True)
    # cuDNN's attention makes a plan for each new shape, and nearly every batch has one.
    torch.backends.cuda.enable_cudnn_sdp(False)
    if platform.libc_ver()[0] == "glibc":
        # Keep freed tensors' memory, or every step faults the same pages in again.
        trim_threshold, most_mappings = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, -1)
        libc.mallopt(most_mappings, 0)
