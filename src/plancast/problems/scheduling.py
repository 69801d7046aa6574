"""Run jobs on machines when energy is cheap, after the ICON challenge."""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from plancast.decision import Decision, Forecast, Policy
from plancast.errors import ModelError
from plancast.problems.checks import amounts, require_count
from plancast.problems.synthetic import daily_prices


class Jobs(NamedTuple):
    """One entry a job. Times are whole slots, counted from zero.

    Attributes
    ----------
    earliest, deadline
        A job runs without a break, from `earliest` on and in slots before `deadline`.
    energy
        What it draws in each slot that it runs.
    demand
        What it occupies of its machine, as jobs × resources, or one number a job.
    """

    duration: ArrayLike
    earliest: ArrayLike
    deadline: ArrayLike
    energy: ArrayLike
    demand: ArrayLike


def job_scheduling(jobs: Jobs, capacity: ArrayLike, slots: int = 48, **options: Any) -> Decision:
    """Place each job on a machine and in time, for the least bill at the forecast `price`.

    The policy `start` is jobs × machines × slots, with a one where each job begins. `capacity` is
    machines × resources, or one number a machine. `options` go to `Decision`.
    """
    require_count(1, slots=slots)
    demand, capacity = _by_resource("demand", jobs.demand), _by_resource("capacity", capacity)
    if demand.shape[1] != capacity.shape[1]:
        raise ModelError(
            f"demand has {demand.shape[1]} resources and capacity {capacity.shape[1]}. Give both "
            "one column a resource."
        )
    shape = len(demand), len(capacity), slots
    duration, earliest, deadline, energy = (
        amounts(name, getattr(jobs, name), shape[:1]) for name in Jobs._fields[:4]
    )
    if (duration % 1).any():
        raise ModelError("duration holds a fraction. Give whole slots, or make the slots shorter.")
    job, machine, first = np.indices(shape).reshape(3, -1)
    after = first + duration[job]
    is_allowed = (first >= earliest[job]) & (after <= np.minimum(deadline[job], slots))
    is_allowed &= (demand[job] <= capacity[machine]).all(axis=1)
    if len(homeless := np.setdiff1d(job, job[is_allowed])):
        raise ModelError(
            f"Job {homeless[0]} fits no machine, or not between its earliest slot and its "
            "deadline. Widen its window, or add capacity."
        )

    start = Policy(shape, "start", boolean=True)
    chosen, time = cp.vec(start, order="C"), np.arange(slots)[:, None]
    slot, option = np.nonzero(is_allowed & (first <= time) & (time < after))

    def totals(amount: np.ndarray, group: np.ndarray, groups: int) -> cp.Expression:
        """Sum by group an amount of each job, over the slots in which it runs."""
        return sp.csr_array((amount[job[option]], (group, option)), (groups, len(job))) @ chosen

    once = sp.csr_array((is_allowed.astype(float), (job, np.arange(len(job))))) @ chosen == 1
    constraints = [once, chosen <= is_allowed.astype(float)]
    for needed, limit in zip(demand.T, capacity.T, strict=True):
        load = totals(needed, machine[option] * slots + slot, len(limit) * slots)
        constraints.append(load <= limit.repeat(slots))
        constraints[-1].label = "load <= capacity"
    bill = Forecast(slots, "price") @ totals(energy, slot, slots)
    return Decision(cp.Problem(cp.Minimize(bill), constraints), **options)


def job_scheduling_data(
    samples: int,
    jobs: int = 10,
    machines: int = 3,
    slots: int = 48,
    features: int = 5,
    degree: int = 4,
    noise: float = 0.2,
    seed: int = 0,
) -> tuple[Jobs, np.ndarray, np.ndarray, np.ndarray]:
    """Draw jobs, capacities that just let some schedule run, features, and a day's prices."""
    require_count(1, jobs=jobs, machines=machines, slots=slots)
    X, prices = daily_prices(samples, slots, features, degree, noise, seed)
    rng = np.random.default_rng(seed).spawn(4)[-1]  # the other streams went to the prices
    duration, demand = rng.integers(1, slots // 3 + 2, jobs), rng.integers(1, 10, jobs)
    first, load = rng.integers(slots - duration + 1), np.zeros((machines, slots))
    for job in range(jobs):
        load[job % machines, first[job] : first[job] + duration[job]] += demand[job]
    window = rng.integers(first + 1), rng.integers(first + duration, slots + 1)
    energy = demand * rng.uniform(0.5, 1.5, jobs)
    return Jobs(duration, *window, energy, demand), load.max(axis=1), X, prices


def _by_resource(name: str, value: ArrayLike) -> np.ndarray:
    numbers = amounts(name, value)
    if numbers.ndim not in (1, 2) or not numbers.size:
        raise ModelError(f"{name} has shape {numbers.shape}. Give a list, or a column a resource.")
    return numbers.reshape(len(numbers), -1)
