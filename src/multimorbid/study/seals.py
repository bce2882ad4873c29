"""What ties a result to the rule that governed it, so that nothing else is certified."""

import hashlib
from pathlib import Path

from multimorbid.study.manifest import Record, Rule


def seal(file: Path, rule: Rule) -> str:
    """A checksum of the file and the rule together: editing either breaks it."""
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256")
    digest.update(f"{rule.regime} {rule.largest_hidden}".encode())
    return digest.hexdigest()[:16]


def broken_seals(record: Record, folder: Path, rule: Rule) -> list[str]:
    """The results of a stage that are not, byte for byte, what `rule` let through."""
    present = [name for name in record.paths if name.startswith("results/") and (folder / name).is_file()]
    return [name for name in present if record.seals.get(name) != seal(folder / name, rule)]
