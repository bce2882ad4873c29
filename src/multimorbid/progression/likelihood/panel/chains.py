"""A panel as distinct chains: from a visit with every flag known, through any that lack some, to the next."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from multimorbid.cohort import Shard, counting, offsets_of, owners
from multimorbid.progression.design.frame import Frame
from multimorbid.progression.likelihood.exact.collapse import distinct_rows
from multimorbid.progression.likelihood.panel.intervals import flags_of, visit_gaps

_LONGEST_LEG = 2.5


class Chains(NamedTuple):
    """Evidence is a row of two numbers whose bits say which flags are known, and which are 1.

    A leg is a stretch with constant rates. Chains that differ only in their last evidence are one, with endings.
    """

    leg_offsets: np.ndarray
    evidence: np.ndarray
    """At the start of each leg."""
    years: np.ndarray
    profile: np.ndarray
    ending_offsets: np.ndarray
    endings: np.ndarray
    """Evidence, and whether the person dies then."""
    weight: np.ndarray
    """How often each ending was seen."""


class Panel(NamedTuple):
    chains: Chains
    fixed: np.ndarray
    """With `sex` and `cell`, the profiles."""
    sex: np.ndarray
    cell: np.ndarray
    seen: np.ndarray
    """The ending of each chain as it was seen."""
    draw: np.ndarray
    """Its person's draw for folds."""


def panel_of(shard: Shard, frame: Frame, with_death: bool, seed: int) -> Panel:
    gaps, flags, bits = visit_gaps(shard, with_death), flags_of(shard, frame), 1 << np.arange(frame.nodes)
    known = np.column_stack([(flags >= 0) @ bits, (flags == 1) @ bits])
    legs = np.maximum(np.ceil(gaps.years / _LONGEST_LEG - 1e-6), 1).astype(int)
    gap = np.repeat(np.arange(len(legs)), legs)
    position = counting(legs)
    person, years = gaps.person[gap], (gaps.years / legs)[gap]
    evidence = known[gaps.visit[gap]] * (position == 0)[:, None]
    cell = frame.grid.cells(gaps.start[gap] + (position + 0.5) * years, shard.birth[person])
    fixed, sex = frame.fixed_from(shard, gaps.person, gaps.start), frame.sexes(shard)[gaps.person]
    pattern = distinct_rows(np.column_stack([fixed, sex]))[1]
    example, profile = distinct_rows(np.column_stack([pattern[gap], cell]))

    follows = np.append(False, gaps.arrives[:-1] & (np.diff(gaps.visit) == 1))[gap]
    first = np.flatnonzero((position == 0) & (~follows | (evidence[:, 0] == bits.sum())))
    lengths = np.diff(np.append(first, len(gap)))
    years = years.round(7)
    kind = distinct_rows(np.column_stack([profile, years, evidence, counting(lengths)]))[1]
    kept, chain = distinct_rows(np.add.reduceat(pd.util.hash_array(kind), first)[:, None])
    last = gap[first + lengths - 1]
    ends = np.column_stack([np.roll(known, -1, axis=0)[gaps.visit[last]] * gaps.arrives[last, None], gaps.dies[last]])
    distinct, seen, weight = np.unique(
        (chain << 32) + ends @ [1 << 17, 1 << 1, 1], return_index=True, return_inverse=True, return_counts=True
    )[1:]

    leg = np.repeat(first[kept], lengths[kept]) + counting(lengths[kept])
    chains = Chains(
        np.cumsum(np.append(0, lengths[kept])),
        evidence[leg],
        years[leg],
        profile[leg],
        offsets_of(chain[distinct], len(kept)).astype(np.int64),
        ends[distinct],
        weight.astype(float),
    )
    draw = shard.uniform(seed, "progression folds")[person[first]]
    return Panel(chains, fixed[gap[example]], sex[gap[example]], cell[example], seen, draw)


def batches(chains: Chains, rows: int, separately: bool) -> Iterator[tuple[Chains, np.ndarray, slice]]:
    """Runs of chains with about this many legs, counted for each ending if `separately`.

    Each comes with the profiles that it uses, to which its own now point, and its position among the endings.
    """
    work = np.cumsum(np.diff(chains.leg_offsets) * (np.diff(chains.ending_offsets) if separately else 1))
    for start, stop in pairwise([*np.flatnonzero(np.diff(work // rows, prepend=-1)), len(work)]):
        leg_offsets, ending_offsets = chains.leg_offsets[start : stop + 1], chains.ending_offsets[start : stop + 1]
        legs, endings = slice(leg_offsets[0], leg_offsets[-1]), slice(ending_offsets[0], ending_offsets[-1])
        profile, used = pd.factorize(chains.profile[legs])
        batch = (leg_offsets - legs.start, chains.evidence[legs], chains.years[legs], profile)
        yield (
            Chains(*batch, ending_offsets - endings.start, chains.endings[endings], chains.weight[endings]),
            used,
            endings,
        )


def legs_by_ending(chains: Chains) -> tuple[np.ndarray, np.ndarray]:
    """The legs of each ending in turn, and where each ending's begin among them."""
    chain = owners(chains.ending_offsets)
    lengths = np.diff(chains.leg_offsets)[chain]
    return np.repeat(chains.leg_offsets[chain], lengths) + counting(lengths), np.cumsum(lengths) - lengths
