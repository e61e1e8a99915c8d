import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rarecast.methods.encoders import MOST_LEVELS
from rarecast.methods.fit_plan import Preparing
from rarecast.methods.imputers import fit_preparation
from rarecast.methods.stratify import assign_folds
from rarecast.recipe.predictor import Predictor

NAN = np.nan


def number(name="x"):
    return Predictor(name, "numeric", name)


def category(levels):
    return Predictor("c", "category", "c", levels=tuple(map(str, range(levels))))


def prepare(x, predictors, draw=None, **how):
    x = np.array(x, float).reshape(-1, len(predictors))
    preparation = fit_preparation(x, predictors, Preparing(tuple(range(len(predictors))), **how), draw=draw)
    return preparation, preparation.design(x)


def test_median_fills_scales_and_flags():
    _, design = prepare([0, 1, 10, NAN], [number()], scaling="minmax")
    # One patient has the 10, so the range is widened to 12. Five patients may set its end.
    np.testing.assert_allclose(design, [[0, 0], [1 / 12, 0], [10 / 12, 0], [1 / 12, 1]], atol=1e-7)
    assert prepare([0, 1, *[10] * 5], [number()], scaling="minmax")[1][:3, 0] == pytest.approx([0, 0.1, 1])
    assert prepare([0, 1, 10, NAN], [number()], flags=False)[1].shape == (4, 1)


@pytest.mark.parametrize(
    ("how", "blank_row"),
    [
        ({"impute": "median", "flags": False}, [0, 1, 0]),
        ({"impute": "category"}, [0, 0, 0, 1]),
        ({"impute": "category", "encoding": "onehot_known"}, [0, 0, 0]),
        ({"impute": "category", "encoding": "codes", "scaling": "minmax"}, [1]),
        ({"impute": "native"}, [NAN] * 3),
    ],
)
def test_a_blank_category_under_each_imputer_and_encoding(how, blank_row):
    _, design = prepare([0, 1, 1, 2, NAN], [category(3)], pool_below=1, **how)
    np.testing.assert_allclose(design[-1], blank_row)


def test_rare_levels_share_a_column_and_many_levels_are_capped():
    preparation, _ = prepare([0] * 9 + [1] * 9 + [2, 3, 3], [category(4)])
    assert [column.levels for column in preparation.columns] == [(0,), (1,), (3, 2)]
    assert prepare(np.arange(2000) % 200, [category(200)])[1].shape[1] == MOST_LEVELS + 1


def test_components_replace_only_the_correlated_group_and_keep_its_variance():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 5))
    x[:, 1:4] = 10 * x[:, :1] + rng.normal(size=(500, 3))
    preparation, design = prepare(x, [number()] * 5, components=True)
    assert [(column.role, column.sources) for column in preparation.columns] == [
        ("number", (4,)),
        ("component", (0, 1, 2, 3)),
    ]
    assert abs(np.corrcoef(design[:, 1], x[:, 0])[0, 1]) > 0.99


def correlated_with_holes(rows=1500):
    rng = np.random.default_rng(0)
    common = rng.normal(size=(rows, 1))
    whole = np.column_stack([common + 0.3 * rng.normal(size=(rows, 3)), common[:, 0] > 0.4])
    return whole, np.where(rng.random(whole.shape) < 0.2, NAN, whole)


def test_mice_recovers_masked_values_as_well_as_iterative_imputer():
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    whole, holed = correlated_with_holes()
    preparation, _ = prepare(holed[:1000], [number()] * 3 + [category(2)], impute="mice")
    ours, blank = (each.T for each in preparation.impute(holed[1000:]))
    theirs = IterativeImputer(tol=0.05).fit(holed[:1000]).transform(holed[1000:])
    errors = [np.sqrt(np.mean((each - whole[1000:])[:, :3][blank[:, :3]] ** 2)) for each in (ours, theirs)]
    assert errors[0] < 1.03 * errors[1] < 0.6
    assert set(ours[:, 3]) == {0, 1}
    assert np.mean((ours == whole[1000:])[blank[:, 3], 3]) > 0.85


def test_mice_stays_within_the_training_range_beside_an_outlier():
    rng = np.random.default_rng(0)
    lab = np.exp(rng.normal(size=600))
    x = np.column_stack([np.where(rng.random(600) < 0.4, NAN, lab), lab * np.exp(rng.normal(0, 0.2, 600))])
    x[0] = NAN, 100 * np.nanmax(x[:, 1])
    preparation, _ = prepare(x, [number()] * 2, impute="mice")
    filled, _ = preparation.impute(np.vstack([x, [NAN, 1e9], [NAN, -1e9]]))
    assert np.nanmin(x[:, 0]) - 1e-9 <= filled[0].min()
    assert filled[0].max() <= np.nanmax(x[:, 0]) + 1e-9


def test_several_imputations_differ_and_a_row_is_filled_the_same_alone():
    _, holed = correlated_with_holes(300)
    (preparation, first), (_, second) = (prepare(holed, [number()] * 4, draw, impute="mice") for draw in (1, 2))
    assert not np.allclose(first, second)
    np.testing.assert_array_equal(np.vstack([preparation.design(row[None]) for row in holed]), first)


@given(st.integers(0, 1000), st.integers(2, 10), st.integers(2, 4))
def test_folds_share_each_class_out_evenly(seed, folds, classes):
    y = np.r_[np.arange(classes), np.random.default_rng(seed).integers(0, classes, 200)]
    fold = assign_folds(y, folds, seed=seed)
    for label in range(classes):
        assert np.ptp(np.bincount(fold[y == label], minlength=folds)) <= 1


@given(st.integers(0, 1000), st.integers(2, 10))
def test_a_patients_rows_stay_in_one_fold(seed, folds):
    rng = np.random.default_rng(seed)
    patient, y = rng.integers(0, 80, 300), (rng.random(300) < 0.1).astype(int)
    fold = assign_folds(y, folds, patient=patient, seed=seed)
    assert len(set(zip(patient, fold, strict=True))) == len(set(patient))
    assert len(set(fold[y == 1])) == min(folds, len(set(patient[y == 1])))
