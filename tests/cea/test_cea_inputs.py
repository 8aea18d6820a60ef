import json
import pickle

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

import bridge as br
from bridge.engines import r

RNG = np.random.default_rng(0)
EFF = pd.DataFrame(RNG.normal([1, 1.2], 0.1, (50, 2)), columns=["old", "new"])
COST = pd.DataFrame(RNG.normal([1000, 4000], 300, (50, 2)), columns=["old", "new"])
LONG = pd.concat(
    pd.DataFrame({"sim": range(1, 51), "intervention": arm, "effect": EFF[arm], "cost": COST[arm]})
    for arm in EFF
)
WIDE = pd.concat([COST[["new", "old"]].add_prefix("cost_"), EFF.add_prefix("qaly_")], axis=1)
FIT = br.Result(
    posterior={"mu_e": EFF.to_numpy().reshape(2, 25, 2), "mu_c": COST.to_numpy().reshape(2, 25, 2)}
)


@pytest.mark.parametrize(
    "make",
    [
        lambda: br.bcea(EFF.to_numpy(), COST.to_numpy().tolist(), interventions=["old", "new"]),
        lambda: br.bcea(EFF, COST[["new", "old"]].rename(columns=str.upper)),
        lambda: br.bcea(EFF, COST.sample(frac=1, random_state=1)),
        lambda: br.bcea(EFF.add_prefix("e_"), COST.add_prefix("c_")),
        lambda: br.bcea(EFF, COST, interventions=["new", "old"]),
        lambda: br.bcea(LONG),
        lambda: br.bcea(LONG.sample(frac=1, random_state=1)),
        lambda: br.bcea(LONG.drop(columns="sim").rename(columns=str.title)),
        lambda: br.bcea(
            LONG.rename(columns={"effect": "LY", "intervention": "x"}), columns={"effect": "ly", "arm": "x"}
        ),
        lambda: br.bcea(pl.DataFrame(LONG.to_dict("list"))),
        lambda: br.bcea(WIDE),
        lambda: br.bcea(WIDE.assign(inc_cost=1, inc_qaly=1)),
        lambda: br.bcea(WIDE.assign(cost_drug=5), interventions=["old", "new"]),
        lambda: br.bcea(pd.concat([EFF.add_suffix(" QALYs"), COST.add_suffix(" Cost (£)")], axis=1)),
        lambda: br.bcea(FIT, interventions=["old", "new"]),
        lambda: br.bcea(FIT.to_frame(), interventions={"1": "old", "2": "new"}),
        lambda: FIT.cea(["mu_e[2]", "mu_e[1]"], ["mu_c[2]", "mu_c[1]"], interventions=["new", "old"]),
        lambda: pickle.loads(pickle.dumps(br.bcea(EFF, COST))),
    ],
)
def test_every_layout_gives_the_same_analysis(make):
    cea = make().update(ref="new")
    delta_e, delta_c = EFF["new"] - EFF["old"], COST["new"] - COST["old"]
    assert cea.icer["new vs old"] == pytest.approx(delta_c.mean() / delta_e.mean())
    assert cea.ceac["new vs old"].tolist() == [(k * delta_e > delta_c).mean() for k in cea.k]


