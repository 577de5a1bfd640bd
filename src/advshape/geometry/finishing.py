"""Small changes that make a solid printable: thicker thin spots, and something flat to stand on."""

import numpy as np
from scipy.spatial import KDTree

from advshape.geometry.mesh import Floats, Mesh, lengths
from advshape.geometry.print_checks import MIN_BASE_MM2, MIN_WALL_MM, base_area, wall_thickness
from advshape.geometry.remeshing import EDGE, evened, refined, with_cylinder

_SPARE = 1.04
"""Room for the rescaling and rounding that follow."""
_ROUNDS = 12
_FLATTEN_MM = 0.15
_FOOT_RADIUS_MM, _FOOT_HEIGHT_MM = 2.6, 1.5


def finished(solid: Mesh, mm: float, base_spare: float = _SPARE**2) -> Mesh:
    """`mm` is the length of a millimetre in the solid's units. The result still has to be checked."""
    wall = _SPARE * MIN_WALL_MM * mm
    return _thickened(_standing(solid, mm, base_spare * MIN_BASE_MM2 * mm**2), wall)


def _thickened(solid: Mesh, wall: float) -> Mesh:
    """Stretch space across each thin spot. Pushing faces along their normals would fold them in corners."""
    bed = solid.vertices[:, 2].min()
    on_bed = solid.vertices[:, 2] <= bed
    for _ in range(_ROUNDS):
        thickness = wall_thickness(solid, wall)
        thin = thickness < wall
        if not thin.any():
            break
        across, thickness = solid.face_normals[thin], thickness[thin]
        middles = solid.face_centres[thin] - across * thickness[:, None] / 2
        # A wall on the bed can only grow upward. Stretched about its middle, it would crush what lies beside it.
        middles[middles[:, 2] < bed + wall, 2] = bed
        moved = solid.vertices + _stretch(
            solid.vertices, middles, across, np.minimum(1.15 * wall / thickness - 1, 0.8), wall
        )
        moved[:, 2] = np.where(on_bed, bed, np.maximum(moved[:, 2], (bed + solid.vertices[:, 2]) / 2))
        solid = solid.with_vertices(moved)
    return solid


def _stretch(points: Floats, middles: Floats, across: Floats, gains: Floats, width: float) -> Floats:
    """Shifts that lengthen space by `gains` along `across` at the `middles`, and fade over `width`."""
    pairs = KDTree(points).sparse_distance_matrix(KDTree(middles), 3.5 * width, output_type="ndarray")
    point, spot, weight = pairs["i"], pairs["j"], np.exp(-0.5 * (pairs["v"] / width) ** 2)
    amounts = weight**2 * gains[spot] * np.einsum("ij,ij->i", points[point] - middles[spot], across[spot])
    shifts = np.stack([np.bincount(point, amounts * axis, len(points)) for axis in across[spot].T], 1)
    return shifts / (np.bincount(point, weight, len(points))[:, None] + 1e-3)


def _standing(solid: Mesh, mm: float, area: float) -> Mesh:
    """Press a nearly flat underside flat; where that gives too little, add a small foot."""
    heights = solid.vertices[:, 2] - solid.vertices[:, 2].min()
    facing_down = np.ones(len(heights), bool)
    facing_down[solid.faces[(solid.face_normals[:, 2] > 0.1)]] = False
    for depth in (1e-4, _FLATTEN_MM):
        vertices = solid.vertices.copy()
        vertices[(heights < depth * mm) & facing_down, 2] = solid.vertices[:, 2].min()
        if base_area(pressed := solid.with_vertices(vertices)) >= area:
            return pressed
    lowest = solid.vertices[heights < _FLATTEN_MM * mm]
    x, y, _ = lowest[lengths(lowest[:, :2] - solid.centroid[:2]).argmin()]
    base = np.array([x + 0.013 * mm, y + 0.007 * mm, solid.vertices[:, 2].min() - 0.05 * mm])
    footed = with_cylinder(solid, base, _FOOT_RADIUS_MM * mm, _FOOT_HEIGHT_MM * mm)
    # The union merges flat faces, and leaves slivers along its seam.
    footed = evened(refined(footed, EDGE), EDGE, 0.005 * mm)
    footed.vertices[footed.vertices[:, 2] < base[2] + 0.02 * mm, 2] = base[2]
    return footed
