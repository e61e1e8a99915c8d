import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rarecast
from rarecast.errors import InputError
from rarecast.model.compiled import compiled
from rarecast.model.file import read_model, save_model
from rarecast.model.forms import Curve
from rarecast.model.trees import Trees, _add_leaves
from rarecast.output.package import package
from rarecast.stats.splines import basis


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["model.json"])
    change(document, members)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in (members | {"model.json": json.dumps(document)}).items():
            archive.writestr(name, content)
    return target


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def tree_array(field, change):
    def edit(document, members):
        name = document["function"]["members"][1]["pipelines"][0]["form"][field]["array"]
        members[name] = npy(change(np.load(io.BytesIO(members[name]))))

    return edit


def huge_header(document, members):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": "<f8", "fortran_order": False, "shape": (10**12, 11)})
    members[document["background"]] = stream.getvalue()


def test_a_reloaded_model_gives_the_studys_risks(blend_study, model_file, training):
    finished = blend_study.finished
    np.testing.assert_array_equal(
        rarecast.load(model_file).risk(training), finished.model.risk(finished.cohort.x)[:, 0]
    )


def test_saving_a_loaded_model_gives_the_same_bytes(model_file, tmp_path):
    save_model(read_model(model_file), tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == model_file.read_bytes()


def test_the_card_holds_the_studys_figures(blend_study, model_file):
    card, results = rarecast.load(model_file.parent).card, blend_study.results
    assert (card.rows, card.events, card.metrics) == (700, results.cohort.events, results.final.metrics)
    assert card.thresholds == (results.final.threshold,)


def test_the_card_leaves_out_the_rows_that_were_held_out(study_of, training):
    study = study_of(training, holdout=0.3)
    card, design = package(study.finished).card, study.results.design
    assert (card.rows, card.events) == (design.training_rows, study.results.cohort.events - design.held_out_events)


def test_the_file_holds_no_patients_row_and_no_path(fit, training, tmp_path):
    training.write_csv(tmp_path / "visits.csv")
    model = fit(tmp_path / "visits.csv")
    save_model(model.saved, tmp_path / "model.rarecast")
    real = {row.tobytes() for row in next(model.saved.recipe.apply(training)).x}
    with zipfile.ZipFile(tmp_path / "model.rarecast") as archive:
        assert tmp_path.name not in archive.read("model.json").decode()
        arrays = [np.load(archive.open(name)) for name in archive.namelist() if name.endswith(".npy")]
    assert max(map(len, arrays)) < 100
    assert not real & {row.tobytes() for array in arrays if array.ndim == 2 for row in array}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda document, _: document.update(format=3), "format 3.*Upgrade"),
        (lambda document, _: document["card"].update(thresholds=[0.5]), "not as it was saved"),
        (lambda document, _: document["recipe"]["codings"].reverse(), "damaged"),
        (lambda document, _: document["recipe"]["plan"]["reading"].update(decimal=","), "not as it was saved"),
        (lambda document, _: document.update(format=1), "not as it was saved"),
        (lambda document, _: document.pop("digest"), "not as it was saved"),
        (tree_array("cover", lambda cover: cover + 1), "not as it was saved"),
        (lambda document, _: document.pop("card"), "damaged"),
        (lambda document, _: document["function"].update(part="eval"), "damaged"),
        (lambda document, _: document["function"]["calibrators"][0].update(intercept=3.0), "check cases"),
        (lambda document, _: document["card"]["profiles"].pop(), "damaged"),
        (lambda document, members: members.update({document["background"]: npy(np.array([{}]))}), "damaged"),
        (lambda _, members: members.update(padding=bytes(150_000_000)), "too large"),
        (huge_header, "damaged"),
        (tree_array("children", lambda children: children + 10**6), "is damaged, or is not"),
        (tree_array("children", np.zeros_like), "is damaged, or is not"),
        (tree_array("roots", lambda roots: roots - 1), "is damaged, or is not"),
        (tree_array("column", lambda column: column + 500), "is damaged, or is not"),
        (tree_array("value", lambda value: value[:-1]), "is damaged, or is not"),
    ],
)
def test_a_bad_file_gets_one_message(model_file, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        read_model(rewritten(model_file, tmp_path / "bad.rarecast", change))


def timed_array(part, field, change):
    """Edit an array of the first stored part of this kind."""

    def find(plain):
        if isinstance(plain, dict) and plain.get("part") == part:
            return plain
        inner = plain.values() if isinstance(plain, dict) else plain if isinstance(plain, list) else ()
        return next(filter(None, map(find, inner)), None)

    def edit(document, members):
        name = find(document["function"])[field]["array"]
        members[name] = npy(change(np.load(io.BytesIO(members[name]))))

    return edit


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda document, _: document["card"].update(horizon=3), "is damaged, or is not"),
        (lambda document, _: document["function"].update(timing=None), "is damaged, or is not"),
        (timed_array("Timing", "ends", np.flip), "is damaged, or is not"),
        (timed_array("Timing", "factors", np.zeros_like), "is damaged, or is not"),
        (timed_array("Timing", "factors", np.cumsum), "check cases"),
        (timed_array("PeriodHazards", "shifts", lambda shifts: shifts[:1]), "is damaged, or is not"),
        (timed_array("PeriodHazards", "shifts", lambda shifts: shifts + (shifts == shifts[:, -1:])), "check cases"),
        (timed_array("ProportionalHazards", "baselines", np.negative), "is damaged, or is not"),
        (timed_array("ProportionalHazards", "times", lambda times: times + 1), "is damaged, or is not"),
        (timed_array("Trees", "column", lambda column: column + 500), "is damaged, or is not"),
    ],
)
def test_a_bad_time_to_event_file_gets_one_message(timed_file, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        read_model(rewritten(timed_file, tmp_path / "bad.rarecast", change))


def test_a_time_to_event_file_has_its_horizon_and_saves_again_alike(timed_file, tmp_path):
    saved = read_model(timed_file)
    assert (saved.card.horizon, saved.card.time_unit, saved.card.competing_event) == (5, "years", "status = 2")
    save_model(saved, tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == timed_file.read_bytes()


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_flipped_byte_or_a_cut_never_changes_a_risk_silently(model_file, share, cut):
    content = bytearray(model_file.read_bytes())
    place = int(share * len(content))
    content[place] ^= 0xFF
    (path := model_file.with_name("changed.rarecast")).write_bytes(content[:place] if cut else content)
    try:
        changed = read_model(path)
    except InputError as error:
        assert "changed.rarecast" in str(error)
    else:
        np.testing.assert_array_equal(changed.risk(changed.background), read_model(model_file).risk(changed.background))


def test_a_file_that_was_only_unpacked_and_packed_again_opens(model_file, tmp_path):
    repacked = rewritten(model_file, tmp_path / "repacked.rarecast", lambda *_: None)
    assert read_model(repacked).card == read_model(model_file).card


def test_a_missing_model_and_a_table_in_its_place_are_named(tmp_path, training):
    with pytest.raises(InputError, match=r"holds no model\.rarecast"):
        rarecast.load(tmp_path)
    training.write_csv(tmp_path / "visits.csv")
    with pytest.raises(InputError, match="not a rarecast model"):
        rarecast.load(tmp_path / "visits.csv")


def test_the_kernel_agrees_exactly_with_a_plain_walk_down_the_trees(model_file):
    pipeline = read_model(model_file).function.members[1].pipelines[0]
    trees: Trees = pipeline.form
    rng = np.random.default_rng(0)
    design = rng.choice([*trees.threshold[:200], np.nan, np.inf], (300, len(pipeline.preparation.columns))).astype("f4")
    plain = np.full((300, 1), trees.base)
    for row, total in zip(design, plain, strict=True):
        for node in trees.roots:
            while trees.children[node, 0] != node:
                x = row[trees.column[node]]
                second = trees.blank_goes_second[node] if np.isnan(x) else x > trees.threshold[node]
                node = trees.children[node, int(second)]
            total += trees.value[node]
    total = np.full((300, 1), trees.base)
    compiled(_add_leaves)(design, trees.roots, trees.nodes, total)
    np.testing.assert_array_equal(total, plain)


@pytest.mark.parametrize("knots", [0, 3, 5])
def test_a_curves_effect_is_its_terms_times_its_coefficients(knots):
    rng = np.random.default_rng(knots)
    at, values = np.sort(rng.normal(size=knots)), rng.normal(0, 3, 200).astype(np.float32)
    curve = Curve(0, np.empty(0), np.empty(0), at, rng.normal(size=max(knots - 1, 1)))
    np.testing.assert_allclose(curve.effect(values), basis(values, at) @ curve.coefficients, atol=1e-10)
