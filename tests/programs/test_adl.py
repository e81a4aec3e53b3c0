"""The ADL queries against a plain Python loop over made-up events, on both back ends."""

import cmath
import functools
import json
import math
import random
from itertools import combinations

import awkward as ak
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from snesl_runtime.arguments import from_python
from tests.contract.shipped_inputs import assert_kept
from tests.programs.shipped import Batch
from tests.shared_material import SHARED, needs_shared


def mass(*particles):
    """From each pair's own angles, where the program adds up Cartesian momenta."""
    energy = sum(math.hypot(p["pt"] * math.cosh(p["eta"]), p["mass"]) for p in particles)
    momentum2 = sum(
        a["pt"] * b["pt"] * math.cos(a["phi"] - b["phi"])
        + a["pt"] * b["pt"] * math.sinh(a["eta"]) * math.sinh(b["eta"])
        for a in particles
        for b in particles
    )
    return math.sqrt(max(energy**2 - momentum2, 0))


def delta_r(a, b):
    return math.hypot(a["eta"] - b["eta"], math.remainder(a["phi"] - b["phi"], math.tau))


def opposite_pairs(leptons):
    return [(a, b) for a, b in combinations(leptons, 2) if a["charge"] != b["charge"]]


def trijets(e):
    return sorted(combinations(e["Jet"], 3), key=lambda jets: abs(mass(*jets) - 172.5))[:1]


def isolated_pt(e):
    hard = [lepton for lepton in e["Electron"] + e["Muon"] if lepton["pt"] > 10]
    far = [jet for jet in e["Jet"] if all(delta_r(jet, lepton) >= 0.4 for lepton in hard)]
    return [sum(jet["pt"] for jet in far if jet["pt"] > 30)]


def transverse_mass(e):
    leptons, pairs = e["Electron"] + e["Muon"], [*map(opposite_pairs, (e["Electron"], e["Muon"]))]
    if len(leptons) < 3 or not any(pairs):
        return []
    a, b = min(pairs[0] + pairs[1], key=lambda pair: abs(mass(*pair) - 91.2))
    third = max((x for x in leptons if x is not a and x is not b), key=lambda x: x["pt"])
    half_angle = (third["phi"] - e["MET"]["phi"]) / 2
    return [2 * math.sqrt(third["pt"] * e["MET"]["pt"]) * abs(math.sin(half_angle))]


VALUES = {
    "q1": lambda e: [e["MET"]["pt"]],
    "q2": lambda e: [jet["pt"] for jet in e["Jet"]],
    "q3": lambda e: [jet["pt"] for jet in e["Jet"] if -1 < jet["eta"] < 1],
    "q4": lambda e: [e["MET"]["pt"]] * (sum(jet["pt"] > 40 for jet in e["Jet"]) > 1),
    "q5": lambda e: [e["MET"]["pt"]] * any(60 < mass(*p) < 120 for p in opposite_pairs(e["Muon"])),
    "q6_pt": lambda e: [abs(sum(cmath.rect(j["pt"], j["phi"]) for j in t)) for t in trijets(e)],
    "q6_btag": lambda e: [max(jet["btag"] for jet in jets) for jets in trijets(e)],
    "q7": isolated_pt,
    "q8": transverse_mass,
}
BATCH = Batch({"adl": list(VALUES)})
load = BATCH.fixture()


@functools.cache
def events():
    """Lists are often empty, and one event is busy."""
    draw = random.Random(0)

    def particles(n, **choices):
        return [
            {
                "pt": 5 + draw.expovariate(1 / 40),
                "eta": draw.gauss(0, 1.2),
                "phi": draw.uniform(-math.pi, math.pi),
                **{name: draw.choice(values) for name, values in choices.items()},
            }
            for _ in range(n)
        ]

    def event(jets):
        return {
            "MET": {"pt": draw.expovariate(1 / 60), "phi": draw.uniform(-math.pi, math.pi)},
            "Jet": particles(jets, mass=[4.0, 11.0], btag=btags),
            "Muon": particles(draw.choice([0, 0, 1, 2, 4]), mass=[0.1], charge=[-1, 1]),
            "Electron": particles(draw.choice([0, 0, 1, 3]), mass=[-0.01, 0.02], charge=[-1, 1]),
        }

    btags = [-10.0] * 150 + [draw.random() for _ in range(150)]
    return [event(22 if i == 100 else draw.choice([0, 0, 1, 2, 3, 4, 7])) for i in range(250)]


