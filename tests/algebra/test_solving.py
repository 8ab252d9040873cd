import os
import random
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction as F

import pytest
import sympy

import esib_fast
from esib_fast.algebra import (
    Number,
    Status,
    bind_slots,
    evaluate,
    parse_equations,
    sandbox,
    solve_equations,
    solving,
    unknowns,
)
from esib_fast.algebra.expression import substitute
from esib_fast.algebra.symbolic import solve_symbolic
from esib_fast.errors import InputError

ENDLESS = "x^900*y^7+y^800*z^3+z^700*x=1; x^500+y^600*z=z^2+3; x*y^450+z^650=x^2+7"


def solve(text, **options):
    return solve_equations(parse_equations(text), **options)


@pytest.fixture
def without_sympy(monkeypatch):
    monkeypatch.setattr(solving, "solve_in_worker", lambda *_: pytest.fail("went to sympy"))


@pytest.mark.usefixtures("without_sympy")
@pytest.mark.parametrize(
    ("text", "solutions"),
    [
        ("x=300000000000000000002-300000000000000000000", [(2,)]),
        ("5(n+1)=2n-1", [(-2,)]),
        ("y/3+x/-7=1; x=y", [(F(21, 4), F(21, 4))]),
        ("a+b+c=9; a-b=2; b-c=2", [(5, 3, 1)]),
        ("x+y=3; 2x+2y=6; x-y=1", [(2, 1)]),
        ("x^1+y=3; x-y=1", [(2, 1)]),
        ("x^2-7x+12=0", [(3,), (4,)]),
        ("(x-1)^4=0", [(1,)]),
        ("12/x=8/(x-1)", [(3,)]),
        ("x^-2=4", [(F(-1, 2),), (F(1, 2),)]),
        ("x^2/(x-1)=1/(x-1)", [(-1,)]),
        ("x+y=7; x*y=10", [(2, 5), (5, 2)]),
        ("x=2; x^2=4", [(2,)]),
    ],
)
def test_exact_solutions(text, solutions):
    result = solve(text)
    assert (result.status, list(result.solutions), result.error) == (Status.SOLVED, solutions, None)


@pytest.mark.usefixtures("without_sympy")
@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("x+y=1; x+y=2", Status.NO_SOLUTION),
        ("x=x+1", Status.NO_SOLUTION),
        ("x^2+1=0", Status.NO_SOLUTION),
        ("(x^2-1)/(x-1)=2", Status.NO_SOLUTION),
        ("x=1; y=1/(x-1)", Status.NO_SOLUTION),
        ("1/(1/x)=0", Status.NO_SOLUTION),
        ("x=2; x^2=5", Status.NO_SOLUTION),
        ("x+y=1; 2x+2y=2", Status.INFINITE),
        ("0*x=0", Status.INFINITE),
        ("x/x=1", Status.INFINITE),
        ("x/(1-1)=2", Status.INVALID),
        ("x^2/0=2", Status.INVALID),
        ("x^2=9^9^9^9", Status.INVALID),
        ("x*9^999*9^999=1", Status.INVALID),
        ("1+1=2", Status.INVALID),
    ],
)
def test_outcomes_are_distinct(text, status):
    result = solve(text)
    assert (result.status, result.solutions) == (status, ())
    assert result.error.startswith(status.value)


@pytest.mark.usefixtures("without_sympy")
def test_irrational_roots_keep_their_digits():
    small, _ = solve("x^2-10^40*x+3=0").answers
    assert abs(small * 10**40 - 3) < F(1, 10**55)


def test_slots_and_names():
    equations = bind_slots(parse_equations("pigs+2hens=8; pigs=hens+5"), [F(8), F(5)])
    result = solve_equations(equations, [F(10), F(1)])
    assert (result.unknowns, result.answers) == (("pigs", "hens"), (4, 3))
    assert "N1" in solve_equations(equations, [F(10)]).error


@pytest.mark.parametrize(
    ("text", "status", "answers"),
    [
        ("x^3=27", Status.SOLVED, [3]),
        ("x^5-x-1=0", Status.SOLVED, [1.1673039782614187]),
        ("x*y=6; x^2+y^2=13", Status.SOLVED, [-3, -2, -2, -3, 2, 3, 3, 2]),
        ("x*y=2; x/y=1", Status.SOLVED, [-(2**0.5)] * 2 + [2**0.5] * 2),
        ("(x+2)^0.5=x", Status.SOLVED, [2]),
        ("x^(1/3)=-2", Status.SOLVED, [-8]),
        ("2^x=8", Status.SOLVED, [3]),
        ("x^0.5=-2", Status.NO_SOLUTION, []),
        ("2^x=-1", Status.NO_SOLUTION, []),
        ("x*y=1; x*y=2", Status.NO_SOLUTION, []),
        ("x*y=1", Status.INFINITE, []),
        ("2^x=y", Status.INFINITE, []),
        ("x^x=x+7", Status.INVALID, []),
    ],
)
def test_with_sympy(text, status, answers):
    result = solve(text, time_limit=60)
    assert result.status is status
    assert [float(answer) for answer in result.answers] == pytest.approx(answers)


