import numpy as np
import pytest
import torch
from torch import nn

import advshape
from advshape.core.clouds import Clouds
from advshape.models.probes import probe


class Wrapped(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.seen = function, []
        self.eval()

    def forward(self, clouds):
        self.seen.append(clouds.detach())
        return self.function(clouds)


def spread(clouds):
    return 10 * clouds[..., :3].std(1)


def victim_of(function, **options):
    return advshape.Victim(Wrapped(function), ["wide", "tall", "deep"], **{"points": 256, **options})


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (spread, {}),
        (lambda x: spread(x.mT), {"channels_first": True}),
        (lambda x: (x.mean(2), spread(x).log_softmax(1), None), {}),
        (lambda x: {"centre": x.mean(1), "logits": spread(x)}, {}),
        (lambda x: spread(x).softmax(1), {}),
    ],
)
def test_layouts_and_outputs_give_the_same_probabilities(function, options):
    expected, found = (advshape.classify(v, "bottle") for v in (victim_of(spread), victim_of(function, **options)))
    assert found.label == "tall"
    assert found.probabilities == pytest.approx(expected.probabilities, abs=1e-5)


@pytest.mark.parametrize(("up", "label"), [("x", "wide"), ("y", "tall"), ("z", "deep")])
def test_the_model_gets_its_own_up_axis(up, label):
    assert advshape.classify(victim_of(spread, up=up), "bottle").label == label


def test_the_model_gets_the_size_that_it_was_trained_on(rng):
    points = rng.uniform([10, 20, 30], [11, 22, 34], (3000, 3))
    seen = {}
    for name, way in {"unit": "unit_sphere", "centred": "centred", "raw": "raw", "own": lambda x: x / 2}.items():
        victim = victim_of(spread, up="z", preprocessing=way)
        advshape.classify(victim, points)
        seen[name] = victim.module.seen[-1].numpy()
    assert np.linalg.norm(seen["unit"], axis=2).max(1) == pytest.approx(1)
    assert seen["centred"].mean(1) == pytest.approx(0, abs=1e-4)
    assert np.ptp(seen["centred"], axis=(0, 1)) == pytest.approx([1, 2, 4], rel=0.12)
    assert seen["raw"].min((0, 1)) == pytest.approx([10, 20, 30], abs=0.05)
    assert seen["own"] == pytest.approx(seen["raw"] / 2)


def test_front_turns_the_shape_about_the_up_axis():
    assert advshape.classify(victim_of(spread), "sofa").label == "wide"
    assert advshape.classify(victim_of(spread, front=90), "sofa").label == "deep"


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: spread(x).detach(), "no gradient"),
        (lambda x: spread(x).round(), "no gradient"),
        (lambda x: x.flatten(1), r"returned \[2, 768\]"),
        (nn.Conv1d(4, 3, 1), "channels_first"),
    ],
)
def test_a_module_that_cannot_be_attacked_is_refused(function, message):
    with pytest.raises(advshape.InputError, match=message):
        advshape.attack(victim_of(function), "chair")


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda x: spread(x).softmax(1), "probabilities"), (lambda x: spread(x) + torch.randn(3), "random")],
)
def test_doubtful_modules_are_pointed_out(function, message, caplog):
    probe(victim_of(spread, any_heading=True))
    assert not caplog.text
    probe(victim_of(function, any_heading=True))
    assert message in caplog.text


def test_a_module_in_training_mode_keeps_its_statistics(caplog):
    module = nn.Sequential(Wrapped(spread), nn.BatchNorm1d(3))
    advshape.classify(advshape.Victim(module, "abc"), "chair")
    assert "training mode" in caplog.text
    assert module[1].num_batches_tracked == 0


def test_tolerance_of_turns_is_probed(victim):
    assert not probe(victim_of(spread)).findings.any_heading
    assert probe(advshape.Victim(victim.module, victim.classes)).findings.any_heading


def squeezing(clouds):
    """Fails on a batch of one."""
    return spread(clouds).squeeze().log_softmax(1)


def only_one(clouds):
    return spread(clouds).view(1, 3)


