"""Trajectories in small steps of time, with every rate asked of `Network.rates` afresh."""

import numpy as np
import pandas as pd


def literal_risks(network, profile, have, years, *, size=20_000, step=1 / 24, seed=0):
    """present and ever (2 × years × outcomes), and their standard errors. `have` gives years since each onset.

    Rates are held for a `step`, and read at its middle. Within it an event starts a new round, and so does the end of
    a window.
    """
    rng, count, windows = np.random.default_rng(seed), len(network.conditions), np.array(network.windows)
    held, began = np.zeros((size, count), bool), np.full((size, count), -np.inf)
    for name, since in have.items():
        held[:, network.conditions.index(name)], began[:, network.conditions.index(name)] = True, -since
    had, dead, now, answers = held.copy(), np.zeros(size, bool), np.zeros(size), []
    profiles = pd.DataFrame(profile or {"": 0}, index=range(size))
    for end in np.arange(1, round(max(years) / step) + 1) * step:
        while len(rows := np.flatnonzero(~dead & (now < end))):
            since = now[rows, None] - began[rows] + 1e-9
            rates = network.rates(profiles.iloc[rows], held[rows], end - step / 2, years_since=since)
            with np.errstate(divide="ignore"):
                waits = rng.standard_exponential(rates.shape) / rates
            ahead = np.where(since[..., None] < windows, began[rows, :, None] + windows, np.inf)
            until = ahead.min(axis=(1, 2), initial=end)
            fires = now[rows] + waits.min(axis=1) < until
            now[rows] = np.minimum(now[rows] + waits.min(axis=1), until)
            rows, transition = rows[fires], waits.argmin(axis=1)[fires]
            dead[rows] = transition == 2 * count
            rows, condition = rows[transition < 2 * count], transition[transition < 2 * count] % count
            held[rows, condition] ^= True
            had[rows, condition], began[rows, condition] = True, now[rows]
        if np.isclose(end, years).any():
            answers.append([np.column_stack([kind, dead]).mean(axis=0) for kind in (held & ~dead[:, None], had)])
    risks = np.swapaxes(answers, 0, 1)
    return risks, np.sqrt((risks * (1 - risks) + 1 / size) / size)
