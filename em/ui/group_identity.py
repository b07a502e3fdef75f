"""Carrying group names and colours from one fit of a table to the next, by shared rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count

import numpy as np

MIN_SHARED_FRACTION = 2 / 3
"""The fraction of each of two groups' rows that they must share for a name to pass on."""


@dataclass(frozen=True, eq=False)
class NamedGroup:
    """A name, and the mask (row_count,) of the rows that the group had when it was named."""

    name: str
    row_mask: np.ndarray = field(repr=False)


@dataclass(frozen=True, eq=False)
class GroupIdentities:
    """The names and colours of one fit's groups.

    Attributes:
        labels: The group index of each row of the table, or -1; shape (row_count,).
        colour_indices: The palette index of each group.
        named_groups: Every name given on this table, including those with no group in this fit.
        weights: The number of cases that each row stands for, shape (row_count,); None for 1.
    """

    labels: np.ndarray = field(repr=False)
    colour_indices: tuple[int, ...]
    named_groups: tuple[NamedGroup, ...] = ()
    weights: np.ndarray | None = field(default=None, repr=False)

    def follow(
        self, labels: np.ndarray, group_count: int, weights: np.ndarray | None = None
    ) -> GroupIdentities:
        """Return the identities of another fit of the same rows, with `group_count` groups."""
        shared = count_shared_rows(
            self.labels, len(self.colour_indices), labels, group_count, weights
        )
        colours = _assign_colours(shared, self.colour_indices)
        return GroupIdentities(labels, colours, self.named_groups, weights)

    @cached_property
    def names(self) -> dict[int, str]:
        """The names by group index. Of two names for one group, the later is used."""
        successors = ((self._find_successor(named), named.name) for named in self.named_groups)
        return {group: name for group, name in successors if group is not None}

    def list_lost_names(self) -> list[str]:
        """Return the names that no group of this fit has."""
        kept = set(self.names.values())
        return [named.name for named in self.named_groups if named.name not in kept]

    def rename(self, group: int, name: str) -> GroupIdentities:
        """Return the identities with `group` called `name`, or unnamed if `name` is empty."""
        is_taken = name in self.names.values()
        others = tuple(
            named
            for named in self.named_groups
            if self._find_successor(named) != group and (is_taken or named.name != name)
        )
        added = (NamedGroup(name, self.labels == group),) if name else ()
        return replace(self, named_groups=others + added)

    def discard_lost_names(self) -> GroupIdentities:
        lost = self.list_lost_names()
        kept = tuple(named for named in self.named_groups if named.name not in lost)
        return replace(self, named_groups=kept)

    def _find_successor(self, named: NamedGroup) -> int | None:
        """Return the group that has most of `named`'s rows and few others, if there is one."""
        group_count = len(self.colour_indices)
        shared = count_shared_rows(named.row_mask, 2, self.labels, group_count, self.weights)
        group = int(shared[1].argmax())
        larger_size = max(shared[1].sum(), shared[:, group].sum())
        is_clear = larger_size > 0 and shared[1, group] >= MIN_SHARED_FRACTION * larger_size
        return group if is_clear else None


def count_shared_rows(
    old_labels: np.ndarray,
    old_count: int,
    new_labels: np.ndarray,
    new_count: int,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """Return the contingency table (old_count, new_count) of the rows that both fits assign."""
    is_assigned = (old_labels >= 0) & (new_labels >= 0)
    cells = old_labels[is_assigned].astype(np.int64) * new_count + new_labels[is_assigned]
    cell_weights = None if weights is None else weights[is_assigned]
    return np.bincount(cells, cell_weights, old_count * new_count).reshape(old_count, new_count)


def _assign_colours(shared: np.ndarray, old_colours: tuple[int, ...]) -> tuple[int, ...]:
    """Pair groups in descending order of `shared` rows; the others take the lowest free colour."""
    colours: dict[int, int] = {}
    for cell in np.argsort(-shared, axis=None, kind="stable"):
        old_group, new_group = divmod(int(cell), shared.shape[1])
        is_free = new_group not in colours and old_colours[old_group] not in colours.values()
        if is_free and shared[old_group, new_group] > 0:
            colours[new_group] = old_colours[old_group]
    free_colours = (colour for colour in count() if colour not in colours.values())
    return tuple(
        colours[group] if group in colours else next(free_colours)
        for group in range(shared.shape[1])
    )
