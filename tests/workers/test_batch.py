import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
import uuid
import warnings
from pathlib import Path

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


def test_warnings_reach_the_caller_from_the_cache_too(tmp_path):
    def work(task):
        if task:
            warnings.warn("not converged", stacklevel=1)

    for _ in range(2):
        with pytest.warns(br.BridgeWarning, match="2 of 3 tasks warned.\ntask 2: not converged\ntask 3"):
            br.batch(work, [0, 1, 2], cache=tmp_path, workers=1)


def test_the_cache_keeps_finished_tasks_but_not_damaged_ones(tmp_path):
    first = br.batch(stamped, [1, 1, {"a": 2}], cache=tmp_path, workers=1)
    again = br.batch(stamped, [{"a": 2}, 1, 1, 1.0], cache=tmp_path, workers=1)
    assert again[:3] == [first[2], first[0], first[1]]
    assert len({stamp for _, stamp in again}) == 4
    for file in tmp_path.iterdir():
        file.write_bytes(file.read_bytes()[:20])
    assert br.batch(stamped, [1], cache=tmp_path) != first[:1]


def test_an_edited_file_reruns_only_the_tasks_that_name_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study").mkdir()
    files = [Path("a.txt"), Path("b.txt"), Path("study/c.txt"), Path("d.txt")]
    for file in files:
        file.write_text("old")
    tasks = ["a.txt", {"model": tmp_path / "b.txt"}, Path("study"), "d.txt"]
    before = br.batch(stamped, tasks, cache="cache", workers=1)
    for file in files[:3]:
        file.write_text("new")
    after = br.batch(stamped, tasks, cache="cache", workers=1)
    assert [old == new for old, new in zip(before, after, strict=True)] == [False, False, False, True]


def test_files_that_a_task_finds_for_itself_count_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data1").mkdir()

    def total(number):
        return sum(int(file.read_text()) for file in Path(f"data{number}").glob("*.txt")), uuid.uuid4()

    seen = []
    for name, text in [("a", "1"), ("a", "1"), ("a", "2"), ("b", "5")]:
        Path(f"data1/{name}.txt").write_text(text)
        seen += br.batch(total, [1], cache="cache")
    assert [value for value, _ in seen] == [1, 1, 2, 7]
    assert seen[0] == seen[1]


SCRIPT = """
    import dataclasses, uuid
    import bridge as br
    {comment}
    SCALE = {scale}

    @dataclasses.dataclass
    class Answer:
        value: int
        stamp: str

    def inner(x):
        import helper
        return helper.shift(x) {operator} SCALE

    def work(task):
        return Answer(inner(len(task)) if "a" in {{"a", "b", "c"}} else 0, uuid.uuid4().hex)

    [answer] = br.batch(work, [{{"p", "q", "r"}}], cache="cache")
    print(answer.value, answer.stamp, isinstance(answer, Answer))
"""


def test_a_script_resumes_in_a_new_process_until_its_code_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def answer(comment="", scale=2, operator="*", shift=1):
        (tmp_path / "helper.py").write_text(f"def shift(x): return x + {shift}")
        return run_script(tmp_path, SCRIPT.format(comment=comment, scale=scale, operator=operator))

    first = answer()
    assert (first[0], first[2]) == ("8", "True")
    assert answer(comment="\n    # a remark\n") == first
    assert [answer(scale=3)[0], answer(operator="+")[0], answer(shift=2)[0]] == ["12", "6", "10"]


def test_ctrl_c_leaves_no_process_and_keeps_what_was_finished(tmp_path):
    script = """
        import pathlib, subprocess, sys, uuid
        import bridge as br

        def work(task):
            if task:
                child = subprocess.Popen(["sleep", "600"])
                pathlib.Path(f"started{task}").touch()
                child.wait()
            return uuid.uuid4().hex

        print(*br.batch(work, range(int(sys.argv[1])), workers=2, cache="cache"))
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    process = psutil.Popen(
        [sys.executable, "script.py", "4"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    wait_until(lambda: len([*tmp_path.glob("started*"), *tmp_path.glob("cache/.*.pickle")]) == 3)
    family = process.children(recursive=True)
    assert [member.name() for member in family].count("sleep") == 2
    process.send_signal(signal.SIGINT)
    assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
    wait_until(lambda: not any(m.is_running() and m.status() != psutil.STATUS_ZOMBIE for m in family))
    resumed = subprocess.check_output([sys.executable, "script.py", "1"], cwd=tmp_path).strip()
    assert any(resumed in file.read_bytes() for file in (tmp_path / "cache").iterdir())
    assert len(list((tmp_path / "cache").iterdir())) == 1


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
