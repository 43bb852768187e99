"""The GPUs that this machine has, and whether torch can train on them."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import torch

PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA, _DISPLAY_CLASS = "0x10de", "0x03"


def hidden() -> bool:
    """Whether the environment asks for the CPU."""
    return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")


def nvidia_present() -> bool:
    """The bus shows a card that has no driver, and nvidia-smi one in WSL, which has no bus."""
    for device in PCI_DEVICES.glob("*"):
        with suppress(OSError):
            vendor, kind = ((device / name).read_text().strip() for name in ("vendor", "class"))
            if vendor == _NVIDIA and kind.startswith(_DISPLAY_CLASS):
                return True
    try:
        listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return listed.stdout.startswith(b"GPU ")


def _has_kernels(capability: tuple[int, int]) -> bool:
    """A binary serves later cards of its own generation, and PTX serves all later cards."""
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return not built or any(
        (int(major), int(minor)) <= capability and (kind != "sm" or int(major) == capability[0])
        for kind, major, minor in built
    )


def fault() -> str | None:
    """Why a GPU that is here cannot be used. It takes no memory on any of them."""
    build = f"torch {torch.__version__}"
    if not torch.cuda.is_available():
        if not nvidia_present():
            return None
        if not torch.version.cuda:
            return f"{build} is built without CUDA. Install one that is built with it"
        return f"{build} cannot reach it. See to the driver and to CUDA_VISIBLE_DEVICES"
    for number in range(torch.cuda.device_count()):
        try:
            capability = torch.cuda.get_device_capability(number)
        except RuntimeError as error:
            reason = str(error).partition("\n")[0]
            return f"CUDA does not start ({reason}). See to the driver"
        if not _has_kernels(capability):
            return (
                f"{build} has no kernels for GPU {number}, of compute capability "
                f"{capability[0]}.{capability[1]}. Install one that has"
            )
    return None
