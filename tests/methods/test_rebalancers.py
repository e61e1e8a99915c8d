import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn.combine import SMOTEENN, SMOTETomek
from imblearn.over_sampling import ADASYN, SMOTE, SMOTENC, SVMSMOTE, BorderlineSMOTE, KMeansSMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler, TomekLinks

from rarecast.catalogue.preparing import REBALANCERS
from rarecast.errors import CannotFitError
from rarecast.methods.cleaning import tomek_links
from rarecast.methods.fit_plan import Rebalancing
from rarecast.methods.rebalancers import BUILDERS, rebalance
from rarecast.methods.synthesis import Order, safe_level
from rarecast.methods.training import TrainingSet
from rarecast.model.nearest import nearest_rows
from rarecast.model.preparation import DesignColumn

SAME_ROWS = {
    "smote": SMOTE(random_state=3),
    "borderline1": BorderlineSMOTE(random_state=3),
    "borderline2": BorderlineSMOTE(kind="borderline-2", random_state=3),
    "adasyn": ADASYN(random_state=3),
    "svm_smote": SVMSMOTE(random_state=3),
    "smote_tomek": SMOTETomek(random_state=3),
    "smote_enn": SMOTEENN(random_state=3),
}


def test_every_rebalancer_has_a_builder():
    assert set(BUILDERS) == set(REBALANCERS)
    assert len(BUILDERS) == 15


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        (name, classes)
        for name in SAME_ROWS
        for classes in (2, 3)
        if (name, classes) not in [("adasyn", 3), ("svm_smote", 3)]
    ],
)
def test_the_same_seed_gives_imbalanced_learns_rows(sample, name, classes):
    training = sample(700, classes=classes)
    ours = rebalance(training, Rebalancing(name), 3)
    theirs = SAME_ROWS[name].fit_resample(training.design, training.y)
    np.testing.assert_array_equal(ours.counts(), np.bincount(theirs[1]))
    _, distance = nearest_rows(ours.design, theirs[0], 1)
    assert distance.max() < 1e-5


def test_kmeans_smote_is_imbalanced_learns_with_a_reachable_threshold(sample):
    training = sample(700)
    sampler = KMeansSMOTE(
        k_neighbors=5, cluster_balance_threshold=1.1 * training.y.mean(), density_exponent=1.0, random_state=3
    )
    theirs, _ = sampler.fit_resample(training.design, training.y)
    np.testing.assert_allclose(rebalance(training, Rebalancing("kmeans_smote"), 3).design, theirs, atol=1e-6)


@pytest.mark.parametrize("ratio", [0.3, 0.55, 1.0])
@pytest.mark.parametrize(
    ("name", "sampler"), [("undersample", RandomUnderSampler), ("oversample", RandomOverSampler), ("smote", SMOTE)]
)
def test_a_ratio_gives_imbalanced_learns_counts(sample, name, sampler, ratio):
    training = sample()
    _, theirs = sampler(sampling_strategy=ratio).fit_resample(training.design, training.y)
    np.testing.assert_array_equal(rebalance(training, Rebalancing(name, ratio), 0).class_weights(), np.bincount(theirs))


def test_counts_by_class_are_met_from_both_sides(sample):
    wanted = Rebalancing("smote_undersample", counts=((0, 150), (1, 150), (2, 120)))
    assert rebalance(sample(classes=3), wanted, 0).counts().tolist() == [150, 150, 120]


def test_smote_undersample_meets_in_the_middle(sample):
    assert rebalance(sample(), Rebalancing("smote_undersample"), 0).counts().tolist() == [int(np.sqrt(340 * 60))] * 2


@pytest.mark.parametrize("classes", [2, 3])
def test_tomek_links_are_imbalanced_learns(sample, classes):
    training = sample(900, classes=classes)
    library = TomekLinks(sampling_strategy="all")
    library.fit_resample(training.design, training.y)
    kept = np.flatnonzero(~tomek_links(training.design, training.y))
    assert len(kept) < 900
    np.testing.assert_array_equal(kept, library.sample_indices_)


def mixed_training():
    rng = np.random.default_rng(0)
    y, level = (rng.random(900) < 0.15).astype(int), rng.choice(3, 900, p=[0.5, 0.3, 0.2])
    numbers, flag = rng.normal(size=(900, 2)) + y[:, None], rng.random(900) < 0.3
    columns = (
        *(DesignColumn("number", (each,), (1.0,)) for each in range(2)),
        *(DesignColumn("level", (2,), levels=(each,)) for each in range(3)),
        DesignColumn("level", (3,), levels=(1,)),
    )
    design = np.column_stack([numbers, np.eye(3)[level], flag]).astype(np.float32)
    return TrainingSet(design, y, 2, columns, np.ones(900), y.sum()), np.column_stack([numbers, level, flag])


