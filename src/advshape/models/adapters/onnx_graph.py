"""ONNX. onnxruntime gives every answer; a translation to PyTorch, where one agrees with it, gives the gradient."""

import sys
import warnings
from pathlib import Path
from typing import Any
from unittest.mock import Mock

import torch
from torch import Tensor, nn

from advshape.errors import InputError
from advshape.models.adapters.exported import Exported, Signature

_TYPES = {"tensor(float16)": torch.float16, "tensor(double)": torch.float64}
_AGREEMENT = 0.01
"""Of the largest output. A tie between neighbours, settled otherwise, moves the scores a little."""


class Onnx(Exported):
    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        runtime = _libraries()[1]
        options = runtime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.log_severity_level = 4  # Errors are raised, and need not be printed too.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = runtime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        self.signature = Signature.of([each.shape for each in self._session.get_inputs()])
        self._translations: list[nn.Module] = []  # In a list, so that its weights are not taken for trainable ones.
        self._has_agreed = False

    @classmethod
    def read(cls, path: Path) -> "Onnx":
        """With the weights that lie in files beside it."""
        return cls(_libraries()[0].load(path, format="protobuf").SerializeToString())

    @classmethod
    def of(cls, session: Any) -> "Onnx":
        return cls.read(Path(session._model_path)) if session._model_path else cls(session._model_bytes)

    def run(self, clouds: Tensor) -> Any:
        (wanted,) = self._session.get_inputs()
        clouds = clouds.to("cpu", _TYPES.get(wanted.type, torch.float32))
        names = [each.name for each in self._session.get_outputs()]
        arrays = self._session.run(names, {wanted.name: clouds.detach().numpy()})
        outputs = [torch.from_numpy(each) if getattr(each, "dtype", "O") != "O" else each for each in arrays]
        if clouds.requires_grad and torch.is_grad_enabled() and not self.why_no_gradient:
            outputs = self._with_gradient(outputs, clouds)
        return dict(zip(names, outputs, strict=True))

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        """A worker goes by what the probes found of the translation."""
        found = {"_has_agreed": self._has_agreed, "why_no_gradient": self.why_no_gradient}
        return *super().__reduce_ex__(protocol), found

    def _with_gradient(self, outputs: list[Any], clouds: Tensor) -> list[Any]:
        try:
            twins = self._translated(clouds)
            pairs = {
                i: twins[i] for i, each in enumerate(outputs) if torch.is_tensor(each) and each.is_floating_point()
            }
            agrees = all(_agree(outputs[index], twin) for index, twin in pairs.items())
            if (
                agrees
                and not self._has_agreed
                and (live := [each.sum() for each in pairs.values() if each.requires_grad])
            ):
                torch.autograd.grad(live, clouds, retain_graph=True)  # Some translations run only forward.
        except ImportError:
            self.why_no_gradient = "An ONNX graph has a gradient only with advshape's [onnx-gradient] extra."
            return outputs
        except Exception as error:  # The translator has its own for each operator that it lacks.
            if self._has_agreed:
                raise
            self.why_no_gradient = f"onnx2pytorch can't translate its graph ({' '.join(str(error).split())[:100]})."
            return outputs
        if not agrees and not self._has_agreed:
            self.why_no_gradient = "Its graph gives other answers when translated to PyTorch."
            return outputs
        self._has_agreed = True
        return [each + (pairs[i] - pairs[i].detach()) if i in pairs else each for i, each in enumerate(outputs)]

    def _translated(self, clouds: Tensor) -> list[Any]:
        with warnings.catch_warnings(action="ignore"):
            if not self._translations:
                with torch.random.fork_rng(devices=[]):
                    module = _translator()(_for_translation(self.content))
                self._translations.append(module.eval().requires_grad_(False))
            twins = self._translations[0](clouds)
        return list(twins) if isinstance(twins, list | tuple) else [twins]


def _agree(output: Tensor, twin: Tensor) -> bool:
    return output.shape == twin.shape and bool((output - twin).abs().max() <= _AGREEMENT * output.abs().max())


def _for_translation(content: bytes) -> Any:
    """The same graph without two things that PyTorch's exporter writes and the translator doesn't know."""
    model = _libraries()[0].load_from_string(content)
    graph = model.graph
    weights = {each.name: each for each in graph.initializer}
    for node in list(graph.node):
        for default in [each for each in node.attribute if each.name == "training_mode" and not each.i]:
            node.attribute.remove(default)
        if node.op_type == "Identity" and node.input[0] in weights:  # Equal weights are stored once.
            graph.initializer.append(weights[node.input[0]])
            graph.initializer[-1].name = node.output[0]
            graph.node.remove(node)
    return model


def _translator() -> Any:
    """It imports torchvision for image operators only, and PyPI's build of that fails beside a CPU-only PyTorch."""
    unneeded = () if "torchvision" in sys.modules else ("torchvision", "torchvision.io", "torchvision.ops")
    sys.modules.update({name: Mock(__spec__=None) for name in unneeded})
    try:
        from onnx2pytorch import ConvertModel
    finally:
        for name in unneeded:
            del sys.modules[name]
    return ConvertModel


def _libraries() -> tuple[Any, Any]:
    try:
        import onnx
        import onnxruntime
    except ImportError as error:
        raise InputError("an ONNX model needs onnxruntime: install advshape with its [onnx] extra.") from error
    return onnx, onnxruntime
