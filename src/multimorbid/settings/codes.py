"""How codes become conditions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from multimorbid.settings.base import Settings, setting, text_encoding


@dataclass(kw_only=True, repr=False, eq=False)
class CodeSettings(Settings):
    conditions: str | None = setting(
        None,
        "blocks, leaf-blocks, categories, chapters, as-is, veterans (the second paper's five), veterans-if-icd, or a "
        "code list file. Default: blocks for ICD, else as-is.",
        path=True,
        faruqui="veterans-if-icd",
    )
    code_system: Literal["icd10", "icd10-gm", "icd9", "mixed", "icpc", "read", "snomed", "other"] | None = setting(
        None, "System of codes that name none; mixed is ICD-9 and ICD-10 together. Default: told from the codes."
    )
    code_map: tuple[str, ...] = setting(
        (), "Table from one code system to another. Maps chain, and the shortest way to ICD wins.", path=True
    )
    list_encoding: str = setting("utf-8", "Encoding of code lists and maps, such as cp1252.", check=text_encoding)

    @staticmethod
    def without_effect(values: Mapping[str, Any]) -> dict[str, list[str]]:
        return {"beside --conditions as-is": ["code_map"] * (values["conditions"] == "as-is")}

    def for_panel(self) -> "CodeSettings":
        """A panel's columns are its conditions."""
        grouping = ["code_system", "code_map", *["conditions"] * (self.conditions != "as-is")]
        self.refuse_set(grouping, "on a panel, whose columns are its conditions")
        return CodeSettings(conditions="as-is")
