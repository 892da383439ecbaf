"""The Gram layer, against its definitions."""

from itertools import combinations
from math import comb

import numpy as np
import pytest
import torch
from scipy.linalg import null_space, orth

from enfold.model.gram import (
    ClosedForm,
    GramTable,
    WedgeEmbedding,
    WedgePooling,
    gram_figures,
    gram_loss,
    gram_width,
    overlap_bias,
    overlap_gate,
)
from enfold.schema.errors import InvalidInput

LAYERS = [ClosedForm, GramTable, WedgeEmbedding]


def every(n, k):
    return torch.tensor(list(combinations(range(n), k)))


def shared(sets):
    members = list(map(set, sets.tolist()))
    return torch.tensor([[len(left & right) for right in members] for left in members])


def descend(layer, loss, steps, rate):
    optimiser = torch.optim.Adam(layer.parameters(), rate)
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()


def test_the_closed_form_has_the_pattern_and_the_rank_in_the_whole_regime():
    regime = [(n, k, s) for n in range(1, 10) for k in range(1, n + 1) for s in range(1, k + 1)]
    for n, k, s in ((n, k, s) for n, k, s in regime if n >= 2 * k - s):
        layer, sets = ClosedForm(n, k, s, seed=n), every(n, k)
        assert ((layer.kernel(sets).abs() > 1e-11) == (shared(sets) >= s)).all(), (n, k, s)
        assert layer.figures(sets).effective_rank == layer.width == comb(n - 2 * (k - s), s)


def test_the_closed_form_is_the_null_space_construction():
    layer, sets = ClosedForm(9, 4, 2), every(9, 4)[::5]
    rows = layer.element_embeddings(torch.arange(9)).detach().numpy()
    assert rows[:7] @ rows[:7].T == pytest.approx(np.eye(7))
    assert rows[7:] == pytest.approx(-np.eye(2, 7))
    bases = [
        orth(rows[members, 2:].T @ null_space(rows[members, :2].T)) for members in sets.numpy()
    ]
    expected = np.abs([[np.linalg.det(left.T @ right) for right in bases] for left in bases])
    assert layer.kernel(sets).abs().detach().numpy() == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("k", "s"), [(4, 2), (3, 3), (5, 1), (4, 3)])
def test_pooling_gives_the_minors_and_their_gradient(k, s):
    torch.manual_seed(0)
    embeddings = torch.randn(2, k, 6, dtype=torch.float64, requires_grad=True)
    axes = [[*range(k - s), *chosen] for chosen in combinations(range(k - s, 6), s)]
    minors = torch.stack([embeddings[..., chosen].det() for chosen in axes], dim=1)
    pooling = WedgePooling(6, k, s)
    assert torch.allclose(pooling(embeddings), torch.nn.functional.normalize(minors))
    assert torch.autograd.gradcheck(pooling, embeddings)


def test_sampled_features_estimate_the_kernel():
    sets = every(7, 4)
    exact = ClosedForm(150, 4, 2).kernel(sets)
    for width in (256, 4096):
        error = (ClosedForm(150, 4, 2, width).kernel(sets) - exact).square().mean().sqrt()
        assert 0 < error < 2 / width**0.5
    large = WedgeEmbedding(100_000, 8, 3, width=64, dim=24)
    assert large(10_000 * torch.arange(8)).shape == (64,)


@pytest.mark.parametrize("kind", LAYERS)
def test_layers_ignore_order_and_batch_shape_and_can_be_saved(kind):
    layer, other, sets = kind(9, 4, 2, width=7), kind(9, 4, 2, width=7, seed=1), every(9, 4)
    expected = layer(sets)
    assert torch.allclose(layer(sets[:, [2, 0, 3, 1]].view(2, -1, 4)).flatten(0, 1), expected)
    assert not torch.allclose(other(sets), expected)
    other.load_state_dict(layer.state_dict())
    assert torch.equal(other(sets), expected)


def test_each_set_has_its_own_row_of_the_table():
    for n, k, s in [(12, 4, 2), (70, 69, 69)]:
        assert sorted(GramTable(n, k, s).rows_of(every(n, k)).tolist()) == list(range(comb(n, k)))


