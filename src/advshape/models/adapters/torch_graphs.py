"""TorchScript and `torch.export`. Loading either can run code."""

import io
import warnings
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.utils._pytree import tree_leaves

from advshape.models.adapters.exported import Exported, Signature


class TorchScript(Exported):
    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        with warnings.catch_warnings(action="ignore"):  # That the format is deprecated.
            self.graph = torch.jit.load(io.BytesIO(content), map_location="cpu").eval()

    @classmethod
    def of(cls, module: torch.jit.ScriptModule) -> "TorchScript":
        with warnings.catch_warnings(action="ignore"):
            torch.jit.save(module, file := io.BytesIO())
        return cls(file.getvalue()).to(_device(module))

    def run(self, clouds: Tensor) -> Any:
        # Optimising would recompile for each size of batch, and change the last digits as it goes.
        with torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
            return self.graph(clouds)


class ExportedProgram(Exported):
    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        with warnings.catch_warnings(action="ignore"):
            program = torch.export.load(io.BytesIO(content))
            self.graph = program.module()
        shapes: list[Any] = [example.shape for example in _examples(self.graph)]
        self.signature = Signature.of(shapes)
        if self.signature.batch is None and (sizes := program.range_constraints.get(shapes[0][0].node.expr)):
            self.most_clouds = int(sizes.upper) if sizes.upper < 2**31 else None

    @classmethod
    def of(cls, program: torch.export.ExportedProgram | fx.GraphModule) -> "ExportedProgram":
        with warnings.catch_warnings(action="ignore"):
            torch.export.save(
                _exported_again(program) if isinstance(program, nn.Module) else program, file := io.BytesIO()
            )
        return cls(file.getvalue())

    def run(self, clouds: Tensor) -> Any:
        return self.graph(clouds)


def is_exported(module: Any) -> bool:
    """Whether it is what `ExportedProgram.module()` gives, which can be neither pickled nor set to `eval()`."""
    return isinstance(module, fx.GraphModule) and hasattr(module, "_in_spec") and bool(_examples(module))


def _examples(module: fx.GraphModule) -> list[Tensor]:
    values = [node.meta.get("val") for node in module.graph.nodes if node.op == "placeholder"]
    return [value for value in tree_leaves(values) if isinstance(value, Tensor)]


def _exported_again(module: fx.GraphModule) -> torch.export.ExportedProgram:
    examples = _examples(module)
    Signature.of([example.shape for example in examples])
    example = examples[0]
    sizes = [size if isinstance(size, int) else size.node.hint for size in example.shape]
    free = {axis: torch.export.Dim.AUTO for axis, size in enumerate(example.shape) if not isinstance(size, int)}
    clouds = torch.zeros(sizes, dtype=example.dtype, device=example.device)
    return torch.export.export(module, (clouds,), dynamic_shapes=[free] if free else None)


def _device(module: nn.Module) -> torch.device:
    return next(module.parameters(), torch.empty(0)).device
