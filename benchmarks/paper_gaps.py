"""Where `advshape reproduce` differs from the paper's Tables 2 to 6: its objects under variants of the attack."""

from pathlib import Path

from paper_study import STARTS, Study, arguments, kept, model_on_cpu, on_all_cores
from paper_variants import VARIANTS

from advshape.defenses.defense import UNDEFENDED, load_defense
from advshape.geometry.mesh import Mesh
from advshape.geometry.poisson import reconstruct, without_small_parts
from advshape.metrics.summary import tally
from advshape.paper import figures as paper

CHECKS = {
    "Points": ("points", UNDEFENDED, 16),
    "Closest": ("closest", UNDEFENDED, 16),
    "Uniform": ("uniform", UNDEFENDED, 16),
    "10 votes": ("closest", load_defense(paper.voting()), 4),
    "SOR": ("points", load_defense(paper.sor()), 8),
}


def by_meshlab(cloud):
    import pymeshlab

    meshes = pymeshlab.MeshSet()
    meshes.add_mesh(pymeshlab.Mesh(vertex_matrix=cloud.points, v_normals_matrix=cloud.normals))
    meshes.generate_surface_reconstruction_screened_poisson(depth=8, pointweight=4, threads=1)
    made = meshes.current_mesh()
    return without_small_parts(Mesh(made.vertex_matrix(), made.face_matrix()).canonical())


def verdicts(study, model, variant, target, meshlab):
    def of_object(entry):
        name, (goal, shifts) = entry
        judge = study.judge(model, name, goal, shifts, by_meshlab if meshlab else reconstruct)
        checks = [(defense.wrap(model_on_cpu(model)), condition, n) for condition, defense, n in CHECKS.values()]
        return [judge.verdict(*check) for check in checks]

    path = study.folder / f"{Path(model).stem} {variant} {target}{' meshlab' * meshlab} verdicts"
    return kept(path, lambda: on_all_cores(of_object, study.attacked(model, variant, target).items()))


def main():
    parser = arguments(__doc__)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=["ours", "released"])
    parser.add_argument("--targets", nargs="+", choices=paper.TARGETS, default=paper.TARGETS)
    parser.add_argument("--start", choices=STARTS, default="solid", help="where the clean points come from")
    parser.add_argument("--classes", nargs="+", choices=paper.CLASSES, default=paper.CLASSES)
    parser.add_argument("--meshlab", action="store_true", help="reconstruct with MeshLab itself; needs pymeshlab")
    args = parser.parse_args()
    study = Study(args.objects, args.run, args.start, args.classes)
    print(f"| Variant | Target | {' | '.join(CHECKS)} |\n|---|---|{'---|' * len(CHECKS)}")
    for variant in args.variants:
        for target in args.targets:
            rates = [
                tally(column)["success"]
                for column in zip(*verdicts(study, args.model, variant, target, args.meshlab), strict=True)
            ]
            cells = " | ".join(f"{100 * rate['rate']:.1f} of {rate['objects']}" for rate in rates)
            print(f"| {variant} | {target} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
