import functools
import os
import random
import signal
import subprocess
import sys
import textwrap
import threading
import time
import uuid
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import psutil
import pytest

import bridge as br


def stamped(task):
    """A value that is new whenever the task really runs."""
    return task, uuid.uuid4().hex


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def run_script(folder, text):
    (folder / "script.py").write_text(textwrap.dedent(text))
    # Without bytecode, since Python takes two edits of one length within a second for the same source.
    done = subprocess.run([sys.executable, "-B", "script.py"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_results_come_in_the_order_of_the_tasks():
    def slow_first(number):
        time.sleep(0.3 * (number == 0))
        return number**2

    assert br.batch(slow_first, range(6), workers=2) == [0, 1, 4, 9, 16, 25]
    assert br.batch(slow_first, []) == []


def test_fits_in_workers_equal_a_fit_made_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.txt").write_text("model { mu ~ dnorm(0, 1)\n y ~ dnorm(mu, 1) }")

    def fit(seed):
        return br.jags({"y": 1}, None, ["mu"], "model.txt", n_chains=2, seed=seed)["mu"].tolist()

    assert br.batch(fit, [1, 2, 3], workers=2) == [fit(1), fit(2), fit(3)]


def test_errors_are_returned_in_place_or_the_first_is_raised():
    class Awkward(Exception):
        def __init__(self, two, arguments):
            super().__init__(f"{two} {arguments}")

    def work(task):
        if task == "late":
            time.sleep(0.3)
            raise br.InputError("late")
        if task == "awkward":
            raise Awkward("cannot", "travel")
        return sys.exit(3) if task == "exit" else threading.Lock() if task == "lock" else 1 / task

    results = br.batch(work, [0, "awkward", "exit", "lock", 4], errors="return", workers=1)
    assert [type(result) for result in results] == [
        ZeroDivisionError,
        *[br.EngineError] * 2,
        TypeError,
        float,
    ]
    assert "cannot travel" in str(results[1])
    assert "in work" in results[0].__notes__[0]
    with pytest.raises(br.InputError, match="late\nThis was task 2 of 3"):
        br.batch(work, [1, "late", 0], workers=2)


def test_a_killed_worker_loses_nothing_and_a_task_that_always_crashes_fails_alone(tmp_path):
    def work(task):
        if task == "always" or (task == "once" and not (tmp_path / "killed").exists()):
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return task

    *fine, crashed, last = br.batch(work, ["a", "once", "always", "b"], workers=1, errors="return")
    assert [*fine, last] == ["a", "once", "b"]
    assert "ended suddenly 3 times" in str(crashed)


def test_warnings_reach_the_caller():
    def work(task):
        if task:
            warnings.warn("not converged", stacklevel=1)

    with pytest.warns(br.BridgeWarning, match="2 of 3 tasks warned.\ntask 2: not converged\ntask 3"):
        br.batch(work, [0, 1, 2], workers=1)


DISCOUNTING = """
import dataclasses, functools, typing

type Years = int
Pounds = typing.NewType("Pounds", float)
RATE, YEARS = 0.035, {"horizon": 10}

@dataclasses.dataclass
class Price:
    amount: float
    VAT = 0.2

    def present(self):
        return self.amount * (1 + self.VAT) / (1 + RATE) ** YEARS["horizon"]

@functools.cache
def factorial(n: OnlyForTypeCheckers):
    return n * factorial(n - 1) if n else 1
"""


@pytest.fixture
def discounting(tmp_path, monkeypatch):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "discounting.py").write_text(DISCOUNTING)
    monkeypatch.syspath_prepend(tmp_path)
    from model import discounting

    yield discounting
    del sys.modules["model"], sys.modules["model.discounting"]


def test_a_module_goes_as_it_is_in_memory(discounting):
    discounting.RATE, discounting.YEARS["horizon"], discounting.Price.VAT = 0.015, 20, 0.05
    Path(discounting.__file__).write_text("raise SystemExit('edited since')")

    import model.discounting

    def work(price):
        from model.discounting import RATE, factorial

        model.discounting.RATE = 0.06
        at_six = price.present()
        discounting.RATE = RATE
        return discounting.Price(price.present()), at_six, RATE, factorial(4)

    prices = [discounting.Price(100), discounting.Price(200)]
    assert br.batch(work, prices, workers=1) == [work(price) for price in prices]
    discounting.RATE = 0
    assert prices[0].present() == 105


def test_a_module_that_cannot_be_sent_or_would_be_imported_afresh_is_refused(discounting):
    with pytest.raises(br.InputError, match=r"imported .*model\.discounting afresh"):
        br.batch(lambda name: __import__(name).discounting.RATE, ["model.discounting"])
    discounting.guard = threading.Lock()
    with pytest.raises(br.InputError, match=r"cannot pickle.*'guard'"):
        br.batch(lambda _: discounting.RATE, [1])


def changing_state(discounting):
    rng, base, seen = np.random.default_rng(1), {"rate": 1}, []
    return {
        "changed rng": (lambda _: rng.normal(), range(2)),
        "changed seen": (lambda task: seen.append(task) or 1 / 0, range(2)),
        "shared Generator": (lambda task: task[1].normal(), [(1, rng), (2, rng)]),
        "changed the function": (functools.partial(dict.setdefault, base), ["a", "b"]),
        "discounting.RATE": (lambda rate: setattr(discounting, "RATE", rate), [0, 0.1]),
        "Price": (lambda task: setattr(type(task), "VAT", 0), [discounting.Price(1)]),
        "calls globals": (lambda name: globals().get(name), ["RATE"]),
        "module random": (lambda _: random.random(), range(2)),
        "generator changes a task": (len, (base.update(rate=rate) or base for rate in (2, 3))),
    }


@pytest.mark.parametrize("cause", changing_state(mock.Mock()))
def test_tasks_that_would_affect_one_another_are_refused(cause, discounting):
    with pytest.raises(br.InputError, match=cause):
        br.batch(*changing_state(discounting)[cause], workers=1, errors="return")


def test_numpys_global_generator_is_refused_only_where_its_seed_would_be_lost():
    def seeded(seed):
        np.random.seed(seed)
        random.seed(seed)
        return np.random.normal(), random.random()

    original = np.random.get_bit_generator()
    try:
        np.random.set_bit_generator(np.random.MT19937())
        assert len(set(br.batch(lambda _: np.random.normal(), range(4), workers=1))) == 4
        expected = [seeded(1), seeded(2)]
        assert br.batch(seeded, [1, 2], workers=1) == expected
        with pytest.raises(br.InputError, match=r"drew from np\.random"):
            br.batch(lambda _: np.random.normal(), [1])
    finally:
        np.random.set_bit_generator(original)


@pytest.mark.filterwarnings("ignore::bridge.errors.BridgeWarning")
def test_reading_shared_objects_and_changing_a_tasks_own_is_allowed():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"arm": ["a", "b"] * 10, "site": pd.Categorical(list("wxyz") * 5)})
    table["visits"] = pd.array([1, None] * 10)
    for name in "xyz":
        table[name] = rng.normal(size=20)
    indexed = table.assign(day=pd.date_range("2020", periods=20)).set_index(["arm", "day"])
    cea, matrix = br.bcea(rng.normal(size=(50, 2)), rng.normal(size=(50, 2)), ref=2), rng.random((3, 3))
    fit = br.brm("y ~ x", table, chains=1, iter=200, seed=1)

    def work(task):
        generator, data = task
        means = data.groupby("arm")["x"].mean().tolist(), table.loc[3].tolist(), table.to_numpy()[0, 2]
        means += (indexed.loc["a"].x.sum(), indexed.query("x > 0").shape, indexed.unstack().shape)
        means += (table.T.shape, pd.concat([table, table])["visits"].sum())
        refit = br.brm("y ~ x + site", table, chains=1, iter=200, seed=1)
        predicted = fit.posterior_epred(data).mean(), refit["sigma"].mean()
        return generator.normal(), means, str(cea.summary(2)), cea.evi.max(), matrix.T.sum(), predicted

    def tasks():
        return ((np.random.default_rng(seed), table) for seed in (1, 2))

    assert br.batch(work, tasks(), workers=1) == [work(task) for task in tasks()]


