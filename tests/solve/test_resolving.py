"""What the kernel keeps between solves, and what it reports about them."""

import multiprocessing
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from plancast.solve import Statistics, make_solver, solution_gradient
from tests.solve.programs import Problem, parametric, random_problems, reference

MOVING = ("bounds",)


@pytest.fixture(scope="module")
def case():
    """A program, 600 samples' parameters, and HiGHS's plans for the first 20."""
    program, parameters = parametric(random_problems(1, 600, MOVING, 30, 40), MOVING)
    expected = make_solver("highs", program).solve(parameters[:20]).x
    make_solver("auto", program).solve(parameters[:1])  # loads the kernel
    return program, parameters, expected


def checked_by(solver, parameters, keys):
    """How many of these samples are solved without a pivot."""
    before = solver.statistics.checked
    solver.solve(parameters[keys], keys=keys)
    return solver.statistics.checked - before


def test_statistics_count_each_path():
    def cheaper_of_two(cost, need=1, integer=False):
        return Problem.of(cost, [[2, 2]], [0, 0, need], [3, 3, np.inf], integer)

    problems = [cheaper_of_two([1, 2]), cheaper_of_two([1, 3]), cheaper_of_two([2, 1])]
    program, parameters = parametric([*problems, cheaper_of_two([1, 2], need=13)])
    kernel, other = make_solver("auto", program), make_solver("highs", program)
    for solver in (kernel, other):
        solver.solve(parameters)
    assert kernel.statistics == Statistics(checked=2, pivoted=1, external=1, pivots=1)
    assert other.statistics == Statistics(external=4)

    program, parameters = parametric([cheaper_of_two([1, 2], integer=True)])
    kernel = make_solver("auto", program)
    kernel.solve(parameters)
    assert (kernel.statistics.branched, kernel.statistics.external) == (1, 0)


def test_samples_are_recognised_by_key_in_any_order(case):
    program, parameters, _ = case
    solver, keys = make_solver("auto", program), np.arange(600)
    assert checked_by(solver, parameters, keys) < 10
    assert checked_by(solver, parameters, np.random.default_rng(0).permutation(keys)) == 600


def test_samples_that_share_a_key_get_their_own_answers(case):
    program, parameters, expected = case
    solver = make_solver("auto", program)
    for _ in range(2):
        solution = solver.solve(parameters, keys=np.zeros(600, dtype=np.int64), threads=2)
        np.testing.assert_allclose(solution.x[:20], expected, atol=1e-7)


@pytest.mark.parametrize("memory", [0, 1_000_000, 2_000_000])
def test_what_is_kept_stays_within_the_memory_bound(case, memory):
    program, parameters, expected = case
    solver = make_solver("auto", program, memory=memory)
    solver.solve(parameters[:1])  # allocates the working space
    tracemalloc.start()
    for keys in np.arange(1800).reshape(-1, 60):
        solver.solve(parameters[keys % 600], keys=keys)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert memory / 2 <= kept <= memory + 150_000  # Python keeps some freed objects for reuse
    np.testing.assert_allclose(solver.solve(parameters[:20]).x, expected, atol=1e-7)


def test_a_full_store_still_serves_part_of_a_cycle(case):
    program, parameters, _ = case
    solver = make_solver("auto", program, memory=400_000)
    batches = np.arange(600).reshape(-1, 30)
    epochs = [sum(checked_by(solver, parameters, keys) for keys in batches) for _ in range(5)]
    room = checked_by(solver, parameters, np.arange(600)) + 1
    assert 50 < room < 300
    assert min(epochs[1:]) > room / 2


def test_samples_that_no_longer_come_make_way_for_new_ones(case):
    program, parameters, _ = case
    solver = make_solver("auto", program, memory=400_000)
    checked_by(solver, parameters, np.arange(500))
    visits = [checked_by(solver, parameters, np.arange(550, 600)) for _ in range(12)]
    assert (visits[0] < 5, visits[-1]) == (True, 50)


@pytest.mark.parametrize("memory", [0, 10**7])
def test_gradients_survive_later_solves(case, memory):
    program, parameters, _ = case
    random, solver = np.random.default_rng(0), make_solver("auto", program, memory=memory)
    mixed = random.dirichlet(np.ones(20), 8) @ parameters[:20]  # feasible, and not degenerate
    direction = parameters[20:28] - mixed
    solution = solver.solve(mixed, sensitivity=True)
    weights = random.standard_normal(solution.x.shape)
    solver.solve(parameters)
    slope = (solution_gradient(solver, solution, weights) * direction).sum(axis=1)
    moved = solver.solve(mixed + 1e-6 * direction).x - solution.x
    np.testing.assert_allclose(slope, (weights * moved).sum(axis=1) / 1e-6, atol=1e-5)


def test_the_number_of_threads_changes_no_digit(case):
    program, parameters, _ = case
    one, many = make_solver("auto", program), make_solver("auto", program)
    for batch in (parameters, parameters[::-1]):
        np.testing.assert_array_equal(one.solve(batch).x, many.solve(batch, threads=3).x)


def test_several_threads_may_share_a_solver(case):
    program, parameters, _ = case
    solver, pieces = make_solver("auto", program), np.split(parameters, 12)
    with ThreadPoolExecutor(4) as pool:
        shared = np.vstack([solution.x for solution in pool.map(solver.solve, pieces)])
    np.testing.assert_allclose(shared, solver.solve(parameters).x, atol=1e-8)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(("name", "count"), [("auto", 600), ("highs", 20)])
def test_threads_work_after_a_fork(case, name, count):
    program, parameters, expected = case
    solver, context = make_solver(name, program), multiprocessing.get_context("fork")
    solver.solve(parameters[:count], threads=2)
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(
        target=lambda: sender.send(solver.solve(parameters[:count], threads=2).x[:20])
    )
    child.start()
    try:
        assert receiver.poll(30)
        np.testing.assert_allclose(receiver.recv(), expected, atol=1e-7)
    finally:
        child.kill()
        child.join()


def test_an_integer_program_too_hard_for_the_kernel_goes_to_highs():
    random = np.random.default_rng(0)
    cover = (random.random((40, 80)) < 0.12).astype(float)
    bounds = [0] * 80 + [2.5] * 40, [1] * 80 + [np.inf] * 40
    problem = Problem.of(
        random.uniform(1, 2, 80), cover * random.uniform(1, 3, (40, 80)), *bounds, True
    )
    program, parameters = parametric([problem], ("cost",))
    solver = make_solver("auto", program)
    assert solver.solve(parameters).objective == pytest.approx([reference(problem)[1]])
    assert solver.statistics.external == 1
