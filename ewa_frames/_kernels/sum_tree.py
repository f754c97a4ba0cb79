"""A tree of sums over ranks, which finds the rank at which their weights reach a target.

Each node holds, for each of its children, the weight of the children before that one. So a level
costs one vector operation, whether to add or to search. The nodes lie level by level from the
root, and the ranks are numbered as one more level would be.
"""

from typing import NamedTuple

from ewa_frames._jit import Floats
from ewa_frames._jit.ops import BRANCHES, add_after, count_below, gather, prefetch, scatter

_BRANCH_BITS = BRANCHES.bit_length() - 1


class Tree(NamedTuple):
    sums: Floats  # all zero at first
    levels: int
    first_rank: int  # the number of rank 0 among the nodes
    ranks: int

    def add(self, rank: int, weight: float) -> None:
        node = self.first_rank + rank
        for _ in range(self.levels):
            branch = (node - 1) & (BRANCHES - 1)
            node = _parent(node)
            add_after(self.sums, node, branch, weight)

    def foresee(self, rank: int) -> None:
        """Hints that this rank will soon be added to. Only the lowest levels leave the cache."""
        parent = _parent(self.first_rank + rank)
        prefetch(self.sums, parent * BRANCHES, 0)
        prefetch(self.sums, parent, -1)

    def wipe(self, rank: int) -> None:
        """Zeroes every node that `add` changes for this rank."""
        node = self.first_rank + rank
        for _ in range(self.levels):
            node = _parent(node)
            for branch in range(BRANCHES):
                scatter(self.sums, node * BRANCHES, branch, 0.0)

    def weight_below(self, rank: int) -> float:
        node = self.first_rank + rank
        weight = 0.0
        for _ in range(self.levels):
            weight += gather(self.sums, node, -1)
            node = _parent(node)
        return weight

    def find(self, target: float) -> tuple[int, float]:
        """The rank that takes the weight to a target above 0, and how much of its own that needs.

        Where the target is within rounding of a sum, it may be a rank with no weight.
        """
        node = 0
        for _ in range(self.levels - 1):
            node = node * BRANCHES + count_below(self.sums, node, target)
            target -= gather(self.sums, node, -1)
        node = min(node, (len(self.sums) >> _BRANCH_BITS) - 1)  # the last level may not be full
        node = node * BRANCHES + count_below(self.sums, node, target)
        target -= gather(self.sums, node, -1)
        return min(node - self.first_rank, self.ranks - 1), target


def _parent(node: int) -> int:
    return (node - 1) >> _BRANCH_BITS


def shape_for(ranks: int) -> tuple[int, int, int]:
    """The length of a tree's sums, its levels, and the number of its first rank."""
    levels = 1
    upper_nodes = 0
    while BRANCHES**levels < ranks:
        upper_nodes += BRANCHES ** (levels - 1)
        levels += 1
    nodes = upper_nodes + -(-ranks // BRANCHES)
    return nodes * BRANCHES, levels, upper_nodes * BRANCHES + 1
