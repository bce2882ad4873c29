"""The one step from an exact fit to what may leave the study.

Each kind of fit has a module, which turns it into `Table`s, a `SavedModel` and notes. Every table then passes through
`tables.disclose` as it is written. Nothing below this package knows of disclosure.
"""
