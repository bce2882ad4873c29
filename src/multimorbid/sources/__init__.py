"""From the records that researchers hold to `Records`: a module for each format."""

from multimorbid.sources.locations import redact, source_files
from multimorbid.sources.profiles import read_profiles
from multimorbid.sources.reader import read
from multimorbid.tables import read_table

__all__ = ["read", "read_profiles", "read_table", "redact", "source_files"]
