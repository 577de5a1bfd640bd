"""A classifier together with what is needed to feed it."""

import copy
import hashlib
import logging
import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache
from itertools import chain
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from advshape.core.fingerprint import fingerprint, tensor_bytes
from advshape.errors import InputError, unknown_name
from advshape.geometry.axes import to_z_up, turns
from advshape.kernels.backend import Backend
from advshape.kernels.scaling import in_unit_sphere
from advshape.models.adapters.choice import as_module
from advshape.models.adapters.exported import Exported, Signature
from advshape.models.operators.cuda import cuda_on_cpu
from advshape.models.outputs import class_scores
from advshape.models.zoo.network import FROM_FIRST, Network, Sampling
from advshape.plugins import checked

log = logging.getLogger(__name__)
BATCH_SIZE = 16
MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}


def centred(clouds: Tensor) -> Tensor:
    return clouds - clouds.mean(1, keepdim=True)


def unit_sphere(clouds: Tensor) -> Tensor:
    """Centre each of [batch, points, 3] on its mean, and scale its furthest point to 1."""
    return in_unit_sphere(clouds, torch.eye(3).to(clouds), Backend.EXACT)


PREPROCESSING: dict[str, Callable[[Tensor], Tensor]] = {
    "unit_sphere": unit_sphere,
    "centred": centred,
    "raw": torch.clone,
}


@cache
def _own_axes(up: str, front: float, device: torch.device) -> Tensor:
    return torch.from_numpy(turns(np.radians(front)) @ to_z_up(up)).float().to(device)


class Layout(NamedTuple):
    channels_first: bool
    normals: bool


def _declared(name: str, given: Any, fixed: Any) -> Any:
    if given is not None and fixed is not None and given != fixed:
        raise InputError(f"the exported graph fixes its {name.replace('_', '-')} as {fixed}, not {given}.")
    return fixed if given is None else given


def _choices(declared: bool | None) -> list[bool]:
    return [False, True] if declared is None else [bool(declared)]


