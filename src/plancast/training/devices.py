"""Where a network runs, and in what precision."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch

from plancast.errors import ModelError
from plancast.training import launch
from plancast.training.parts import Accessors

PRECISIONS = ("auto", "float32", "bfloat16", "float16")


def choose_devices(name: str, devices: int | Sequence[str] | None) -> list[str]:
    """Return the device of each rank on this machine: `devices`, or as many of the kind `name`.

    The name "auto" is CUDA where there is one, else the CPU.
    """
    present = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if ("cuda:0" if name == "cuda" else name) not in present:
        raise ModelError(f'device is {name!r}, but this machine has {present}. Give "auto".')
    if devices is None and (name != "cuda" or launch.size() == 1):
        return [name] * launch.local_size()  # under torchrun, each rank may name its own GPU

    devices = devices or launch.local_size()
    if isinstance(devices, Sequence):
        names = list(devices)
    else:
        names = [f"cuda:{index}" if name == "cuda" else name for index in range(devices)]
    gpus = [each for each in names if each != "cpu"]
    if not set(names) <= set(present):
        raise ModelError(
            f"Training needs the devices {names}, but this machine has {present}. "
            'Ask for fewer, or give device="cpu".'
        )
    if gpus and len(set(gpus)) < len(names):
        raise ModelError(f"The ranks would run on {names}. Give each its own GPU, or all the CPU.")
    if launch.size() > 1 and len(names) != launch.local_size():
        raise ModelError(
            f"devices is {devices!r}, but torchrun started {launch.local_size()} ranks on this "
            "machine. Leave out devices=."
        )
    return names


def random_state(module: torch.nn.Module) -> Accessors:
    """Return the random generators that `module` draws from, as a part of a checkpoint."""
    gpus = list(dict.fromkeys(each.device for each in module.parameters() if each.is_cuda))

    def put(states: list[torch.Tensor]) -> None:
        torch.set_rng_state(states[0])
        for gpu, state in zip(gpus, states[1:], strict=False):
            torch.cuda.set_rng_state(state, gpu)

    return Accessors(lambda: [torch.get_rng_state(), *map(torch.cuda.get_rng_state, gpus)], put)


class Precision:
    """Mixed precision on one device: float32 weights, and products in a shorter type.

    Parameters
    ----------
    name
        "auto" is float16 on CUDA. On a CPU it is bfloat16 where the network is `wide` and the
        processor has bfloat16 instructions, which is where it was measured to be faster, and
        otherwise float32. Timing each run instead would let chance change the results.
    """

    def __init__(self, device: torch.device, name: str = "auto", *, wide: bool = False) -> None:
        if name not in PRECISIONS:
            raise ModelError(f"precision is {name!r}. Give one of {PRECISIONS}.")
        if name == "auto" and device.type == "cuda":
            name = "float16"
        elif name == "auto":
            name = "bfloat16" if wide and _cpu_has_bfloat16() else "float32"
        self.device, self.dtype = device, getattr(torch, name)
        # Small gradients vanish in float16 unless the loss is scaled up first.
        self.scaler = torch.amp.GradScaler(device.type, enabled=name == "float16")

    def autocast(self) -> AbstractContextManager[Any]:
        """Return the context in which to compute a loss."""
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)


def weights_of(module: torch.nn.Module) -> dict[str, np.ndarray]:
    """Return a module's state as arrays that belong to no device."""
    return {name: value.detach().cpu().numpy() for name, value in module.state_dict().items()}


def set_weights(module: torch.nn.Module, weights: dict[str, np.ndarray]) -> None:
    """Put the result of `weights_of` in a module, on whichever device it is."""
    module.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})


def _cpu_has_bfloat16() -> bool:
    capabilities: Any = getattr(torch.cpu, "get_capabilities", dict)()  # absent from older torch
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
