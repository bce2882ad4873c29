"""Code systems, code lists and the grouping of codes into conditions."""

from multimorbid.codes.grouping import CodeGrouping, conditions_of, group_codes

__all__ = ["CodeGrouping", "conditions_of", "group_codes"]
