"""Layers of frozen networks in 8-bit products, on tiles of four rows.

Each input is first multiplied by its importance, so that channels of very unequal scale are rounded equally well.
Each output's weights have a scale of their own, and each batch of rows gets one from its values: nothing is
calibrated, and nothing is clipped.

Without VNNI, the sums over a block of inputs have only 16 bits. It is then the lengths of the weights and inputs of
each sum that are scaled, not their largest values, so that by the Cauchy-Schwarz inequality no sum can overflow.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from advshape.compiled import helper, inlined
from advshape.kernels.cpu.byte_lanes import TAGS, add_products, larger, store_bytes, sums_as_floats, tag_of, tagged
from advshape.kernels.cpu.lanes import (
    absolute,
    fma,
    largest,
    load,
    load_bits,
    maximum,
    minimum,
    splat,
    store,
    total,
    where_greater,
    where_set,
)
from advshape.kernels.cpu.matrices import BLOCK, TILE, Matrix, aligned, on_stack
from advshape.kernels.cpu.vector_ir import HAS_VNNI, WIDTH

_WEIGHT_SIZE, _INPUT_LENGTH = 126.0, 250.0
"""Rounding adds at most √32 / 2 to the length of 32 values. With that, their product is still below 2¹⁵."""
_SIGNED_ZERO = 128 if HAS_VNNI else 64
"""Added to signed inputs, since the instructions take unsigned ones. Without VNNI, two products must fit 16 bits."""
_RUN = BLOCK // 4
"""The lines that a 16-bit sum takes. With VNNI, all are one run."""


class BytePanels(NamedTuple):
    lines: Matrix
    """For WIDTH outputs at a time, runs of lines: what the sums start from, then the weights of four inputs a line."""
    importance: Matrix
    """[1, inputs]"""
    units: Matrix
    """[1, outputs]: what a weight of 1 stands for."""
    zero: int
    """The byte that stands for an input of zero."""


def importance(weight: Tensor, of_outputs: Tensor) -> Tensor:
    """How far each input of an [outputs, inputs] weight moves the outputs, each weighed by its own importance."""
    return (of_outputs.double().square() @ weight.double().square()).sqrt().clamp(min=1e-20)


def balanced_importance(weight: Tensor) -> Tensor:
    """For outputs whose use is unknown: the importance that makes them all alike, by Sinkhorn's iteration."""
    of_outputs = torch.ones(len(weight))
    for _ in range(3):
        of_outputs = 1 / importance(weight.T, 1 / importance(weight, of_outputs))
    return of_outputs