class Victim:
    """The model under test.

    Args:
        module: Maps [batch, points, 3] to class scores, or to a tuple or dict that holds them. It may be
            exported (TorchScript, `torch.export`, an onnxruntime session), or a function from NumPy clouds to
            scores or labels.
        classes: The names of its outputs, in order.
        points: How many points it takes. If None, as many as an exported graph fixes, or 1,024.
        up: The up axis of its training data.
        channels_first: It takes [batch, 3, points]. If None, it is probed.
        normals: It takes six channels: positions, then normals. If None, it is probed.
        preprocessing: What its training clouds went through. Anything but "unit_sphere" starts from the
            object's true size; a function gets and returns [batch, points, 3], and must be differentiable.
        units: The unit of the shapes, and so of the model, when it works at true size.
        front: Degrees by which shapes are turned about the up axis to face as its training data did.
        any_heading: Whether it was trained on turned objects. If None, it is probed.
        batch_size: The most clouds that it is given at once.
    """

    def __init__(
        self,
        module: Any,
        classes: Sequence[str],
        points: int | None = None,
        up: str = "y",
        channels_first: bool | None = None,
        *,
        normals: bool | None = None,
        preprocessing: Literal["unit_sphere", "centred", "raw"] | Callable[[Tensor], Tensor] = "unit_sphere",
        units: str = "m",
        front: float = 0.0,
        any_heading: bool | None = None,
        batch_size: int | None = None,
        name: str | None = None,
    ) -> None:
        self.module = as_module(module)
        graph = self.module if isinstance(self.module, Exported) else None
        fixed = graph.signature if graph else Signature()
        points = _declared("points", checked("points", points, int | None), fixed.points)
        points = 1024 if points is None else points
        if (batch_size := checked("batch_size", batch_size, int | None)) is not None and batch_size < 1:
            raise InputError("--batch-size must be at least 1.")
        if not math.isfinite(checked("front", front, float)):
            raise InputError("--front is an angle in degrees.")
        if len(set(classes)) != len(classes) or len(classes) < 2:
            raise InputError("a victim needs at least two classes, all with different names.")
        if not 32 <= points <= 100_000:
            raise InputError("a victim must take between 32 and 100,000 points.")
        if isinstance(preprocessing, str) and preprocessing not in PREPROCESSING:
            raise unknown_name("preprocessing", preprocessing, PREPROCESSING)
        if units not in MILLIMETRES:
            raise unknown_name("unit", units, MILLIMETRES)
        self.classes = tuple(classes)
        self.points = points
        self.up = up
        self.layouts = [
            Layout(first, six)
            for six in _choices(_declared("normals", normals, fixed.normals))
            for first in _choices(_declared("channels_first", channels_first, fixed.channels_first))
        ]
        """Those that it may take. The first holds until a probe finds another."""
        self.channels_first, self.normals = self.layouts[0]
        limits = [batch_size, fixed.batch, graph.most_clouds if graph else None]
        self.batch_size: int | None = min(filter(None, limits), default=None)
        self.least_batch = 1
        """A smaller batch is filled with copies."""
        self.wants_cuda = False
        """Its code names a CUDA device, and there is none."""
        self.preprocess = PREPROCESSING[preprocessing] if isinstance(preprocessing, str) else preprocessing
        self.units = units
        self.front = front
        self.any_heading = any_heading
        self.name = name or getattr(module, "__name__", type(module).__name__)
        to_z_up(up)  # An unknown axis is refused here, and not at the first call.

    @property
    def device(self) -> torch.device:
        return self._first_weight.device

    @property
    def layout(self) -> Layout:
        return Layout(self.channels_first, self.normals)

    @property
    def works_at_true_size(self) -> bool:
        return self.preprocess is not unit_sphere

    @property
    def network(self) -> Network | None:
        """The module, if it is one of the package's own architectures."""
        return self.module if isinstance(self.module, Network) else None

    @property
    def sha256(self) -> str:
        """A hash of the weights as they are now or, if it has none, of its code and state. An exported graph's file."""
        if isinstance(self.module, Exported):
            return self.module.sha256
        weights = {key: value for key, value in self.module.state_dict().items() if torch.is_tensor(value)}
        content = b"".join(key.encode() + tensor_bytes(value) for key, value in weights.items() if value.numel())
        return hashlib.sha256(content or fingerprint(self.module).digest.encode()).hexdigest()

    def class_index(self, name: str) -> int:
        if name not in self.classes:
            raise unknown_name("class", name, self.classes)
        return self.classes.index(name)

    def with_module(self, module: nn.Module) -> Self:
        """The same victim with other weights."""
        if isinstance(self.module, Exported):
            raise InputError(f"{self.name} is an exported graph, whose weights can't be changed.")
        return self.changed(module=module)

    def changed(self, **attributes: Any) -> Self:
        twin = copy.copy(self)
        vars(twin).update(attributes)
        return twin

    def logits(
        self, clouds: Tensor, backend: Backend = Backend.EXACT, sampling: Sampling = FROM_FIRST, normalise: bool = True
    ) -> Tensor:
        """Differentiable [batch, classes] for Z-up [batch, points, 3], or 6 with normals."""
        self._leave_training_mode()
        weight = self._first_weight
        clouds = clouds.to(weight.device)
        axes = _own_axes(self.up, self.front, weight.device)
        points = clouds if clouds.shape[2] == 3 else clouds[..., :3]
        if self.works_at_true_size:
            inputs = self.preprocess(points @ axes)
        else:
            inputs = in_unit_sphere(points, axes, backend) if normalise else points @ axes
        if self.normals:
            inputs = torch.cat([inputs, clouds[..., 3:] @ axes], -1)
        if self.network:
            return self.network(inputs, backend, sampling)
        inputs = inputs.to(weight.dtype)
        if len(inputs) < self.least_batch:
            inputs = inputs.repeat(self.least_batch, 1, 1)
        with cuda_on_cpu() if self.wants_cuda else nullcontext():
            output = self.module(inputs.mT.contiguous() if self.channels_first else inputs)
        return class_scores(output, len(inputs), self.classes, self.name)[: len(clouds)]

    def scores(self, clouds: NDArray[np.floating]) -> NDArray[np.float32]:
        """`logits` for any number of clouds, without gradients."""
        with torch.no_grad():
            parts = torch.as_tensor(clouds, dtype=torch.float32).split(self.batch_size or BATCH_SIZE)
            return torch.cat([self.logits(part) for part in parts]).cpu().numpy()

    @property
    def _first_weight(self) -> Tensor:
        if self.network:
            return self.network.head.output.bias  # Searching for one at every step would be slow.
        weights = chain(self.module.parameters(), self.module.buffers())
        return next((weight for weight in weights if weight.is_floating_point()), torch.empty(0))

    def _leave_training_mode(self) -> None:
        if self.module.training:
            log.warning(
                "%s is in training mode, where dropout and norms change its answers; calling eval().", self.name
            )
            self.module.eval()