def filled(values, hi=200):
    slots = [math.floor(value * 100 / hi) for value in values]
    return [slots.count(slot) for slot in range(100)]


@pytest.mark.parametrize("query", VALUES)
def test_query(load, query):
    values = [value for event in events() for value in VALUES[query](event)]
    expected = filled(values, 1 if query == "q6_btag" else 200)
    assert sum(expected) > 20
    assert load("adl")[query](events()).tolist() == expected
    assert load("adl")[query]([]).tolist() == [0] * 100


def one_event(jets, muons=()):
    jets = [{"pt": 50.0, "eta": 0.0, "phi": -3.0, "mass": 5.0, "btag": btag} for btag in jets]
    muons = [{"pt": 20.0, "eta": 0.0, "phi": phi, "mass": 0.1, "charge": 1} for phi in muons]
    return [{"MET": {"pt": 1.0, "phi": 0.0}, "Jet": jets, "Muon": muons, "Electron": []}]


def test_angles_wrap_around(load):
    assert load("adl").q7(one_event([0.0], muons=[3.0])).tolist() == filled([0])
    assert load("adl").q7(one_event([0.0], muons=[2.0])).tolist() == filled([50])


def test_the_first_of_equal_triples_wins(load):
    found = load("adl").q6_btag(one_event([0.125, 0.25, 0.375, 0.875]))
    assert found.tolist() == filled([0.375], 1)


def published(query):
    known = json.loads((SHARED / "data/adl-expected.json").read_text())
    return known["histograms"][query]["counts"]


@needs_shared
@pytest.mark.parametrize(("device", "chunk"), [("cpu", "auto"), ("cpu", 61), ("cuda", 1000)])
@pytest.mark.parametrize("query", VALUES)
def test_real_events_from_the_command_line(query, device, chunk):
    words = [SHARED / "data/events.parquet", "--entry", query, "--chunk", chunk, "--strict"]
    assert BATCH.run("adl", *words, device=device) == published(query)


on_both_back_ends = pytest.mark.parametrize(("device", "chunk"), [("cpu", None), ("cuda", 1000)])


@needs_shared
@on_both_back_ends
@pytest.mark.parametrize("query", VALUES)
def test_real_events_as_an_awkward_array(monkeypatch, query, device, chunk):
    run = BATCH.load("adl", device, chunk)[query]
    array = ak.from_parquet(SHARED / "data/events.parquet")
    assert run(array).tolist() == published(query)
    monkeypatch.setattr(from_python, "WHOLE_BYTES", 0)
    monkeypatch.setattr(from_python, "BATCH_BYTES", 40_000)
    assert run(array[ak.argsort(array.MET.phi)]).tolist() == published(query)


@on_both_back_ends
def test_the_wrap_and_the_tie_in_awkward_arrays(device, chunk):
    program = BATCH.load("adl", device, chunk)
    assert program.q7(ak.Array(one_event([0.0], muons=[3.0]))).tolist() == filled([0])
    tied = ak.Array(one_event([0.125, 0.25, 0.375, 0.875]))
    assert program.q6_btag(tied).tolist() == filled([0.375], 1)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_wrap_and_the_tie_from_files(tmp_path, device):
    for query, event, expected in (
        ("q7", one_event([0.0], muons=[3.0]), filled([0])),
        ("q6_btag", one_event([0.125, 0.25, 0.375, 0.875]), filled([0.375], 1)),
    ):
        pq.write_table(pa.Table.from_pylist(event), tmp_path / "e.parquet")
        words = [tmp_path / "e.parquet", "--entry", query, "--chunk", 1000]
        assert BATCH.run("adl", *words, device=device) == expected


def test_it_runs_with_no_arguments():
    # Five in eight of its 1000 events have three jets, and a few of those overflow.
    assert 560 < sum(BATCH.load("adl").main()) < 670


@pytest.mark.parametrize("name", BATCH.entries)
def test_it_keeps_to_the_cost_model(name):
    assert_kept(name, BATCH.subject(name))
