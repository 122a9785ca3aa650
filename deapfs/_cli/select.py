"""``deapfs select``."""

import json
import sys
import warnings
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from deapfs._cli import estimators
from deapfs._cli.algorithms import parameter_option
from deapfs._cli.reading import reading_options
from deapfs._cli.recipes import load_recipe, located_in, parse_parameters, recipe_file

if TYPE_CHECKING:
    from deapfs._cli.holdout import HeldOut
    from deapfs.datasets import Dataset

_INTERRUPTED = 130
_COUNT: dict[str, Any] = {"type": click.IntRange(min=1), "metavar": "N"}
_FILE: dict[str, Any] = {"type": click.Path(path_type=Path), "metavar": "FILE"}
_SELECTOR_KEYWORDS = (
    *("scoring", "cv", "size_weight", "min_features", "max_features", "max_evals", "max_time"),
    *("patience", "checkpoint", "n_jobs", "random_state"),
)


@click.command(context_settings={"show_default": True})
@click.argument("source", metavar="DATA")
@reading_options
@click.option(
    "--task",
    type=click.Choice(["classification", "regression"], case_sensitive=False),
    help="By default the target's values decide.",
)
@click.option(
    "--algorithm", "-a", default="auto", metavar="NAME", help="A recipe, or FILE.py[:FUNCTION]."
)
@parameter_option
@click.option(
    "--estimator",
    type=click.Choice(estimators.NAMES, case_sensitive=False),
    default="knn",
    help="The model that scores subsets.",
)
@click.option("--scoring", metavar="NAME", help="A scikit-learn scorer.  [default: accuracy or r2]")
@click.option("--cv", type=click.IntRange(min=2), default=5, metavar="N", help="Number of folds.")
@click.option(
    "--size-weight",
    type=click.FloatRange(0, 1),
    default=0.1,
    metavar="W",
    help="The share of the fitness that rewards few features.",
)
@click.option("--min-features", **_COUNT, default=1, help="Select at least so many.")
@click.option("--max-features", **_COUNT, help="Select at most so many.")
@click.option("--keep", multiple=True, metavar="COLUMNS", help="Always select these.")
@click.option(
    "--feature-group",
    "feature_groups",
    multiple=True,
    metavar="COLUMNS",
    help="Select all of these or none. Repeat for each group.",
)
@click.option("--max-evals", **_COUNT, help="Subsets that each search may ask for.")
@click.option(
    "--max-time",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="Time for each search.",
)
@click.option("--patience", **_COUNT, help="Stop after so many generations without improvement.")
@click.option("--checkpoint", **_FILE, help="Journal of scores; run again to resume from it.")
@click.option("--jobs", "n_jobs", type=int, metavar="N", help="Workers; -1 is one for each core.")
@click.option(
    "--seed",
    "random_state",
    type=click.IntRange(0, 2**32 - 1),
    metavar="N",
    help="By default one is drawn, and printed.",
)
@click.option(
    "--holdout/--no-holdout",
    default=True,
    help="Search again on 70% of the rows, and score on the rest.",
)
@click.option("--output", **_FILE, help="Write the reduced table: .csv, .tsv, .xlsx or .parquet.")
@click.option("--report", **_FILE, help="Write an HTML report of the search.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
@click.option("--verbose", "-v", is_flag=True, help="Say what is being done, on standard error.")
def select(
    source: str,
    task: str | None,
    algorithm: str,
    parameters: tuple[str, ...],
    estimator: str,
    keep: tuple[str, ...],
    feature_groups: tuple[str, ...],
    holdout: bool,
    output: Path | None,
    report: Path | None,
    as_json: bool,
    verbose: bool,
    **options: Any,
) -> None:
    """Select features from a file or a named data set.

    DATA is a CSV, TSV, UCI, ARFF, KEEL, Excel, Parquet or MATLAB file, or a name such as
    breast_cancer. COLUMNS is a name, a comma-separated list or a pattern such as 'dose_*'.
    """
    import deapfs
    from deapfs import datasets
    from deapfs._cli.output import check_fits, replacing, write_reduced
    from deapfs._cli.screening import screen
    from deapfs._cli.summary import as_text, summarise
    from deapfs._objective.task import warn_if_for_regression
    from deapfs.datasets._columns import find_columns

    settings = {keyword: options.pop(keyword) for keyword in _SELECTOR_KEYWORDS}
    _check_paths(source, algorithm, output, report, settings["checkpoint"], holdout)
    toolbox = load_recipe(algorithm, parse_parameters(parameters))
    as_read = datasets.load(source, **options)
    if output:
        check_fits(output, len(as_read.y))
    is_guessed = task is None
    data, task = _with_task(as_read, task)
    if settings["scoring"]:
        _check_scoring(settings["scoring"], data, task)
        if is_guessed and task == "classification":
            warn_if_for_regression(settings["scoring"], "--task regression")
    screen(data, task)

    names = list(data.X.columns)
    history = deapfs.plots.FeatureHistory() if report else None
    selector: Any = deapfs.FeatureSelector(
        estimators.make_estimator(estimator, task),
        algorithm=toolbox,
        keep=find_columns(names, keep, "--keep") or None,
        feature_groups=[find_columns(names, [each], "--feature-group") for each in feature_groups]
        or None,
        callback=history,
        verbose=int(verbose or sys.stderr.isatty()),
        **settings,
    )
    with located_in(recipe_file(algorithm)):
        selector.fit(data.X, data.y, groups=data.groups)
        interrupted, held_out = selector.stop_reason_ == "interrupted", None
        try:
            if holdout and not interrupted:
                held_out = _try_holdout(selector, data)
        except KeyboardInterrupt:
            warnings.warn("no held-out score: its search was interrupted", stacklevel=1)
            interrupted = True

    label = selector.algorithm_ if toolbox == "auto" else algorithm
    result = summarise(data, selector, held_out, algorithm=label, estimator=estimator)
    # The result is printed first, so that a full disk cannot lose it.
    click.echo(json.dumps(result) if as_json else as_text(result))
    if output:
        write_reduced(as_read, result["selected"], output)
    if report:
        scores = None
        if held_out:
            scores = {
                "selected features": held_out.score,
                "all features": held_out.all_features_score,
            }
        with replacing(report) as draft:
            deapfs.plots.selection_report(
                selector, draft, title=data.name, history=history, held_out=scores
            )
    if interrupted:
        raise click.exceptions.Exit(_INTERRUPTED)


def _check_paths(
    source: str,
    algorithm: str,
    output: Path | None,
    report: Path | None,
    checkpoint: Path | None,
    holdout: bool,
) -> None:
    from deapfs._cli.holdout import holdout_checkpoint
    from deapfs._cli.output import check_destinations, table_format
    from deapfs.datasets._load import locate

    destinations = {"--output": output, "--report": report, "--checkpoint": checkpoint}
    inputs = [path for path in (locate(source)[1], recipe_file(algorithm)) if path]
    check_destinations(destinations, inputs)
    if checkpoint and holdout:
        second = {"the hold-out checkpoint": holdout_checkpoint(checkpoint)}
        check_destinations(destinations | second, inputs)
    if output:
        table_format(output)


def _with_task(data: "Dataset", task: str | None) -> tuple["Dataset", str]:
    """Settle the task on all rows, so that the hold-out search cannot take another."""
    from deapfs._core.table import is_continuous

    if task is None:
        task = "regression" if is_continuous(data.y) else "classification"
    if task == "regression" and data.y.dtype.kind not in "biuf":
        raise ValueError(f"--task regression needs numbers, but {data.y.name!r} holds labels")
    if task == "classification" and data.y.dtype.kind == "f" and (data.y % 1).any():
        data = replace(data, y=data.y.astype(str))  # scikit-learn refuses fractions as classes.
    return data, task


def _check_scoring(name: str, data: "Dataset", task: str) -> None:
    """Try the scorer on a constant model, since scikit-learn's errors do not name the option."""
    from sklearn.dummy import DummyClassifier, DummyRegressor
    from sklearn.metrics import get_scorer, get_scorer_names

    known = get_scorer_names()
    similar = [other for other in known if name in other and other != name]
    similar = similar or get_close_matches(name, known)
    hint = f" Similar scorers: {', '.join(similar[:5])}" if similar else ""
    if name not in known:
        raise ValueError(f"--scoring {name} is not one of scikit-learn's scorers.{hint}")
    model = DummyRegressor() if task == "regression" else DummyClassifier()
    try:
        with warnings.catch_warnings(action="ignore"):
            get_scorer(name)(model.fit(data.X, data.y), data.X, data.y)
    except (ValueError, TypeError, AttributeError) as error:
        raise ValueError(f"--scoring {name} does not suit this target ({error}).{hint}") from error


def _try_holdout(selector: Any, data: "Dataset") -> "HeldOut | None":
    """A table may be large enough for the main search and too small for this one."""
    from deapfs._cli.holdout import hold_out

    if selector.verbose:
        click.echo("Searching again on 70% of the rows, for the held-out score.", err=True)
    try:
        return hold_out(selector, data)
    except (ValueError, OSError) as error:
        warnings.warn(f"no held-out score: {error}", stacklevel=1)
        return None
