import numpy as np

from rarecast.cohort.copies import copies_of_rows
from rarecast.cohort.recodings import recodings_of
from rarecast.cohort.seen_rows import fingerprints, seen_before


def patients(seed, rows=800):
    """A count, two recodings of it, and two coarse predictors."""
    rng = np.random.default_rng(seed)
    nodes = rng.integers(0, 20, rows)
    return np.column_stack([nodes, -(nodes**3) / 81, np.log1p(nodes), rng.integers(0, 3, (rows, 2))])


def test_a_recoding_is_a_function_that_goes_one_way():
    x = np.c_[patients(0), patients(0)[:, 0] > 4, np.ones(800)]
    assert recodings_of(0, x).tolist() == [True, True, True, False, False, True, False]
    assert not recodings_of(5, x)[:5].any()


def test_a_splines_terms_do_not_make_other_patients_look_like_copies():
    assert not seen_before(patients(1), None, fingerprints(patients(0), None)).any()
    assert copies_of_rows(list(patients(0).T), np.arange(800) % 2)[1] is None


def test_real_copies_are_still_found_among_recodings():
    x = np.random.default_rng(0).normal(size=(400, 3))
    x = np.c_[x, np.exp(x)]
    assert seen_before(x[100:], None, fingerprints(x[:200], None)).tolist() == [True] * 100 + [False] * 200
    assert copies_of_rows(list(np.r_[x, x].T), np.arange(800) % 2)[1] is not None


def test_codes_that_go_together_do_not_make_other_patients_look_like_copies():
    def coded(seed):
        rng = np.random.default_rng(seed)
        illness = rng.integers(300, size=2000)
        first, second = (
            np.random.default_rng(each).permutation(2000)[illness + 300 * rng.integers(2, size=2000)] for each in (8, 9)
        )
        return np.column_stack([rng.integers(40, size=2000), first, second]).astype(float)

    trained_on = fingerprints(coded(0), None)
    assert not seen_before(coded(1), None, trained_on, [1, 2]).any()
    assert seen_before(np.r_[coded(0)[:1000], coded(1)], None, trained_on, [1, 2])[:1000].all()
