"""Write docs/settings.md from the declarations: `python -m scripts.settings_reference`."""

from dataclasses import fields
from pathlib import Path

from multimorbid.cli.options import describe
from multimorbid.settings.base import option, shown
from multimorbid.settings.compute import ComputeSettings
from multimorbid.settings.prediction import PredictionSettings
from multimorbid.settings.simulation import SimulationSettings
from multimorbid.settings.study import STAGES
from multimorbid.settings.variants import NarrowingSettings

INTRODUCTION = """# Settings

A setting has one name: `--min-age` on the command line is `min_age` in Python and in a
[settings file](commands.md#a-settings-file). A setting that you give outranks the preset.
`python -m scripts.settings_reference` writes this page from the declarations in the code.
"""


def reference():
    groups = STAGES | {"variant, beside the options of progression and --adjust-for": NarrowingSettings}
    groups |= {"predict": PredictionSettings, "simulate": SimulationSettings, "Every stage": ComputeSettings}
    lines = [INTRODUCTION]
    for title, group in groups.items():
        lines += [f"## {title}\n", "| Option | Meaning | Under a preset |", "|---|---|---|"]
        for field in fields(group):
            presets = "; ".join(f"{name}: `{shown(value)}`" for name, value in field.metadata["presets"].items())
            meaning = describe(field).replace("|", "\\|")
            lines.append(f"| `{option(field.name)}` | {meaning} | {presets} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs" / "settings.md").write_text(reference(), encoding="utf-8")
