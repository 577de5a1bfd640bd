"""A classifier together with what is needed to feed it."""

import copy
import hashlib
import logging
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from advshape.errors import InputError, unknown_name
from advshape.geometry.axes import to_z_up, turns
from advshape.geometry.frame import Frame
from advshape.kernels.backend import Backend
from advshape.kernels.cuda.support import runs_triton
from advshape.kernels.scaling import in_unit_sphere
from advshape.models.zoo.network import Network

log = logging.getLogger(__name__)
_CLOUDS_PER_CALL = 16
_OUTPUT_KEYS = ("logits", "logit", "pred", "prediction", "scores", "out", "output", "log_probs", "probs")
MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}


def centred(clouds: Tensor) -> Tensor:
    return clouds - clouds.mean(1, keepdim=True)


def unit_sphere(clouds: Tensor) -> Tensor:
    """Centre each of [batch, points, 3] on its mean, and scale its furthest point to 1."""
    return in_unit_sphere(clouds, torch.eye(3).to(clouds), Backend.EXACT)


_PREPROCESSING: dict[str, Callable[[Tensor], Tensor]] = {
    "unit_sphere": unit_sphere,
    "centred": centred,
    "raw": torch.clone,
}


def _first_owner(module: nn.Module) -> tuple[nn.Module, str] | None:
    """Where its first weight is kept. Searching for it at every step would be slow."""
    owners = ((part, name) for part in module.modules() for name, _ in part.named_parameters(recurse=False))
    return next(owners, None)