SCRIPT = """
    import dataclasses, enum, os
    import bridge as br
    SCALE = {scale}

    class Arm(enum.Enum):
        OLD = 1

    @dataclasses.dataclass
    class Answer:
        value: int
        stamp: str

    def work(task):
        if task == "last" and not os.path.exists(".go"):
            raise RuntimeError("interrupted")
        return Answer(int(open("cost.txt").read()) * SCALE * ("a" in {{"a", "b", "c"}}), str(os.getppid()))

    first, _ = br.batch(work, [({{"p", "q", "r"}}, Arm.OLD), "last"], cache="cache", workers=1)
    print(first.value, first.stamp != str(os.getpid()), isinstance(first, Answer))
"""


@pytest.mark.parametrize(
    ("change", "value"), [("nothing", "8"), ("setting", "12"), ("file", "10"), ("damage", "8")]
)
def test_an_interrupted_script_resumes_unless_something_changed(tmp_path, change, value):
    (tmp_path / "cost.txt").write_text("4")
    with pytest.raises(AssertionError, match="interrupted"):
        run_script(tmp_path, SCRIPT.format(scale=2))
    (tmp_path / ".go").touch()
    [kept] = tmp_path.glob("cache/.*/*")
    if change == "file":
        (tmp_path / "cost.txt").write_text("5")
    if change == "damage":
        kept.write_bytes(kept.read_bytes().replace(b"value", b"valve"))
    printed = run_script(tmp_path, SCRIPT.format(scale=3 if change == "setting" else 2))
    assert printed == [value, str(change == "nothing"), "True"]


