"""What is planted in a simulated cohort: its conditions, clusters and links."""

from dataclasses import dataclass
from functools import cache
from string import ascii_uppercase

import numpy as np

from multimorbid.codes import icd10
from multimorbid.errors import InputError

_WHO_ONLY = """
A16 B21 B22 B23 E12 F38 F61 F62 F83 F92 G22 G41 H03 H13 H19 H58 I64 I98 J46 K07 K10 M03 M09 M68 M73 M82
""".split()  # noqa: SIM905

# Plausible, and invented: name, typical age, relative frequency, share of episodes that end in death, and members.
_DEMO_CLUSTERS = (
    ("metabolic", 54, 2.0, 0.00, {"E11": 4, "E66": 3, "E78": 3, "I10": 4, "K76": 1}),
    ("heart", 66, 1.2, 0.15, {"I25": 4, "I50": 4, "I73": 2, "I05": 1, "I10": 1}),
    ("kidney", 68, 0.7, 0.12, {"N18": 4, "N08": 2, "N25": 1, "D63": 2}),
    ("eye", 68, 1.0, 0.00, {"H25": 4, "H35": 3, "H40": 2, "H43": 1, "H54": 1}),
    ("dementia", 82, 0.7, 0.30, {"F03": 4, "G30": 3, "I63": 2, "G20": 1}),
    ("lung", 66, 1.0, 0.12, {"J44": 4, "J18": 3, "J20": 3, "J96": 2}),
    ("mood", 36, 1.5, 0.00, {"F32": 4, "F41": 4, "G47": 2, "F60": 1}),
    ("alcohol", 47, 0.6, 0.08, {"F10": 4, "K76": 3, "K85": 2, "G62": 1}),
    ("joints", 58, 1.6, 0.00, {"M17": 4, "M54": 4, "M75": 3, "G56": 2, "M81": 1}),
    ("allergy", 26, 1.3, 0.00, {"J30": 4, "L20": 3, "J44": 2, "H10": 2, "L50": 2}),
    ("gut", 55, 1.2, 0.00, {"K21": 4, "K57": 3, "K52": 2, "D50": 2, "K44": 2}),
    ("cancer", 68, 0.7, 0.35, {"C34": 4, "D70": 2, "A41": 2, "I26": 2, "D63": 1}),
    ("prostate", 68, 1.0, 0.00, {"N40": 4, "N39": 3, "N20": 1, "N13": 1}),
    ("pelvic", 38, 1.2, 0.00, {"N92": 4, "N76": 3, "D25": 2, "D50": 1}),
)
_DEMO_LINKS = (
    ("metabolic", "heart"),
    ("metabolic", "eye"),
    ("heart", "kidney"),
    ("heart", "dementia"),
    ("mood", "alcohol"),
    ("lung", "cancer"),
    ("joints", "gut"),
)
_DEMO_LONERS = ("A09", "B02", "E03", "H66", "H91", "I83", "J06", "K35", "L03", "L40")


@dataclass(frozen=True)
class Planted:
    codes: list[str]
    conditions: list[str]
    """What each code is called once it is grouped."""
    shares: np.ndarray
    """Clusters × conditions. Each row sums to 1."""
    frequency: np.ndarray
    typical_age: np.ndarray
    fatality: np.ndarray
    links: list[tuple[int, int]]
    noise_frequency: np.ndarray
    noise_age: np.ndarray

    @property
    def sex(self) -> np.ndarray:
        return np.array([sex_of(code) for code in self.codes])

    @property
    def cluster_sex(self) -> np.ndarray:
        """A cluster happens only to those who can have its main condition."""
        return self.sex[self.shares.argmax(axis=1)]


