"""Pair agents with tasks, each at most once, by shortest augmenting paths."""

from typing import NamedTuple

import numpy as np

from plancast.solve.jit import kernel, subroutine
from plancast.solve.structure.direct import Algorithm
from plancast.solve.structure.form import Form, incidence_of, opposing_signs

ROUND_OFF = 1e-13  # a reduced cost below this share of the largest price is zero
SPARSEST = 20  # table cells for each allowed pair, beyond which the simplex method is the better
BARRED, IDLE = -1, -2  # in place of a column: no such pair, and leaving the agent without a task


class Scratch(NamedTuple):
    table: np.ndarray
    agent_price: np.ndarray
    # These have one more entry than there are tasks, from which each search sets out.
    task_price: np.ndarray
    distance: np.ndarray
    agent_of: np.ndarray
    previous: np.ndarray
    is_visited: np.ndarray


class Assignment(Algorithm):
    """Gives each agent a task of its own. `column` is agents × tasks."""

    def __init__(self, column: np.ndarray, ties: np.ndarray) -> None:
        self._column, self._ties, self.steps = column, ties, 10 * column.size

    def choose(self, parameters: np.ndarray, costs: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        agents, tasks = self._column.shape
        by_task = (np.empty(tasks + 1, kind) for kind in (float, float, np.int64, np.int64, bool))
        scratch = Scratch(np.empty((agents, tasks)), np.empty(agents), *by_task)
        is_solved = np.empty(len(costs), dtype=bool)
        _assign(self._column, self._ties, costs, scratch, chosen, is_solved)
        return is_solved


def find_assignment(form: Form) -> Assignment | None:
    """Recognise two groups of sums that are 1 or at most 1, with each column in one of each."""
    rows = incidence_of(form)
    if rows is None or (np.diff(rows.matrix.indptr) != 2).any() or (rows.matrix.data != 1).any():
        return None
    is_required = rows.lower == 1
    if (rows.upper != 1).any() or not (is_required | (rows.lower <= 0)).all():
        return None
    if (signs := opposing_signs(rows.matrix)) is None:
        return None
    is_agent = signs == signs[is_required.argmax()]
    agents, tasks = int(is_agent.sum()), int((~is_agent).sum())
    if is_required[~is_agent].any() and not (is_required[is_agent].all() and agents == tasks):
        return None
    may_idle = np.flatnonzero(~is_required[is_agent])
    if agents * (tasks + len(may_idle)) > SPARSEST * len(form.free):
        return None

    place = np.where(is_agent, is_agent.cumsum(), (~is_agent).cumsum()) - 1
    ends = rows.matrix.indices.reshape(-1, 2)
    column = np.full((agents, tasks + len(may_idle)), BARRED)
    column[place[ends[is_agent[ends]]], place[ends[~is_agent[ends]]]] = np.arange(len(ends))
    column[may_idle, tasks + np.arange(len(may_idle))] = IDLE
    has_twin_pairs = np.count_nonzero(column >= 0) < len(ends)
    return None if has_twin_pairs else Assignment(column, form.ties())


@kernel
def _assign(
    column: np.ndarray,
    ties: np.ndarray,
    costs: np.ndarray,
    scratch: Scratch,
    chosen: np.ndarray,
    is_solved: np.ndarray,
) -> None:
    table, (agents, tasks) = scratch.table, column.shape
    for sample in range(len(costs)):
        for agent in range(agents):
            for task in range(tasks):
                table[agent, task] = _cell(column[agent, task], costs[sample])
        is_solved[sample] = _match(scratch)
        if is_solved[sample]:
            _keep_optimal_face(column, ties, scratch)
            is_solved[sample] = _match(scratch)
        for task in range(tasks):
            if scratch.agent_of[task] >= 0 and column[scratch.agent_of[task], task] >= 0:
                chosen[sample, column[scratch.agent_of[task], task]] = 1


@subroutine
def _cell(column: int, costs: np.ndarray) -> float:
    return costs[column] if column >= 0 else 0.0 if column == IDLE else np.inf


@subroutine
def _keep_optimal_face(column: np.ndarray, ties: np.ndarray, scratch: Scratch) -> None:
    """Put the tie weights in the table, so that only optimal assignments can win.

    Those use only pairs of no reduced cost, and fill every task that has a price.
    """
    table, agent_price, task_price = scratch[:3]
    zero, bonus = 0.0, 1.0
    for price in agent_price:
        zero = max(zero, ROUND_OFF * abs(price))
    for price in task_price[:-1]:
        zero = max(zero, ROUND_OFF * abs(price))
    for weight in ties:
        bonus += abs(weight)
    for agent in range(table.shape[0]):
        for task in range(table.shape[1]):
            reduced = table[agent, task] - agent_price[agent] - task_price[task]
            weight = _cell(column[agent, task], ties) - bonus * (task_price[task] < -zero)
            table[agent, task] = weight if reduced <= zero else np.inf


@subroutine
def _match(scratch: Scratch) -> bool:
    """Add one agent at a time along the cheapest chain of swaps; return False if one has none."""
    table, agent_price, task_price, distance, agent_of, previous, is_visited = scratch
    agents, tasks = table.shape
    for task in range(tasks + 1):
        task_price[task], agent_of[task] = 0.0, -1
    for newcomer in range(agents):
        for task in range(tasks + 1):
            distance[task], is_visited[task] = np.inf, False
        at = tasks
        agent_of[at], agent_price[newcomer], distance[at] = newcomer, 0.0, 0.0
        while agent_of[at] >= 0:
            agent, nearest, least = agent_of[at], -1, np.inf
            is_visited[at], so_far = True, distance[at] - agent_price[agent]
            for task in range(tasks):
                if not is_visited[task]:
                    length = so_far + table[agent, task] - task_price[task]
                    if length < distance[task]:
                        distance[task], previous[task] = length, at
                    if distance[task] < least:
                        nearest, least = task, distance[task]
            if nearest < 0:
                return False
            at = nearest

        for task in range(tasks + 1):
            if is_visited[task]:
                agent_price[agent_of[task]] += distance[at] - distance[task]
                task_price[task] -= distance[at] - distance[task]
        while at != tasks:
            agent_of[at], at = agent_of[previous[at]], previous[at]
    return True
