"""The paper's MASNet as a library: its theorems, its counterexamples, training and saving."""

import itertools
import json
import math
import subprocess
import sys

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks.papers.baselines import DeepSets, FlexSubNet, NeuralSFE, SetTransformer
from enfold import InvalidInput, model
from enfold.model import MASNet
from enfold.model.nn import checkpoints
from enfold.model.nn.activations import ACTIVATIONS, Hat, IntegralHat, Tri
from support import scrambled


@st.composite
def networks(draw):
    net = MASNet(
        3,
        12,
        draw(st.sampled_from(list(ACTIVATIONS))),
        hidden=draw(st.sampled_from([(), (8,), (6, 5)])),
        pooling=draw(st.sampled_from(["sum", "max"])),
        outer=draw(st.sampled_from([(), (4,), (7, 1)])),
    )
    return scrambled(net.double(), draw(st.integers(0, 999)), draw(st.sampled_from([0.3, 1, 10])))


def cloud(seed, *shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def dominates(outer, inner):
    return bool((inner <= outer + 1e-11 * (1 + outer.abs())).all())


SEEDS = st.integers(0, 999)


@given(networks(), SEEDS)
def test_monotone_for_any_weights(net, seed):
    elements = cloud(seed, 20, 9, 3)
    assert (net.phi(elements) >= 0).all()
    for size in range(9):
        assert dominates(net(elements[:, : size + 1]), net(elements[:, :size]))


@given(networks(), SEEDS, st.permutations(range(9)), st.integers(0, 9))
def test_order_padding_and_pieces_change_nothing(net, seed, order, cut):
    elements = cloud(seed, 9, 3)
    whole = net(elements)
    torch.testing.assert_close(net(elements[order]), whole)
    torch.testing.assert_close(net.in_pieces(iter([elements[cut:], elements[:cut]])), whole)
    padded, mask = model.pad([elements[:cut], [], elements])
    padded[~mask] = torch.nan
    codes = net(padded, mask)
    torch.testing.assert_close(codes, torch.stack([net(elements[:cut]), net(elements[:0]), whole]))
    pieces = zip(padded.split(4, dim=1), mask.split(4, dim=1), strict=True)
    torch.testing.assert_close(net.in_pieces(pieces), codes)
    codes.sum().backward()
    assert all(weights.grad.isfinite().all() for weights in net.parameters())


@given(networks(), SEEDS, st.sampled_from([0.01, 0.1, 1]))
def test_stand_ins_dominate_the_floor(net, seed, tolerance):
    elements = cloud(seed, 5, 3)
    moves = torch.nn.functional.normalize(cloud(seed + 1, 300, 5, 3), dim=-1)
    moves[100:] *= cloud(seed + 2, 200, 5, 1).tanh()
    assert dominates(net(elements + tolerance * moves), net.floor(elements, tolerance=tolerance))
    torch.testing.assert_close(net.floor(elements, tolerance=0), net(elements))


@given(SEEDS)
def test_the_hat_is_equation_8(seed):
    hat, x = scrambled(Hat(5).double(), seed, 1), 3 * cloud(seed, 200, 1)
    rise, fall = hat.sides()
    start, span, share = hat.start, rise + fall, rise / (rise + fall)
    printed = (
        torch.relu((x - start) / (share * span))
        + torch.relu((x - start - span) / ((1 - share) * span))
        - torch.relu((x - start - share * span) / (share * (1 - share) * span))
    )
    torch.testing.assert_close(hat(x), printed)


@given(SEEDS, st.sampled_from([0.3, 3]))
def test_the_integral_is_a_hat(seed, scale):
    hat = scrambled(IntegralHat(5).double(), seed, scale)
    start, end = hat.support()
    inputs = torch.lerp(start, end, torch.linspace(-0.5, 1.5, 2001).double()[:, None])
    heights = hat(inputs)
    assert not heights[:499].any() and not heights[1502:].any() and (heights >= 0).all()
    assert (heights.amax(dim=0) > 0).all()
    least = hat.least(inputs[900], inputs[1300])
    assert dominates(heights[900:1301], least)
    assert (heights[900:1301].amin(dim=0) - least <= 0.1 * heights.amax(dim=0)).all()


def test_the_integral_learns_a_shape_that_the_hat_cannot():
    x = torch.linspace(0, 1, 64)[:, None]
    bell, errors = torch.sin(math.pi * x) ** 2, []
    for activation in (Hat, IntegralHat):
        torch.manual_seed(0)
        hat = activation(1)
        optimiser = torch.optim.Adam(hat.parameters(), 0.02)
        for _ in range(300):
            optimiser.zero_grad()
            (error := (hat(x) - bell).square().mean()).backward()
            optimiser.step()
        errors.append(error.item())
    assert errors[1] < errors[0] / 2


def test_two_relu_layers_make_tri():
    """Proposition 10."""
    net, x = MASNet(1, 1, "relu", hidden=[3]), torch.linspace(-1, 2, 61)[:, None]
    first, second = net.linears
    first.weight.data, first.bias.data = (
        torch.tensor([[2.0], [2], [4]]),
        torch.tensor([0, -2.0, -2]),
    )
    second.weight.data, second.bias.data = torch.tensor([[1.0, 1, -1]]), torch.zeros(1)
    torch.testing.assert_close(net.phi(x), Tri(1)(x))


@given(SEEDS, st.sampled_from(["sum", "max"]))
def test_a_shallow_relu_never_tells_a_midpoint_from_its_ends_and_hats_do(seed, pooling):
    """Propositions 6 and 9."""
    ends = torch.nn.functional.normalize(cloud(seed, 3), dim=0) * torch.tensor([[0.9], [-0.7]])
    middle = ends.mean(dim=0, keepdim=True)
    relu = scrambled(MASNet(3, 256, "relu", pooling=pooling).double(), seed, 1)
    assert dominates(relu(ends), relu(middle))
    hats = model.random_hats(3, 256, seed=seed)
    assert not dominates(hats(ends), hats(middle))


def test_attention_is_not_monotone():
    """Proposition 7, with the paper's own pair, and then the baselines as they are trained."""

    def attended(elements):
        return (torch.softmax(elements @ elements.T, dim=1) @ elements).sum(dim=0)

    assert attended(torch.tensor([[-1.0], [0]])) < attended(torch.tensor([[-1.0]]))
    torch.manual_seed(0)
    sets = torch.randn(8, 5, 3)
    mask = torch.arange(5).expand(8, 5) < 4
    for baseline, monotone in [
        (DeepSets(sets[0], 6, 8, "sum"), False),
        (SetTransformer(sets[0], 6, 8), False),
        (NeuralSFE(sets[0], 6, 8), False),
        (FlexSubNet(sets[0], 6, 8), True),
    ]:
        torch.testing.assert_close(baseline(sets.flip(1)), baseline(sets))
        torch.testing.assert_close(baseline(sets, mask), baseline(sets[:, :4]))
        assert dominates(baseline(sets), baseline(sets[:, :4])) == monotone


def multisets(ground_size, most):
    sizes = range(most + 1)
    every = [
        multiset
        for n in sizes
        for multiset in itertools.combinations_with_replacement(range(ground_size), n)
    ]
    counts = np.array(
        [np.bincount(np.array(multiset, int), minlength=ground_size) for multiset in every]
    )
    return model.pad(every), torch.tensor((counts[:, None] <= counts).all(axis=2))


def dominance(encoder, padded):
    codes = encoder(*padded)
    return (codes[:, None] <= codes).all(dim=2)


def test_one_hot_is_exact_and_nothing_narrower_is():
    """Theorem 1, and Example 1."""
    padded, contained = multisets(4, 3)
    assert torch.equal(dominance(model.OneHot(4), padded), contained)
    for seed, skew in itertools.product(range(20), (1, 8)):
        passed = dominance(model.RandomProjection(4, 3, skew=skew, seed=seed), padded)
        assert passed[contained].all() and passed[~contained].any()
        scalar = model.RandomProjection(2, 1, seed=seed)
        assert dominance(scalar, model.pad([[0], [1]])).sum() == 3


def test_a_projection_of_the_proven_width_is_exact():
    """Theorem 2."""
    padded, contained = multisets(9, 2)
    assert (width := model.projection_width(9, 2)) == 563
    assert torch.equal(dominance(model.RandomProjection(9, width), padded), contained)


def test_random_hats_separate_more_with_width_and_with_distance():
    """Theorem 13."""
    outer = cloud(0, 400, 4, 2) / 3
    moves = torch.nn.functional.normalize(cloud(1, 400, 1, 2), dim=-1)

    def passing(width, distance):
        hats = model.random_hats(2, width)
        return (model.excess(hats(outer[:, :1] + distance * moves), hats(outer)) == 0).sum()

    assert passing(8, 0.1) > passing(64, 0.1) > passing(512, 0.1)
    assert passing(64, 0) == 400 > passing(64, 0.03) > passing(64, 0.3)


@pytest.mark.parametrize(
    ("sizes", "bounds"),
    [
        ((17,), (17, 17)),
        ((17, 3), (6, 17)),
        ((17, 10), (16, 17)),
        ((10**6, 2), (4, 3537)),
        ((10**30, 2), (6, 17684)),
        ((10**6, 5000), (10_000, 10**6)),
        ((1, 1), (1, 1)),
        ((math.inf, 1), (2, 2)),
        ((math.inf, 2), (math.inf, math.inf)),
    ],
)
def test_table_1(sizes, bounds):
    assert model.width_bounds(*sizes) == bounds


@given(SEEDS, st.integers(0, 12), st.integers(0, 4), st.booleans())
def test_the_distance_is_the_cheapest_pairing(seed, size, spare, tied):
    inner, outer = cloud(seed, size, 2), cloud(seed + 1, size + spare, 2)
    if tied:
        inner, outer = inner.round(), outer.round()
    costs = cdist(inner, outer)
    expected = costs[linear_sum_assignment(costs)].sum()
    assert model.containment_distance(inner, outer) == pytest.approx(expected)
    if len(outer) <= 6:  # The product uses SciPy too, so small cases try every pairing.
        pairings = itertools.permutations(range(len(outer)), size)
        assert expected == pytest.approx(min(costs[range(size), list(to)].sum() for to in pairings))
    assert model.containment_distance(outer[:size].flip(0), outer) == 0
    assert (model.containment_distance(outer, inner) == math.inf) == (spare > 0)


def test_the_hinge_wants_one_coordinate_above_for_a_negative_and_all_below_for_a_positive():
    inner, outer = torch.tensor([[1.0, 0], [0, 0], [0, 0.95]]), torch.tensor([0.5, 1])
    losses = [model.hinge(inner, outer, torch.tensor(label)) for label in (False, True)]
    torch.testing.assert_close(torch.stack(losses), torch.tensor([[0, 0.6, 0.15], [0.6, 0, 0.05]]))


def test_the_score():
    excesses, contained = torch.tensor([0, 1, 5, 3, 4, 9]), torch.arange(6) < 3
    assert model.score(excesses, contained) == pytest.approx((5 / 6, 2, 2 / 3))
    assert model.score(excesses, contained, 0.5).accuracy == pytest.approx(4 / 6)


def labelled(seed, count):
    """Only the first axis decides, and the second is loud noise, which training must ignore."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        outer = 100 + rng.standard_normal((rng.integers(3, 7), 2))
        inner = 100 + rng.standard_normal((2, 2))
        if number % 2:
            inner[:, 0] = outer[:2, 0]
        yield inner.tolist(), outer, number % 2 == 1


@pytest.mark.parametrize("variant", ACTIVATIONS)
def test_training_on_pairs_helps_on_unseen_pairs(variant):
    inner, outer, contained = zip(*labelled(1, 600), strict=True)
    accuracies = []
    for steps in (0, 150):
        torch.manual_seed(0)
        net = MASNet(2, 32, variant, hidden=[16], pooling="max")
        slack = model.fit(net, labelled(0, 1000), steps=steps, batch_size=32, rate=0.02).slack
        excesses = model.excess(net(*model.pad(inner)), net(*model.pad(outer)))
        accuracies.append(model.score(excesses, torch.tensor(contained), slack).accuracy)
    assert accuracies[1] > accuracies[0] + 0.1, accuracies


@given(networks(), SEEDS)
def test_a_saved_network_gives_the_same_codes(tmp_path_factory, net, seed):
    net.calibrate(7 + cloud(seed, 50, 3))
    model.save(net, path := tmp_path_factory.mktemp("saved") / "net.safetensors")
    elements = 7 + cloud(seed + 1, 4, 6, 3)
    assert torch.equal(model.load(path)(elements), net(elements))
    assert list(path.parent.iterdir()) == [path]


def saved(version="1", arguments=None, **tensors):
    net = MASNet(2, 4)
    notes = {"enfold_masnet": version, "arguments": json.dumps(net.arguments | (arguments or {}))}
    return safetensors.torch.save(net.state_dict() | tensors, notes)


def test_format_1_keeps_loading():
    tensors = {"origin": [1.0], "unit": 2.0, "layers.0.weight": [[0.5]], "layers.0.bias": [0.0]}
    tensors |= {f"activation.{name}": [0.0] for name in ("start", "raw_span", "raw_share")}
    arguments = '{"dim":1,"width":1,"activation":"hat","hidden":[],"pooling":"sum","outer":[]}'
    data = safetensors.torch.save(
        {name: torch.tensor(values) for name, values in tensors.items()},
        {"enfold_masnet": "1", "arguments": arguments},
    )
    assert checkpoints.from_bytes(data)(torch.tensor([[2.0], [3]])).tolist() == [1.5]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a whole saved MASNet"),
        (saved()[:-3], "not a whole saved MASNet"),
        (safetensors.torch.save({"a": torch.ones(1)}), "not a whole saved MASNet"),
        (saved("2"), "newer format"),
        (saved(arguments={"width": 10**11}), "not those of the network"),
        (saved(arguments={"activation": "tanh"}), "not those of the network"),
        (saved(unit=torch.tensor(torch.nan)), "NaN"),
        (saved(unit=torch.tensor(1.0).half()), "mixes number types"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused(data, cause):
    with pytest.raises(InvalidInput, match=cause):
        checkpoints.from_bytes(data)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: MASNet(2, 4, "tanh"), "activation: must be one of relu, hat, tri, int"),
        (lambda: MASNet(2, 4, pooling="mean"), "pooling"),
        (lambda: MASNet(2, 0), "at least 1"),
        (lambda: MASNet(2, 4)(torch.ones(5, 1)), "have 1 numbers, and must have 2"),
        (lambda: model.pad([[[1, 2]], [[1], [2]]]), r"sets\[0\]"),
        (lambda: model.OneHot(3)(torch.tensor([-1])), "from 0 to 2"),
        (lambda: model.fit(MASNet(1, 4), [([[1]], [[2]], True)] * 9), "two that are not"),
        (lambda: model.fit(MASNet(1, 4), [([[1]], [[math.nan]], 0)]), r"pairs\[0\].*finite"),
        (lambda: model.fit(MASNet(1, 4), [([[1]], [[1]], "no")]), "label"),
        (lambda: model.fit(MASNet(1, 4), [(["a"], [[1]], 1)]), "lists of vectors"),
        (lambda: model.width_bounds(2.5), "whole numbers"),
        (lambda: model.containment_distance([[1]], [[1, 2]]), "same length"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InvalidInput, match=cause):
        call()


def test_the_library_loads_torch_only_when_asked_and_nothing_of_the_engine():
    code = """
import sys, enfold.model as model
model.width_bounds(9, 2)
assert "torch" not in sys.modules
[getattr(model, name) for name in model.__all__]
assert not {"faiss", "numba", "pydantic", "scipy", "sqlalchemy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