def test_a_table_of_increments_is_not_taken_for_arms():
    cea = br.bcea({"delta_cost": [10, 30], "delta_qaly": [1, 3]})
    assert cea.icer == {"intervention vs comparator": 10}


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (
            lambda: br.bcea(EFF.mask(EFF.index.to_series() == 6, axis=0), COST),
            "effect of 'old' is missing.*: 7",
        ),
        (lambda: br.bcea(EFF, COST.assign(new=np.inf)), "cost of 'new' is missing or infinite in 50"),
        (lambda: br.bcea(np.ma.masked_greater(EFF, 1.3), COST), "missing"),
        (lambda: br.bcea(EFF, COST[:40]), "50 draws .* 40 draws"),
        (lambda: br.bcea(EFF, COST.rename(columns={"new": "novel"})), "'new'.*'novel'"),
        (lambda: br.bcea(EFF, COST, ref="nwe"), "Did you mean 'new'"),
        (lambda: br.bcea(EFF, COST, ref=0), "numbered from 1"),
        (lambda: br.bcea(EFF, COST, ref=1, interventions=[0, 1]), 'ref="1"'),
        (lambda: br.bcea(EFF.to_numpy().T, COST.to_numpy().T), "Transpose"),
        (lambda: br.bcea(EFF, COST, interventions=["new", "usual"]), "do not match"),
        (lambda: br.bcea(LONG[:-1]), "Arm 'old' has 1 draw.* that Arm 'new' lacks: 50"),
        (lambda: br.bcea(pd.concat([LONG, LONG[:1]])), "draw 1 more than once"),
        (lambda: br.bcea(LONG.assign(QALY=1)), "effect could be any of"),
        (lambda: br.bcea(LONG.assign(cost="dear")), "'cost' must hold numbers"),
        (lambda: br.bcea(WIDE.assign(cost_drug=5)), "'drug'"),
        (lambda: br.bcea(WIDE.assign(effect_old=1, effect_new=2)), "effects could be in"),
        (lambda: br.bcea(EFF, COST, k=[-1]), "not negative"),
        (lambda: br.bcea(EFF, COST).eib["new vs old"], "turn it round"),
        (lambda: br.bcea(EFF, COST).mixed([0.2, 0.2]), "add up to 1"),
        (lambda: br.bcea(EFF, COST).evppi("a"), "without their parameters"),
        (lambda: br.struct_psa([br.bcea(EFF, COST)] * 2), "no DIC for model 1"),
    ],
)
def test_bad_input_names_the_culprit(make, words):
    with pytest.raises(br.InputError, match=words):
        make()


def test_the_analysis_is_not_altered_through_its_input_or_output():
    eff = np.asfortranarray(EFF.to_numpy(copy=True))
    cea = br.bcea(eff, COST)
    eff[:] = 0
    assert cea.eff.tolist() == EFF.to_numpy().tolist()
    with pytest.raises(ValueError, match="read-only"):
        cea.evi[0] = 1


def test_command_writes_outputs_in_which_labels_stay_text(command, tmp_path):
    hostile = {"old": "=1+1", "new": "<b>$x^$</b>"}
    LONG.replace(hostile).to_csv(psa := tmp_path / "psa.csv", index=False, sep=";", decimal=",")
    html, excel = tmp_path / "out.html", tmp_path / "out.xlsx"
    code, out, _ = command(
        "cea", psa, "--ref", 2, "--wtp", 20_001, "--html", html, "--excel", excel, "--json"
    )
    eib = (20_001 * EFF - COST).mean().diff().iloc[1]
    assert code == 0
    assert json.loads(out)["comparisons"]["<b>$x^$</b> vs =1+1"]["EIB"] == pytest.approx(eib)
    assert "<b>" not in html.read_text()
    book = openpyxl.load_workbook(excel)
    assert book["Arms"]["A2"].value == "=1+1"
    assert all(cell.data_type != "f" for sheet in book for row in sheet for cell in row)
    assert command("cea", psa, "--html", psa)[0] == 2


def test_command_reads_a_saved_fit(command, tmp_path):
    FIT.save(tmp_path / "fit.nc")
    assert command("cea", tmp_path / "fit.nc", "--ref", "2")[1].strip() == str(FIT.cea(ref=2))


def test_r_reads_the_exported_arguments(tmp_path):
    br.bcea(EFF, COST, ref="new", k=[0, 10]).to_rds(tmp_path / "psa.rds")
    found = r.call("function(path) readRDS(path)", path=str(tmp_path / "psa.rds"))
    assert (found["eff"] == EFF.to_numpy()).all()
    assert (found["cost"] == COST.to_numpy()).all()
    assert [found[name].tolist() for name in ("ref", "interventions", "k")] == [[2], ["old", "new"], [0, 10]]


@pytest.mark.parametrize("draws", [1, 50, 100_000])
def test_plots_show_the_curves_and_stay_small(draws):
    cea = br.bcea(RNG.normal(1, 0.1, (draws, 3)), RNG.gamma(2, 900, (draws, 3)), currency="$")
    figure = Figure()
    shown = {
        name: getattr(cea, f"plot_{name}")(ax=figure.add_subplot(3, 3, i))
        for i, name in enumerate(
            ["plane", "ceac", "ceaf", "eib", "ib", "evpi", "evppi", "loss", "frontier"], 1
        )
    }
    figure.draw_without_rendering()
    assert shown["evpi"].lines[0].get_ydata().tolist() == cea.evi.tolist()
    assert shown["ceac"].lines[2].get_ydata().tolist() == cea.multi_ce()["intervention 3"].tolist()
    assert len(shown["plane"].collections[0].get_offsets()) == min(draws, 3000)
    assert cea.plot(figure=Figure()).shape == (2, 2)