def test_linear_systems_match_sympy():
    rng = random.Random(0)
    symbols, statuses = sympy.symbols("a b c"), set()
    for _ in range(150):
        rows = [[F(rng.randint(-1, 1), rng.choice([1, 1, -3])) for _ in range(4)] for _ in range(rng.randint(3, 4))]
        result = solve(";".join("({})*a+({})*b+c*({})={}".format(*row) for row in rows))
        expected = list(sympy.linsolve(sympy.Matrix(rows), symbols))
        statuses.add(result.status)
        if expected and expected[0].free_symbols:
            assert result.status is Status.INFINITE
        else:
            assert list(result.solutions) == [tuple(F(str(value)) for value in point) for point in expected]
    assert statuses == {Status.SOLVED, Status.NO_SOLUTION, Status.INFINITE}


@pytest.mark.usefixtures("without_sympy")
def test_the_quadratic_path_matches_the_general_one():
    rng = random.Random(0)
    shapes = ["{}/(x-{})+{}/(x-{})={}", "({}x-{})(x-{})/(x-{})={}", "x+{}y={}; (x-{})(y+{})={}"]
    for shape in shapes * 25:
        equations = parse_equations(shape.format(*rng.choices(range(4), k=5)))
        fast, general = solve_equations(equations), solve_symbolic(equations, unknowns(equations))
        assert fast.status is general.status
        assert [float(value) for value in fast.answers] == pytest.approx([float(value) for value in general.answers])


def test_the_time_limit_ends_sympy_from_any_thread(monkeypatch):
    used, exchange = [], sandbox._Worker.exchange
    monkeypatch.setattr(sandbox._Worker, "exchange", lambda self, *args: used.append(self) or exchange(self, *args))
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: solve(ENDLESS, time_limit=0.2), range(2)))
    assert [result.status for result in results] == [Status.TIMEOUT] * 2
    assert {worker.process.returncode is not None for worker in used} == {True}
    assert solve("x^3=8", time_limit=float("inf")).answers == (2,)


def test_a_dead_idle_worker_is_replaced():
    solve("x^3=8", time_limit=60)
    sandbox._idle[-1].process.kill()
    sandbox._idle[-1].process.wait()
    assert solve("x^3=64", time_limit=60).answers == (4,)


def test_the_time_limit_holds_without_sympy():
    assert solve("x+y=2; x-y=0", time_limit=1e-12).status is Status.TIMEOUT
    with pytest.raises(InputError, match="time_limit"):
        solve("x=1", time_limit=0)


@pytest.mark.skipif(os.name != "posix", reason="probes a process with signal 0")
def test_an_unguarded_script_runs_once_and_leaves_nothing(tmp_path):
    script = """
        import sys
        from esib_fast.algebra import parse_equations, sandbox, solve_equations

        print(*solve_equations(parse_equations("x^3=8"), time_limit=60).answers)
        print("sympy" in sys.modules, "torch" in sys.modules, sandbox._idle[0].process.pid)
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    (tmp_path / "sympy.py").write_text("raise SystemExit")
    environment = os.environ | {"PYTHONPATH": os.path.dirname(esib_fast.__path__[0])}
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    *printed, pid = done.stdout.split()
    assert (printed, done.stderr) == (["2", "False", "False"], "")
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid), 0)


def test_fuzz_solutions_satisfy_their_equations():
    rng = random.Random(0)

    def tree(depth):
        if not depth or rng.random() < 0.25:
            return rng.choice("xxy0123")
        if rng.random() < 0.1:
            return f"({tree(depth - 1)})^{rng.choice(['2', '-1', '0'])}"
        return f"({tree(depth - 1)}{rng.choice('+-*/')}{tree(depth - 1)})"

    solved = 0
    for _ in range(400):
        equations = parse_equations(f"{tree(2)}={tree(2)}; {tree(2)}={tree(1)}")
        result = solve_equations(equations, time_limit=60)
        assert "sympy" not in result.reason, equations
        for solution in result.solutions:
            solved += 1
            point = {name: Number(value) for name, value in zip(result.unknowns, solution, strict=True)}
            for equation in (substitute(equation, point) for equation in equations):
                assert abs(evaluate(equation.left) - evaluate(equation.right)) < F(1, 10**50)
    assert solved > 100


@pytest.mark.parametrize(
    "value", ["3 * 4 - 0.5", "1 / 3", "4 / (2 - 2)", "2 ^ 0.5", "(0 - 8) ^ 0.5", "9 ^ 9 ^ 9", "0 ^ 0"]
)
def test_an_unknown_alone_on_the_left_is_solved_as_on_the_right(value):
    assert solve_equations(parse_equations(f"x = {value}")) == solve_equations(parse_equations(f"{value} = x"))