def test_smotenc_makes_real_levels_and_imbalanced_learns_numbers():
    training, coded = mixed_training()
    ours = rebalance(training, Rebalancing("smotenc"), 3).design[900:]
    theirs = SMOTENC([2, 3], random_state=3).fit_resample(coded, training.y)[0][900:]
    assert set(np.unique(ours[:, 2:])) == {0, 1}
    assert (ours[:, 2:5].sum(axis=1) == 1).all()
    np.testing.assert_allclose(ours[:, :2], theirs[:, :2], atol=1e-5)
    assert np.mean(ours[:, 2:5].argmax(axis=1) == theirs[:, 2]) > 0.9  # ties are broken by lot


def test_a_flag_is_as_frequent_among_synthetic_cases_as_among_real_ones():
    training, _ = mixed_training()
    made = rebalance(training, Rebalancing("smote"), 0).design[900:]
    assert made[:, 5].mean() == pytest.approx(training.design[training.y == 1, 5].mean(), abs=0.05)


def test_safe_level_smote_follows_the_papers_cases(training_of):
    # With one neighbour: the cases at 0 and 1 are safe; the case at 10 is not, and its nearest case is the one at 1;
    # the cases at 50 and 60 are both unsafe.
    x = np.array([0, 1, 10, 50, 60, 10.5, 50.5, 60.5])[:, None]
    made = safe_level(Order(training_of(x, np.array([1, 1, 1, 1, 1, 0, 0, 0])), 1, 900, 1, 0)).design[:, 0]
    assert made.min() >= 0
    assert made.max() == 1
    assert np.mean(made == 1) == pytest.approx(1 / 3, abs=0.05)
    assert made[made < 1].mean() == pytest.approx(0.5, abs=0.05)


def test_safe_level_smote_stays_within_the_ratio_of_levels_from_the_safer_parent(training_of):
    # With two neighbours the cases at 0 and 1 have level 2, and the case at 4 has level 1.
    x = np.array([0, 1, 4, 5, 20, 21])[:, None]
    made = safe_level(Order(training_of(x, np.array([1, 1, 1, 0, 0, 0])), 1, 2000, 2, 0)).design[:, 0]
    assert 2.4 < made.max() <= 2.5


def test_adasyn_fails_with_a_reason_when_cases_are_far_from_all_other_rows(sample):
    training = sample()
    training.design[training.y == 1] += 100
    with pytest.raises(CannotFitError, match="No case has a neighbour of another class"):
        rebalance(training, Rebalancing("adasyn"), 0)


@given(st.integers(0, 1000), st.integers(1, 700), st.integers(1, 8), st.sampled_from([1, 2]))
def test_nearest_rows_match_plain_numpy_with_ties_to_the_earlier_row(seed, count, k, power):
    rng = np.random.default_rng(seed)
    rows, queries = (rng.integers(0, 6, (size, 3)).astype(np.float32) for size in (count + k, 20))
    plain = np.linalg.norm(queries[:, None].astype(float) - rows, ord=power, axis=2)
    found, distance = nearest_rows(queries, rows, k, power=power)
    np.testing.assert_array_equal(found, np.argsort(plain, axis=1, kind="stable")[:, :k])
    np.testing.assert_allclose(distance, np.sort(plain, axis=1)[:, :k])


@given(st.integers(0, 1000), st.integers(6, 900))
def test_a_search_among_the_rows_themselves_finds_the_same(seed, count):
    rows = np.random.default_rng(seed).integers(0, 9, (count, 3)).astype(np.float32)
    np.testing.assert_array_equal(nearest_rows(rows, rows, 6)[0], nearest_rows(rows.copy(), rows, 6)[0])


def test_smote_among_very_many_cases_joins_near_ones_within_groups_and_says_so(training_of, monkeypatch):
    monkeypatch.setattr("rarecast.methods.synthesis.CASES_SEARCHED_TOGETHER", 100)
    rng, y = np.random.default_rng(0), (np.arange(1500) < 300).astype(np.int64)
    design = rng.normal(size=(1500, 2)) + 100 * (np.arange(1500) % 2)[:, None]  # two clusters, far apart
    grown = rebalance(training_of(design, y), Rebalancing("smote"), 0)
    made = grown.design[1500:, 0]
    assert len(made) == 900
    assert np.minimum(np.abs(made), np.abs(made - 100)).max() < 5
    assert "random group of at most 100 cases" in grown.notes[0]
