import math

import pytest
import torch

import sarlearn
from sarlearn._runtime.devices import seeded
from sarlearn.parameters import TemplateParameters
from sarlearn.preprocessing.preparation import Preparation, prepare
from sarlearn.preprocessing.transforms import move
from sarlearn.representations.protocol import without_self
from sarlearn.representations.templates import TemplateMatcher, correlate


@pytest.fixture(scope="module")
def coded():
    chips = sarlearn.simulate_chips(40, 4, "hard")
    images = prepare(chips.images, Preparation(chip_size=64, scaling="rank"))
    with seeded(torch.device("cpu"), 0):
        matcher = TemplateMatcher(TemplateParameters())
        matcher.fit(images)
    return images, matcher, matcher.templates(images)


@pytest.mark.parametrize("degrees", [10, 38])
def test_a_shifted_and_mirrored_chip_whose_target_turns_above_its_shadow_still_matches_itself(coded, degrees):
    images, matcher, templates = coded
    ones = torch.ones(len(images))
    shifts = torch.full((len(images), 2), 1 / 64)
    bright = move(images.relu(), math.radians(degrees) * ones, shifts, -ones, "zeros")
    shadow = move(images.clamp(max=0), 0 * ones, shifts, -ones, "zeros")
    moved = bright + shadow * (1 - 10 * bright).relu()
    scores, indices = matcher.index(templates, 32, thorough=True)(matcher.queries(moved))
    assert (indices[:, 0] == torch.arange(len(images))).float().mean() > 0.9  # The class has that pose too.
    assert scores[:, 0].min() > 0.8


def test_a_loosened_match_loses_less_with_its_shadow_and_keeps_its_scale(coded):
    images, matcher, templates = coded

    def own_match(queries):
        return correlate(queries, templates, 32).diagonal()

    whole, shadowless = matcher.queries(images), matcher.queries(images.relu())
    torch.testing.assert_close(own_match(matcher.loosened(whole)), own_match(whole), atol=2e-3, rtol=0)
    assert (own_match(matcher.loosened(shadowless)) > own_match(shadowless) + 0.1).all()


def test_the_quick_search_finds_the_nearest_of_the_full_one(coded):
    images, matcher, templates = coded
    queries = matcher.queries(images)
    quick = without_self(*matcher.index(templates, 32, thorough=True)(queries), torch.arange(len(images)))[1][:, :5]
    full = correlate(queries, templates, 32).fill_diagonal_(-1).topk(5).indices
    assert (quick[:, :, None] == full[:, None]).any(2).float().mean() > 0.97


@pytest.mark.usefixtures("both_forms")
def test_a_blank_chip_matches_the_first_templates(coded):
    images, matcher, templates = coded
    assert matcher.index(templates, 32, thorough=True)(matcher.queries(0 * images[:1]))[1].tolist() == [list(range(32))]


@pytest.mark.parametrize("handicapped", [False, True])
def test_an_index_of_several_blocks_finds_what_one_block_does(monkeypatch, handicapped):
    torch.manual_seed(0)
    index = TemplateMatcher(TemplateParameters()).index(torch.randn(330, 14, 256).half(), 32, thorough=True)
    index.handicaps, queries = torch.rand(330) if handicapped else None, torch.randn(5, 25, 256)
    whole = index(queries)
    monkeypatch.setattr("sarlearn.representations.templates._COARSE_AT_ONCE", 150)
    torch.testing.assert_close(index(queries), whole)


def test_handicaps_choose_the_nearest_and_leave_their_similarities(coded):
    images, matcher, templates = coded
    queries, index = matcher.queries(images[:8]), matcher.index(templates, 32)
    index.handicaps = 2.0 * (torch.arange(len(templates)) < len(templates) - 32)
    similarities, indices = index(queries)
    assert indices.min() == len(templates) - 32
    assert (correlate(queries, templates, 32).gather(1, indices) - similarities).abs().median() < 1e-3