def as_panels(weight: Tensor, of_inputs: Tensor, signed: bool) -> BytePanels:
    """An [outputs, inputs] weight. `of_inputs` is their importance, and `signed` says if they can be negative."""
    missing = -weight.shape[1] % BLOCK
    scaled = F.pad((weight / of_inputs).float(), (0, missing, 0, -len(weight) % BLOCK)).contiguous()
    outputs, inputs = scaled.shape
    run = inputs // 4 if HAS_VNNI and inputs else _RUN
    # The axes are outputs, runs, lines, the sums in a lane, and the terms that a line adds to a sum.
    terms = scaled.view(outputs, inputs // 4 // run, run, *((1, 4) if HAS_VNNI else (2, 2)))
    if HAS_VNNI:
        sizes = scaled.abs()
    else:
        parts = terms[None] if signed else torch.stack([terms.relu(), terms.clamp(max=0)])
        sizes = parts.double().square().sum((3, 5)).sqrt().float().transpose(0, 1).flatten(1)
    units = F.pad(sizes, (0, 1), value=1e-30).amax(1) / _WEIGHT_SIZE
    rounded = (terms / units[:, None, None, None, None]).round().to(torch.int8)
    zero = _SIGNED_ZERO if signed else 0
    starts = (-zero * rounded.sum((2, 4))).to(torch.int32 if HAS_VNNI else torch.int16)
    words = np.concatenate([starts.numpy().view(np.int32), rounded.flatten(2).numpy().view(np.int32)], 2)
    by_output = words.reshape(outputs // WIDTH, WIDTH, words.shape[1] * words.shape[2])
    lines = by_output.transpose(0, 2, 1).reshape(-1, WIDTH)
    padded_importance = F.pad(of_inputs.float(), (0, missing))
    return BytePanels(aligned(lines), padded_importance[None].numpy(), units[None].numpy(), zero)


@helper
def _round_rows(rows: Matrix, start: int, count: int, panels: BytePanels, rounded: Matrix) -> float:
    """Fill whole tiles of `rounded` from `count` rows, repeating the last. Returns what a step of 1 stands for."""
    inputs = rows.shape[1]
    peaks = on_stack(np.float32, 1, inputs)
    highest = splat(1e-30)
    for column in range(0, inputs, WIDTH):
        even = odd = absolute(load(rows, start + count - 1, column))
        for row in range(start, start + count - 1, 2):
            even = maximum(even, absolute(load(rows, row, column)))
            odd = maximum(odd, absolute(load(rows, row + 1, column)))
        peak = maximum(even, odd) * load(panels.importance, 0, column)
        store(peaks, 0, column, peak)
        highest = maximum(peak, highest)
    scale = (panels.zero - 1 if panels.zero else 255) / largest(highest)
    if not HAS_VNNI:
        # Of every four inputs, the first two go to one sum and the last two to another.
        longest = splat(_INPUT_LENGTH**2)
        for block in range(0, inputs, BLOCK):
            squares = splat(0)
            for column in range(block, block + BLOCK, WIDTH):
                peak = load(peaks, 0, column) * splat(scale)
                squares = fma(peak, peak, squares)
            longest = maximum(splat(total(where_set(0x3333, squares))), longest)
            longest = maximum(splat(total(where_set(0xCCCC, squares))), longest)
        scale *= _INPUT_LENGTH / np.sqrt(largest(longest))
    offset = splat(panels.zero + 0.5)
    for column in range(0, inputs, WIDTH):
        factor = minimum(load(panels.importance, 0, column) * splat(scale), splat(1e38))
        for row in range(count):
            store_bytes(rounded, row, column, fma(load(rows, start + row, column), factor, offset))
    for row in range(count, -(-count // TILE) * TILE):
        for word in range(rounded.shape[1]):
            rounded[row, word] = rounded[count - 1, word]
    return 1 / scale


@inlined
def _tile(rounded: Matrix, first: int, lines: Matrix, column: int) -> tuple[Any, Any, Any, Any]:
    """(rounded @ weight.T)[first : first + 4, column : column + WIDTH]"""
    words = rounded.shape[1]
    runs, run = (1, words) if HAS_VNNI else (words // _RUN, _RUN)
    a = b = c = d = splat(-0.0)  # Adding to minus zero takes no instruction.
    for number in range(runs):
        line = (column // WIDTH * runs + number) * (run + 1)
        e = f = g = h = load_bits(lines, 0, line * WIDTH)
        for step in range(run):
            word, weights = number * run + step, load_bits(lines, 0, (line + 1 + step) * WIDTH)
            e = add_products(e, rounded, first, word, weights)
            f = add_products(f, rounded, first + 1, word, weights)
            g = add_products(g, rounded, first + 2, word, weights)
            h = add_products(h, rounded, first + 3, word, weights)
        a, b, c, d = a + sums_as_floats(e), b + sums_as_floats(f), c + sums_as_floats(g), d + sums_as_floats(h)
    return a, b, c, d


@helper
def dense_layer(rows: Matrix, count: int, panels: BytePanels, bias: Matrix, floor: float, out: Matrix) -> None:
    """out[:count] = max(rows @ weight.T + bias, floor). `out` has room for whole tiles; bias is [1, outputs]."""
    rounded = on_stack(np.int32, TAGS, rows.shape[1] // 4)
    least = splat(floor)
    for start in range(0, count, TAGS):
        size = min(count - start, TAGS)
        step = splat(_round_rows(rows, start, size, panels, rounded))
        for column in range(0, bias.shape[1], WIDTH):
            unit, shift = load(panels.units, 0, column) * step, load(bias, 0, column)
            for first in range(0, size, TILE):
                a, b, c, d = _tile(rounded, first, panels.lines, column)
                store(out, start + first, column, maximum(fma(a, unit, shift), least))
                store(out, start + first + 1, column, maximum(fma(b, unit, shift), least))
                store(out, start + first + 2, column, maximum(fma(c, unit, shift), least))
                store(out, start + first + 3, column, maximum(fma(d, unit, shift), least))


@helper
def pooled_layer(
    rows: Matrix, count: int, panels: BytePanels, spare: Matrix, group: int, pooled: Matrix, winners: Matrix
) -> None:
    """Row `group` of `pooled` gets the maxima of rows[:count] @ weight.T, and that of `winners` their rows."""
    rounded = on_stack(np.int32, TAGS, rows.shape[1] // 4)
    for start in range(0, count, TAGS):
        size = min(count - start, TAGS)
        step = splat(_round_rows(rows, start, size, panels, rounded))
        for column in range(0, pooled.shape[1], WIDTH):
            best = splat(-np.inf)
            for first in range(0, size, TILE):
                a, b, c, d = _tile(rounded, first, panels.lines, column)
                upper = larger(tagged(a, first), tagged(b, first + 1))
                lower = larger(tagged(c, first + 2), tagged(d, first + 3))
                best = larger(larger(upper, lower), best)
            winner = minimum(tag_of(best), splat(size - 1)) + splat(start)
            best = tagged(best, 0) * load(panels.units, 0, column) * step
            if start:
                earlier = load(pooled, group, column)
                winner = where_greater(best, earlier, winner, load(winners, group, column))
                best = maximum(best, earlier)
            store(pooled, group, column, best)
            store(winners, group, column, winner)
