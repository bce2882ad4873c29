"""The one exception that stands for a user's mistake."""


class InputError(ValueError):
    """Something the user can mend. The message names the place and what to do, and is all that the CLI prints."""


def refuse_newer(what: object, version: object, known: int) -> None:
    """For anything saved, whose format may be one that this release has not met."""
    if not isinstance(version, int) or version > known:
        raise InputError(
            f"{what} has format {version}, and this multimorbid reads up to {known}. Install a newer multimorbid."
        )