def random_plan(
    random: np.random.Generator,
    conditions: int,
    rank: int,
    overlap: float,
    links: int | list[tuple[int, int]],
    skew: float,
) -> Planted:
    codes, names = coded_conditions(conditions)
    either_sex = random.permutation([at for at, code in enumerate(codes) if not sex_of(code)])
    if 2 * rank > len(either_sex):
        raise InputError(f"{conditions} conditions make at most {len(either_sex) // 2} clusters, not {rank}.")
    shares = np.zeros((rank, conditions))
    if rank:
        home = np.arange(len(either_sex)) % rank
        shares[home, either_sex] = random.uniform(1, 3, len(home))
        shared = round(overlap * len(home)) if rank > 1 else 0
        # Second homes are spread over all the others, so that no two clusters share most of their conditions.
        second = (home[:shared] + random.integers(1, max(rank, 2), shared)) % rank
        shares[second, either_sex[:shared]] = random.uniform(1, 3, shared)
    commonness = random.lognormal(0, skew, conditions)
    shares *= commonness**0.5
    if isinstance(links, int):
        links = [(2 * pair, 2 * pair + 1) for pair in range(min(links, rank // 2))]
    return Planted(
        codes=codes,
        conditions=names,
        shares=shares / shares.sum(axis=1, keepdims=True),
        frequency=random.lognormal(0, skew, rank),
        typical_age=random.uniform(35, 75, rank),
        fatality=np.full(rank, 0.01),
        links=sorted(links),
        noise_frequency=commonness,
        noise_age=random.uniform(25, 85, conditions),
    )


def demo_plan(random: np.random.Generator) -> Planted:
    names, ages, frequency, fatality, members = zip(*_DEMO_CLUSTERS, strict=True)
    codes = sorted({*_DEMO_LONERS, *(code for cluster in members for code in cluster)})
    shares = np.array([[cluster.get(code, 0) for code in codes] for cluster in members], dtype=float)
    # A condition that comes alone is commonest at the same ages as its clusters are.
    weight = shares.sum(axis=0)
    noise_age = np.where(
        weight > 0, np.array(ages) @ shares / np.maximum(weight, 1), random.uniform(30, 70, len(codes))
    )
    return Planted(
        codes=codes,
        conditions=[_spanned()[code] for code in codes],
        shares=shares / shares.sum(axis=1, keepdims=True),
        frequency=np.array(frequency),
        typical_age=np.array(ages, dtype=float),
        fatality=np.array(fatality),
        links=[(names.index(leader), names.index(follower)) for leader, follower in _DEMO_LINKS],
        noise_frequency=np.where(weight > 0, weight, 8),
        noise_age=noise_age,
    )


def coded_conditions(count: int) -> tuple[list[str], list[str]]:
    """ICD-10 codes, and what each is called once it is grouped."""
    codes = _codes(count)
    return codes, [_spanned()[code] for code in codes] if count <= len(_blocks()) else codes


def _codes(count: int) -> list[str]:
    """One ICD-10 category from each of `count` blocks while the blocks last, and beyond that any categories."""
    pool = [block[:3] for block in _blocks()] if count <= len(_blocks()) else _categories()
    if count > len(pool):  # Numbers that a block spans and does not use make up the rest.
        pool = sorted(pool + sorted(set(_spanned()) - set(pool))[: count - len(pool)])
    if not 2 <= count <= len(pool):
        raise InputError(f"The simulator cannot make {count:,} conditions. Ask for 2 to {len(_spanned()):,}.")
    return [pool[at] for at in np.linspace(0, len(pool) - 1, count).round().astype(int)]


@cache
def _spanned() -> dict[str, str]:
    """The block of each letter and two digits that lies in one."""
    codes = (f"{letter}{number:02}" for letter in ascii_uppercase for number in range(100))
    return {
        code: block.name for code in codes if icd10.category(code) == code and (block := icd10.group(code, "blocks"))
    }


def _blocks() -> list[str]:
    return sorted(set(_spanned().values()))


def _categories() -> list[str]:
    found = set(filter(icd10.begins_american_code, _spanned()))
    found |= {*_WHO_ONLY, *(end for block in _blocks() for end in block.split("-"))}
    return sorted(found & set(_spanned()))


def sex_of(code: str) -> str:
    category = icd10.group(code, "categories")
    return category.sex if category else ""
