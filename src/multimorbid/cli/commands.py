"""The commands. Each imports the library only when it runs, so that --help answers at once."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

import multimorbid as mm
from multimorbid.cli.options import resources, with_options
from multimorbid.errors import InputError
from multimorbid.settings.base import Preset
from multimorbid.settings.cohort import CohortSettings
from multimorbid.settings.compute import ComputeSettings
from multimorbid.settings.prediction import PredictionSettings
from multimorbid.settings.progression import ProgressionSettings
from multimorbid.settings.simulation import SimulationSettings
from multimorbid.settings.source import SourceSettings
from multimorbid.settings.study import ON_REQUEST, STAGES, own, read_settings_file
from multimorbid.settings.variants import NEEDS_THE_SOURCE, NarrowingSettings, VariantSettings

app = App(
    name="multimorbid",
    help=mm.__doc__,
    version=lambda: mm.__version__,
    help_format="plaintext",
    result_action="return_value",
    suppress_keyboard_interrupt=False,
    default_parameter=Parameter(negative_iterable=()),
)

Source = Annotated[str, Parameter(help="A file, folder or database. Several are parts or sources for the same people.")]
StudyPath = Annotated[Path, Parameter(help="The study folder.")]
PresetOption = Annotated[Preset | None, Parameter(help="Start from a paper's own settings.")]
Skip = Annotated[list[str] | None, Parameter(help="Stages to leave out, such as progression,evaluate.")]
# Every stage takes --seed, so that one set of shared options suits them all.
UnusedSeed = Annotated[int | None, Parameter(show=False)]
_RUN = {stage: settings for stage, settings in STAGES.items() if stage not in ON_REQUEST}
_AFTER_COHORT = {stage: settings for stage, settings in _RUN.items() if stage != "cohort"}


@app.command(sort_key=0)
@with_options(**_AFTER_COHORT, compute=ComputeSettings)
def demo(*, out: StudyPath = Path("demo"), preset: PresetOption = None, skip: Skip = None, **settings: Any) -> None:
    """Run a whole study on a simulated cohort."""
    from multimorbid.stages.demo import demo

    with resources(settings):
        demo(out, preset=preset, skip=skip or (), **settings)


@app.command(sort_key=1)
@with_options(**_RUN, compute=ComputeSettings)
def run(
    *source: Source,
    out: Annotated[Path | None, Parameter(help="The study folder.")] = None,
    preset: PresetOption = None,
    skip: Skip = None,
    **settings: Any,
) -> None:
    """Run every stage and write the report, from a source or a settings file (.toml)."""
    settings |= {name: value for name, value in {"out": out, "preset": preset, "skip": skip}.items() if value}
    if len(source) == 1 and source[0].lower().endswith(".toml"):
        settings = read_settings_file(Path(source[0])) | settings
    else:
        settings["source"] = list(source)
    if not settings.get("source") or "out" not in settings:
        raise InputError("Give a source and a folder for the study: multimorbid run SOURCE --out STUDY.")
    with resources(settings):
        mm.Study.create(**settings)


@app.command(sort_key=2)
@with_options(source=SourceSettings, cohort=CohortSettings, progression=ProgressionSettings, compute=ComputeSettings)
def check(source: Source, /, *more: Source, preset: PresetOption = None, **settings: Any) -> None:
    """Show what is recognised in a source, what would be left out, and whether the formulas and edges suit it."""
    from multimorbid.cli.printing import print_table
    from multimorbid.stages.check import check

    with resources(settings):
        reading = SourceSettings.from_preset(preset, **own(SourceSettings, settings))
        rules = CohortSettings.from_preset(preset, **own(CohortSettings, settings))
        learning = ProgressionSettings.from_preset(preset, **own(ProgressionSettings, settings))
        for title, table in check([source, *more], reading, rules, learning).items():
            print_table(table, title)


@app.command(sort_key=3)
@with_options(cohort=STAGES["cohort"], compute=ComputeSettings)
def cohort(
    source: Source,
    /,
    *more: Source,
    out: StudyPath,
    preset: PresetOption = None,
    seed: UnusedSeed = None,
    **settings: Any,
) -> None:
    """Read a source and apply the cohort rules."""
    with resources(settings):
        mm.Study.create([source, *more], out, preset=preset, skip=list(_AFTER_COHORT), **settings)


def _add_stage(stage: str, summary: str, place: int, prints: str | None = None) -> None:
    @with_options(**{stage: STAGES[stage]}, compute=ComputeSettings)
    def command(study: StudyPath, /, *, preset: PresetOption = None, **settings: Any) -> None:
        from multimorbid.cli.printing import print_table

        with resources(settings):
            finished = mm.Study(study).run(stage, preset=preset, **settings)
        if prints:
            print_table(finished.table(prints))

    app.command(command, name=stage, help=summary, sort_key=place)


_add_stage(
    "clusters", "Find which conditions come together, and which cluster comes first.", 4, prints="cluster_summary.csv"
)
_add_stage("describe", "Give Table 1, prevalence, incidence, life expectancy, combinations and sequences.", 4)
_add_stage("progression", "Learn how each condition changes the rates of the others.", 5)
_add_stage("follow", "Give the risk of every outcome after a diagnosis, and its hazard ratios.", 5, prints="follow.csv")
_add_stage("evaluate", "Judge predictions on held-out people.", 7, prints="evaluation_summary.csv")
_add_stage(
    "project", "Say how many will be alive, and have each condition, in years to come.", 7, prints="projection.csv"
)
_add_stage("report", "Write report.html from the results.", 8)


@app.command(sort_key=5)
@with_options(NEEDS_THE_SOURCE, narrowing=NarrowingSettings, models=VariantSettings, compute=ComputeSettings)
def variant(
    study: StudyPath,
    name: Annotated[str | None, Parameter(help="Without one, every variant is brought up to date.")] = None,
    /,
    *,
    remove: Annotated[bool, Parameter(help="Take the variant out of the study.", negative=())] = False,
    **settings: Any,
) -> None:
    """Repeat the hazard ratios as a named sensitivity analysis. What you do not give stays as in the study."""
    from multimorbid.cli.printing import print_table

    with resources(settings):
        table = mm.Study(study).variant(name, remove=remove, **settings)
    if len(table):
        print_table(table.drop(columns="changes"))


@app.command(sort_key=6)
@with_options(prediction=PredictionSettings, compute=ComputeSettings)
def predict(study: StudyPath, /, *, preset: PresetOption = None, **settings: Any) -> None:
    """Print the risks of one profile, or of each person in a file or a cohort."""
    from multimorbid.cli.printing import print_table
    from multimorbid.stages.predict import predict

    with resources(settings):
        print_table(predict(mm.Study(study), PredictionSettings.from_preset(preset, **settings), keep_all=False))


@app.command(sort_key=9)
@with_options(simulation=SimulationSettings)
def simulate(*, out: Annotated[Path, Parameter(help="A new folder for the tables.")], **settings: Any) -> None:
    """Write a simulated cohort and its planted truth."""
    from multimorbid.stages.simulate import simulate

    simulate(out, SimulationSettings.from_preset(None, **settings))
