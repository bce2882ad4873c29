"""The one reader of files and data frames, and of the dates and numbers in them."""

from multimorbid.tables.files import Opener, is_table_file, read_table
from multimorbid.tables.sql import literal, quoted, reading
from multimorbid.tables.table import MISSING, InputTable, key

__all__ = ["MISSING", "InputTable", "Opener", "is_table_file", "key", "literal", "quoted", "read_table", "reading"]
