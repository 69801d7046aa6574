"""Polyhedral cones by their generators, kept up to date as hyperplanes cut them."""

from typing import NamedTuple

import numpy as np

ON_PLANE = 1e-10  # for generators and normals of length 1


class Cone(NamedTuple):
    """All sums of nonnegative multiples of the rays and any multiples of the lines."""

    rays: np.ndarray
    lines: np.ndarray
    touches: np.ndarray  # rays × the cuts so far: whether the ray lies on that plane

    @staticmethod
    def everything(dimensions: int) -> "Cone":
        return Cone(np.zeros((0, dimensions)), np.eye(dimensions), np.zeros((0, 0), dtype=bool))

    @property
    def generators(self) -> np.ndarray:
        return np.vstack([self.rays, self.lines, -self.lines])

    def is_split_by(self, normal: np.ndarray) -> bool:
        heights, least = self.generators @ normal, ON_PLANE * np.linalg.norm(normal)
        return bool(heights.max() > least and heights.min() < -least)

    def cut(self, normal: np.ndarray) -> "Cone":
        """The part where `normal · z >= 0`, by one step of the double description method."""
        normal = _of_length_one(normal)
        if (np.abs(self.lines @ normal) > ON_PLANE).any():
            return self._halve_line(normal)
        height = self.rays @ normal
        is_above, is_below = height > ON_PLANE, height < -ON_PLANE
        above, below = np.nonzero(is_above[:, None] & is_below)
        # Two rays span an edge if no third one lies on all the planes that they share.
        shared = self.touches[above] & self.touches[below]
        may_be_edge = shared.sum(axis=1) >= len(normal) - len(self.lines) - 2
        above, below, shared = above[may_be_edge], below[may_be_edge], shared[may_be_edge]
        is_edge = (1.0 * shared @ ~self.touches.T == 0).sum(axis=1) == 2
        above, below, shared = above[is_edge], below[is_edge], shared[is_edge]
        crossings = height[above, None] * self.rays[below] - height[below, None] * self.rays[above]
        is_on = np.append(~is_above[~is_below], np.ones(len(shared), dtype=bool))
        touches = np.column_stack([np.vstack([self.touches[~is_below], shared]), is_on])
        rays = np.vstack([self.rays[~is_below], _of_length_one(crossings)])
        return Cone(rays, self.lines, touches[:, touches.any(axis=0)])

    def _halve_line(self, normal: np.ndarray) -> "Cone":
        """One line becomes a ray, and everything else slides along it onto the plane."""
        steepest = np.abs(self.lines @ normal).argmax()
        rising = self.lines[steepest] / (self.lines[steepest] @ normal)
        rays, lines = (
            _of_length_one(each - np.outer(each @ normal, rising))
            for each in (self.rays, np.delete(self.lines, steepest, axis=0))
        )
        touches = np.pad(self.touches, (0, 1), constant_values=True)
        touches[-1, -1] = False
        return Cone(np.vstack([rays, _of_length_one(rising)]), lines, touches)


def _of_length_one(vectors: np.ndarray) -> np.ndarray:
    scaled = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.where(np.abs(scaled) > 1e-14, scaled, 0)  # so that a direction's t is exactly zero