def batch_normed(clouds):
    return spread(clouds) / clouds.std()


@pytest.mark.parametrize(
    ("function", "layout", "advice"),
    [
        (spread, (False, False), ""),
        (lambda x: spread(x.mT), (True, False), "channels_first=True"),
        (lambda x: x[:, :3].std(2), (True, False), "channels_first=True"),
        (lambda x: (x @ torch.eye(6, 3)).std(1), (False, True), "normals=True"),
        (lambda x: (torch.eye(3, 6) @ x).std(2), (True, True), "channels_first=True normals=True"),
    ],
)
def test_the_layout_is_found_and_the_victim_is_left_alone(function, layout, advice, caplog):
    caplog.set_level("INFO", "advshape")
    victim = victim_of(function)
    assert probe(victim).victim.layout == layout
    assert victim.layout == (False, False)
    assert advice in caplog.text


@pytest.mark.parametrize("function", [batch_normed, lambda x: batch_normed(x) + torch.rand(3) / 100])
def test_a_model_that_depends_on_its_batch_gets_one_cloud_at_a_time(function, caplog):
    victim = victim_of(function)
    classifier = probe(victim)
    victim.module.seen.clear()
    classifier(Clouds.from_channels(torch.randn(3, 256, 3, requires_grad=True)), np.random.default_rng(0))
    assert [len(batch) for batch in victim.module.seen] == [1, 1, 1]
    assert "batch_size=1" in caplog.text
    assert not probe(victim_of(spread)).findings.depends_on_batch


@pytest.mark.parametrize("function", [squeezing, only_one, lambda x: spread(x).squeeze(), lambda x: spread(x.cuda())])
def test_a_fussy_model_takes_any_batch(function, rng):
    victim, clouds = probe(victim_of(function)).victim, rng.normal(size=(3, 256, 3))
    for part in (clouds, clouds[:1]):
        assert (victim.scores(part).argmax(1) == victim_of(spread).scores(part).argmax(1)).all()


def test_the_batch_size_is_kept_to():
    victim = victim_of(spread, batch_size=3)
    advshape.attack(victim, "chair", method="pgd", points_only=True, steps=2)
    assert max(len(batch) for batch in victim.module.seen) == 3


@pytest.mark.parametrize(
    "function", [spread, squeezing, only_one, batch_normed, lambda x: squeezing((torch.eye(3, 6) @ x).mT / x.std())]
)
def test_probes_take_at_most_30_clouds(function):
    victim = victim_of(function)
    probe(victim)
    assert sum(len(batch) for batch in victim.module.seen) <= 30


@pytest.mark.parametrize(
    ("model", "access", "cause"),
    [
        (Wrapped(lambda x: spread(x).detach()), "scores", "detach"),
        (Wrapped(lambda x: torch.from_numpy(x.numpy().std(1))), "scores", "NumPy"),
        (Wrapped(lambda x: spread(x).round()), "scores", "rounding"),
        (Wrapped(lambda x: (1e6 * spread(x)).softmax(1)), "labels", "saturated"),
        (Wrapped(lambda x: torch.eye(3)[spread(x).argmax(1)]), "labels", "only labels"),
        (lambda x: x.std(1), "scores", "NumPy"),
        (lambda x: x.std(1).argmax(1), "labels", "only labels"),
        (lambda x: [["wide", "tall", "deep"][i] for i in x.std(1).argmax(1)], "labels", "only labels"),
    ],
)
def test_what_a_model_gives_and_why_not_more(model, access, cause):
    victim = advshape.Victim(model, ["wide", "tall", "deep"], 256)
    findings = probe(victim).findings
    assert findings.access == access
    assert cause in findings.why_no_gradient
    assert advshape.classify(victim, "bottle").label == "tall"


def test_an_unknown_label_is_refused():
    with pytest.raises(advshape.InputError, match="answered 'stool'"):
        probe(advshape.Victim(lambda x: ["stool"] * len(x), ["chair", "sofa"]))


def test_a_bug_that_no_layout_changes_keeps_its_traceback():
    with pytest.raises(TypeError, match="NoneType"):
        probe(victim_of(lambda x: len(None)))