def test_a_finished_batch_keeps_nothing(tmp_path):
    assert br.batch(stamped, [1], cache=tmp_path) != br.batch(stamped, [1], cache=tmp_path)
    assert not list(tmp_path.iterdir())


def test_ctrl_c_leaves_no_process_and_keeps_what_was_finished(tmp_path):
    script = """
        import pathlib, subprocess, sys, uuid
        import bridge as br

        def work(task):
            if task and not pathlib.Path(".go").exists():
                child = subprocess.Popen(["sleep", "600"])
                pathlib.Path(f".started{task}").touch()
                child.wait()
            return uuid.uuid4().hex

        print(*br.batch(work, range(4), workers=2, cache="cache"))
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    process = psutil.Popen(
        [sys.executable, "script.py"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    wait_until(lambda: len([*tmp_path.glob(".started*"), *tmp_path.glob("cache/.*/0.*")]) == 3)
    family = process.children(recursive=True)
    assert [member.name() for member in family].count("sleep") == 2
    process.send_signal(signal.SIGINT)
    assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
    wait_until(lambda: not any(m.is_running() and m.status() != psutil.STATUS_ZOMBIE for m in family))
    kept = next(tmp_path.glob("cache/.*/0.*")).read_bytes()
    (tmp_path / ".go").touch()
    resumed = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, check=True)
    assert [stamp in kept for stamp in resumed.stdout.split()] == [True, False, False, False]
    assert b"1 results come from an interrupted run" in resumed.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tasks": 5}, "a list with its argument"),
        ({"tasks": [threading.Lock()]}, "must be sent to other processes"),
        ({"workers": 0}, "workers must be a whole number"),
        ({"errors": "retrun"}, "Did you mean 'return'"),
        ({"cache": __file__}, "must be a folder"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(br.InputError, match=message):
        br.batch(**{"function": stamped, "tasks": [1]} | arguments)


def test_a_module_may_run_a_batch_while_it_is_imported(tmp_path):
    (tmp_path / "sweep.py").write_text(
        "import bridge as br\nprint('imported')\ndef double(x): return 2 * x\nprint(br.batch(double, [1, 2]))"
    )
    printed = subprocess.check_output([sys.executable, "-c", "import sweep"], cwd=tmp_path, text=True)
    assert printed == "imported\n[2, 4]\n"


def test_a_generator_that_changes_its_task_is_refused_through_any_iterator():
    def scenarios():
        scenario = {}
        for scenario["rate"] in (0, 0.035):
            yield scenario

    with pytest.raises(br.InputError, match="already given"):
        br.batch(lambda pair: pair[1]["rate"], enumerate(scenarios()))


def test_reading_groups_and_sparse_matrices_or_seeding_scipy_changes_nothing():
    from scipy import sparse, stats

    groups, normal = pd.DataFrame({"arm": [1, 2, 1, 2], "y": [1.0, 2, 3, 4]}).groupby("arm"), stats.norm
    moves = sparse.csr_array(([0.2, 0.8, 1.0], [1, 0, 1], [0, 2, 3]))

    def outcome(arm):
        np.random.seed(arm)
        return groups.get_group(arm)["y"].mean(), moves.power(arm).max(), normal.rvs()

    assert br.batch(outcome, [1, 2], workers=1) == [outcome(1), outcome(2)]


@pytest.mark.parametrize("place", ["file", "environment"])
def test_a_resumed_batch_sees_a_changed_setting(place, tmp_path, monkeypatch):
    def price_over(count):
        return float(Path("price.py").read_text()) * float(os.environ["HTA_SHARE"]) / (count - 2)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HTA_SHARE", "1")
    Path("price.py").write_text("100")
    options = {"workers": 1, "cache": tmp_path / ".kept"}
    with pytest.raises(ZeroDivisionError):
        br.batch(price_over, [3, 2], **options)
    if place == "file":
        Path("price.py").write_text("500")
    else:
        monkeypatch.setenv("HTA_SHARE", "5")
    assert br.batch(price_over, [3, 2], errors="return", **options)[0] == 500