class Victim:
    """The model under test.

    Args:
        module: Maps [batch, points, 3] to class scores, or to a tuple or dict that holds them.
        classes: The names of its outputs, in order.
        points: How many points it takes.
        up: The up axis of its training data.
        channels_first: It takes [batch, 3, points].
        normals: It takes six channels: positions, then normals.
        preprocessing: What its training clouds went through. Anything but "unit_sphere" starts from the
            object's true size; a function gets and returns [batch, points, 3], and must be differentiable.
        units: The unit of the shapes, and so of the model, when it works at true size.
        front: Degrees by which shapes are turned about the up axis to face as its training data did.
        any_heading: Whether it was trained on turned objects. If None, it is probed.
    """

    def __init__(
        self,
        module: nn.Module,
        classes: Sequence[str],
        points: int = 1024,
        up: str = "y",
        channels_first: bool = False,
        *,
        normals: bool = False,
        preprocessing: Literal["unit_sphere", "centred", "raw"] | Callable[[Tensor], Tensor] = "unit_sphere",
        units: str = "m",
        front: float = 0.0,
        any_heading: bool | None = None,
        name: str | None = None,
    ) -> None:
        if len(set(classes)) != len(classes) or len(classes) < 2:
            raise InputError("a victim needs at least two classes, all with different names.")
        if not 32 <= points <= 100_000:
            raise InputError("a victim must take between 32 and 100,000 points.")
        if isinstance(preprocessing, str) and preprocessing not in _PREPROCESSING:
            raise unknown_name("preprocessing", preprocessing, _PREPROCESSING)
        if units not in MILLIMETRES:
            raise unknown_name("unit", units, MILLIMETRES)
        self.module, self.classes, self.points, self.up = module, tuple(classes), points, up
        self.channels_first, self.normals, self.units, self.front = channels_first, normals, units, front
        self.any_heading, self.name = any_heading, name or type(module).__name__
        self.preprocess = _PREPROCESSING[preprocessing] if isinstance(preprocessing, str) else preprocessing
        self.returns_probabilities, self._weight_owner = False, _first_owner(module)
        self.has_fixed_size = self.is_random = False
        self._to_own_axes = torch.from_numpy(turns(np.radians(front)) @ to_z_up(up)).float()
        self._to_true_size = 1.0, torch.zeros(3)
        self._leave_training_mode()

    @property
    def _first_weight(self) -> Tensor:
        return getattr(*self._weight_owner) if self._weight_owner else torch.empty(0)

    @property
    def device(self) -> torch.device:
        return self._first_weight.device

    @property
    def works_at_true_size(self) -> bool:
        return self.preprocess is not unit_sphere

    @property
    def runs_compiled(self) -> bool:
        """Whether it runs on the CPU kernels, which want threads of their own."""
        return isinstance(self.module, Network) and self.device.type == "cpu"

    @property
    def runs_fused(self) -> bool:
        """Whether a search keeps its activations out of the GPU's memory, so that large batches fit."""
        return self.can_be_replayed and runs_triton(self.device) and bool(cast(Network, self.module).stages())

    @property
    def can_be_replayed(self) -> bool:
        """Whether it can be part of a CUDA graph. A user's own code might wait for the GPU, or branch on its values."""
        is_all_ours = isinstance(self.module, Network) and self.preprocess in _PREPROCESSING.values()
        return is_all_ours and self.device.type == "cuda"

    @property
    def placement(self) -> tuple[float, ...]:
        """Equal for views of one victim that treat a cloud alike."""
        scale, origin = self._to_true_size
        return (scale, *origin.tolist()) if self.works_at_true_size else ()

    @cached_property
    def sha256(self) -> str:
        """A hash of the weights, as they were when it was first asked for."""
        digest = hashlib.sha256()
        for key, value in self.module.state_dict().items():
            if isinstance(value, Tensor) and value.numel():
                digest.update(key.encode() + value.cpu().flatten().contiguous().view(torch.uint8).numpy().tobytes())
        return digest.hexdigest()

    def class_index(self, name: str) -> int:
        if name not in self.classes:
            raise unknown_name("class", name, self.classes)
        return self.classes.index(name)

    def placed(self, from_input: Frame) -> Self:
        """A view of this victim for clouds in a Z-up frame that `from_input` leads to from the input's own."""
        view = copy.copy(self)
        view._to_true_size = (
            1 / from_input.scale,
            torch.from_numpy(from_input.rotation @ from_input.origin).to(self.device, torch.float32),
        )
        return view

    def without_rescaling(self) -> Self:
        """A view of this victim that takes clouds as they come, if it would have put them in the unit sphere."""
        view = copy.copy(self)
        view.preprocess = torch.clone if self.preprocess is unit_sphere else self.preprocess
        return view

    def with_module(self, module: nn.Module) -> Self:
        """The same victim with other weights."""
        view = copy.copy(self)
        vars(view).pop("sha256", None)
        view.module, view._weight_owner = module, _first_owner(module)
        return view

    def logits(self, clouds: Tensor, backend: Backend = Backend.EXACT) -> Tensor:
        """Differentiable [batch, classes] for Z-up [batch, points, 3], or 6 with normals."""
        self._leave_training_mode()
        if self._to_own_axes.device != (device := self.device):
            self._to_own_axes = self._to_own_axes.to(device)
            self._to_true_size = self._to_true_size[0], self._to_true_size[1].to(device)
        clouds, axes, (scale, origin) = clouds.to(device), self._to_own_axes, self._to_true_size
        if self.has_fixed_size and clouds.shape[1] != self.points:
            clouds = self._filled(clouds)
        points = clouds if clouds.shape[2] == 3 else clouds[..., :3]
        if self.works_at_true_size:
            inputs = self.preprocess((points * scale + origin.to(device)) @ axes)
        else:
            inputs = in_unit_sphere(points, axes, backend)
        if self.normals:
            inputs = torch.cat([inputs, clouds[..., 3:] @ axes], -1)
        if isinstance(self.module, Network):
            return self.module(inputs, backend)
        inputs = inputs.to(self._first_weight.dtype)
        scores = self._class_scores(self.module(inputs.mT.contiguous() if self.channels_first else inputs), len(clouds))
        return scores.clamp(min=1e-38).log() if self.returns_probabilities else scores

    def scores(self, clouds: NDArray[np.floating], backend: Backend = Backend.EXACT) -> NDArray[np.float32]:
        """`logits` for any number of clouds, without gradients."""
        with torch.no_grad():
            parts = torch.as_tensor(clouds, dtype=torch.float32).split(_CLOUDS_PER_CALL)
            scores = torch.cat([self.logits(part, backend) for part in parts]).cpu().numpy()
        if np.isnan(scores).any():
            raise InputError(f"{self.name} returned NaN.")
        return scores

    def _filled(self, clouds: Tensor) -> Tensor:
        if clouds.shape[1] > self.points:
            raise InputError(f"{self.name} takes exactly {self.points} points, so none can be added.")
        return clouds[:, torch.arange(self.points) % clouds.shape[1]]

    def _leave_training_mode(self) -> None:
        if self.module.training:
            log.warning(
                "%s is in training mode, where dropout and norms change its answers; calling eval().", self.name
            )
            self.module.eval()

    def _class_scores(self, output: Any, batch: int) -> Tensor:
        if isinstance(output, Mapping):
            output = [*(output[key] for key in _OUTPUT_KEYS if key in output), *output.values()]
        options = [item for item in (output if isinstance(output, tuple | list) else [output]) if torch.is_tensor(item)]
        for item in options:
            if item.shape == (batch, len(self.classes)):
                return item.float()
        found = ", ".join(str(list(item.shape)) for item in options) or "no tensor"
        raise InputError(
            f"{self.name} returned {found}, but its {len(self.classes)} classes need {[batch, len(self.classes)]}."
        )