def test_the_loss_and_the_figures_are_as_defined():
    torch.manual_seed(0)
    layer, sets = GramTable(7, 3, 2), every(7, 3)[::3]
    kernel, allowed = layer.kernel(sets).detach(), shared(sets) >= 2
    pairs = [(i, j) for i in range(len(sets)) for j in range(len(sets)) if i != j]
    forbidden = torch.stack([kernel[pair].abs() for pair in pairs if not allowed[pair]])
    wanted = torch.stack([kernel[pair].abs() for pair in pairs if allowed[pair]])
    conditioning = torch.linalg.norm(layer.table.T @ layer.table - torch.eye(10)) ** 2
    parts = [forbidden.square().sum(), (0.2 - wanted).relu().square().sum(), 0.5 * conditioning]
    assert min(parts) > 0.05
    assert torch.isclose(layer.loss(sets, margin=0.2, mu=0.5), sum(parts))
    assert layer.figures(sets) == pytest.approx((forbidden.max().item(), wanted.min().item(), 10))
    assert gram_figures(torch.ones(3, 5), torch.arange(3).repeat(3, 1), 2) == (None, 5, 1)
    exact = ClosedForm(7, 3, 2)(sets)
    assert gram_loss(exact, sets, 2, torch.eye(10), margin=1e-9) < 1e-20


@pytest.mark.parametrize("kind", [GramTable, WedgeEmbedding])
def test_training_pushes_forbidden_pairs_towards_zero(kind):
    layer, sets = kind(8, 3, 2), every(8, 3)

    def contrast():
        magnitudes, overlap = layer.kernel(sets).abs(), shared(sets)
        return magnitudes[overlap == 2].mean() / magnitudes[overlap < 2].mean()

    before = contrast()
    descend(layer, lambda: layer.loss(sets, margin=0.1, mu=0.01), 100, 0.03)
    assert contrast() > 2 * before


def test_training_the_frame_widens_the_margin_and_keeps_the_zeros():
    layer, sets = ClosedForm(8, 4, 2), every(8, 4)
    before = layer.figures(sets)
    descend(layer, lambda: layer.loss(sets, margin=0.1, mu=0), 80, 0.03)
    after = layer.figures(sets)
    assert after.allowed_magnitude > 10 * before.allowed_magnitude
    assert after.forbidden_similarity < 1e-13
    assert layer.float().figures(sets).forbidden_similarity < 1e-5 < after.allowed_magnitude


def test_the_bias_and_the_gate_silence_forbidden_pairs():
    sets = every(8, 4)
    kernel, allowed = ClosedForm(8, 4, 2).kernel(sets).detach(), shared(sets) >= 2
    alike = torch.ones(len(sets), 3, dtype=torch.float64)
    weights = torch.nn.functional.scaled_dot_product_attention(
        alike, alike, torch.eye(len(sets)).double(), attn_mask=overlap_bias(kernel, 1e-12)
    )
    assert torch.allclose(weights, kernel.abs() / kernel.abs().sum(dim=1, keepdim=True))
    assert torch.allclose(overlap_gate(kernel, 1e-10), allowed.double(), atol=1e-3)
    with pytest.raises(InvalidInput, match="delta: must be above 0"):
        overlap_gate(kernel, 0)


@pytest.mark.parametrize("make", [gram_width, *LAYERS])
@pytest.mark.parametrize(
    ("regime", "message"),
    [((12, 4, 0), "s: "), ((12, 4, 5), "s: "), ((5, 4, 2), "n: .* 6"), ((12, 4.0, 2), "k: ")],
)
def test_parameters_outside_the_regime_are_refused(make, regime, message):
    with pytest.raises(InvalidInput, match=message):
        make(*regime)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: GramTable(300, 10, 2), "use WedgeEmbedding or ClosedForm"),
        (lambda: GramTable(12, 4, 2, width=0), "width: "),
        (lambda: ClosedForm(12, 4, 2, width=29), "width: must be from 1 to 28"),
        (lambda: ClosedForm(10**5, 4, 2), "width: must be from 1 to 1,048,576"),
        (lambda: WedgeEmbedding(12, 4, 2, dim=3), "k ≤ dim"),
        (lambda: GramTable(12, 4, 2)(torch.tensor([0, 1, 2])), r"\[..., 4\]"),
        (lambda: GramTable(12, 4, 2)(torch.arange(4.0)), "must be integers"),
        (lambda: ClosedForm(12, 4, 2)(torch.tensor([0, 1, 2, 12])), "from 0 to 11"),
        (lambda: ClosedForm(12, 4, 2)(torch.tensor([0, 1, 2, -1])), "from 0 to 11"),
        (lambda: ClosedForm(12, 4, 2)(torch.tensor([2, 1, 0, 2])), "repeats an element"),
    ],
)
def test_bad_sizes_and_sets_are_refused(attempt, message):
    with pytest.raises(InvalidInput, match=message):
        attempt()
