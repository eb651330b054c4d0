"""The `mcassess` command."""

import gc
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import mcassess as mca

from .._basics import checks
from . import cache, predictions, procedures, session, spec
from .command import app, command
from .inputs import Data, DataOptions, split_names
from .output import Report
from .predictions import Out, Predict
from .procedures import ModelOptions

OneProcedure = Annotated[str, Option(metavar="KIND[:CHOICE]", help=procedures.HELP)]
Include = Annotated[list[str] | None, Option(metavar="NAME", help="A term in every model; may be repeated.")]
MaxSize = Annotated[int | None, Option(help="The most terms in a model.")]
Metrics = Annotated[list[str] | None, Option(metavar="NAMES", help="Such as rmse,r2 or auc,brier.")]
NResamples = Annotated[int, Option(help="Bootstrap resamples.")]
Repeats = Annotated[int | None, Option(help="Rounds of random folds.")]
Test = Annotated[Path | None, Option(metavar="FILE", help="A test set with the same columns.")]
Seed = Annotated[int | None, Option(help="By default one is drawn and printed.")]


@command
def fit(
    source: DataOptions,
    *,
    procedure: OneProcedure = "ols",
    model: ModelOptions,
    predict: Predict = None,
    out: Out = None,
    seed: Seed = None,
) -> Report:
    """Choose and fit a model, print its coefficients, and predict new rows."""
    data = source.read()
    new = predictions.new_rows(data, predict, out)
    chosen = model.sole_user_of_folds(procedure, data)
    result = mca.fit(*data.arguments, chosen, sigma2=model.sigma2, seed=seed, **data.grouped)
    if new is not None and out is not None:
        predictions.write(result, result.selected, data, new, out)
    return Report(result, data.model_frame)


@command
def validate(
    source: DataOptions,
    *,
    procedure: OneProcedure = "ols",
    model: ModelOptions,
    method: Annotated[
        str | None, Option(metavar="NAME", help="Such as kfold. By default one is chosen.")
    ] = None,
    metrics: Metrics = None,
    test: Test = None,
    n_resamples: NResamples = 1000,
    repeats: Repeats = None,
    n_outer: Annotated[int, Option(help="Repeat it all in so many resamples, for intervals.")] = 0,
    seed: Seed = None,
) -> Report:
    """Say how well a model will do on new rows, corrected for overfitting."""
    data = source.read()
    data.require_in_order("--method", [method or "kfold"])
    result = mca.validate(
        *data.arguments,
        model.procedure(procedure, data),
        method=method or ("kfold" if model.folds is not None and test is None else None),
        metrics=split_names(metrics) if metrics else None,
        n_outer=n_outer,
        test=None if test is None else data.read_test(test),
        n_resamples=n_resamples,
        folds=data.folds(model.folds) if test is None else 10,
        repeats=repeats,
        sigma2=model.sigma2,
        seed=seed,
        **data.grouped,
    )
    return Report(result, data.model_frame)


@command
def compare(
    source: DataOptions,
    *,
    procedure: Annotated[
        list[str] | None, Option(metavar="KIND[:CHOICE]", help=f"Give two or more. {procedures.HELP}")
    ] = None,
    model: ModelOptions,
    metric: Annotated[str | None, Option(metavar="NAME", help="Such as rmse or auc.")] = None,
    baseline: Annotated[str | None, Option(metavar="KIND[:CHOICE]", help="By default, the first.")] = None,
    repeats: Annotated[int, Option(help="Rounds of random folds.")] = 10,
    seed: Seed = None,
) -> Report:
    """Say which of several procedures predicts best, on the same splits."""
    if len(procedure or []) < 2:
        raise ValueError("Give --procedure twice or more, as in --procedure ols --procedure lasso.")
    data = source.read()
    result = mca.compare(
        *data.arguments,
        model.procedures(procedure or [], data),
        metric=metric,
        baseline=baseline,
        folds=data.folds(model.folds),
        repeats=repeats,
        sigma2=model.sigma2,
        seed=seed,
        **data.grouped,
    )
    return Report(result, data.model_frame)


@command
def assess(
    source: DataOptions,
    *,
    procedure: Annotated[str | None, Option(metavar="KIND[:CHOICE]", help=procedures.HELP)] = None,
    select: Annotated[
        str | None, Option(metavar="CHOICE", help="Short for --procedure best_subset:CHOICE.")
    ] = None,
    model: ModelOptions,
    methods: Annotated[
        list[str] | None, Option(metavar="NAMES", help="Such as oob,kfold. By default, all that suit.")
    ] = None,
    metrics: Metrics = None,
    loss: Annotated[str | None, Option(help="squared or absolute. By default, the family's own.")] = None,
    test: Test = None,
    n_resamples: NResamples = 1000,
    repeats: Repeats = None,
    seed: Seed = None,
) -> Report:
    """Estimate the prediction error by many methods, and say which to report."""
    if procedure is not None and select is not None:
        raise ValueError("--procedure and --select are both given. Give one of them.")
    data = source.read()
    data.require_in_order("--methods", split_names(methods or []))
    text = procedure or ("ols" if select is None else f"best_subset:{select}")
    result = mca.assess(
        *data.arguments,
        model.procedure(text, data),
        methods=split_names(methods) if methods else None,
        metrics=split_names(metrics) if metrics else None,
        loss=loss,
        test=None if test is None else data.read_test(test),
        n_resamples=n_resamples,
        folds=data.folds(model.folds),
        repeats=repeats,
        sigma2=model.sigma2,
        seed=seed,
        **data.grouped,
    )
    return Report(result, data.model_frame)


@command
def subsets(
    source: DataOptions,
    *,
    model: ModelOptions,
    n_best: Annotated[int, Option(help="Models of each size to list.")] = 1,
    test: Test = None,
    scores: Annotated[
        list[str] | None, Option(metavar="NAMES", help="Criteria, kfold or loocv, such as bic,kfold.")
    ] = None,
    by: Annotated[
        str | None,
        Option(metavar="SCORE", help="Rank by this, not the rss or deviance. It visits every subset."),
    ] = None,
    time_limit: Annotated[float | None, Option(help="Seconds after which to give the best so far.")] = None,
    seed: Seed = None,
) -> Report:
    """List the best subsets of each size."""
    data = source.read()
    names = split_names(scores) if scores else None
    if data.is_ordered and {"kfold", "loocv"} & {by, *(names or [])}:
        raise ValueError(
            "With --ordered, kfold and loocv would let a model see the future. Give --test FILE."
        )
    options: dict[str, Any] = {
        "include": data.included(model.include or []),
        "max_size": model.max_size,
        "n_best": n_best,
        "test": None if test is None else data.read_test(test),
        "scores": names,
        "folds": 10 if model.folds is None else model.folds,
        "sigma2": model.sigma2,
        "seed": seed,
        **data.grouped,
    }
    if by in (None, "rss" if data.family == "gaussian" else "deviance"):
        result = mca.best_subsets(*data.arguments, time_limit=time_limit, **options)
    elif time_limit is None:
        result = mca.all_subsets(*data.arguments, by=by, **options)
    else:
        raise ValueError(f"--time-limit is for a search by rss, not --by {by}. Give --max-size instead.")
    return Report(result, data.model_frame)


@command
def stability(
    source: DataOptions,
    *,
    procedure: OneProcedure = "backward:aic",
    model: ModelOptions,
    n_resamples: NResamples = 1000,
    seed: Seed = None,
) -> Report:
    """Repeat a selection in resamples, and say how often each term is chosen."""
    data = source.read()
    _warn_if_ordered(data)
    chosen = model.sole_user_of_folds(procedure, data)
    result = mca.stability(
        *data.arguments, chosen, n_resamples=n_resamples, sigma2=model.sigma2, seed=seed, **data.grouped
    )
    return Report(result, data.model_frame)


@command
def average(
    source: DataOptions,
    *,
    by: Annotated[str, Option(metavar="CRITERION", help="aicc, aic or bic.")] = "aicc",
    include: Include = None,
    max_size: MaxSize = None,
    n_best: Annotated[int, Option(help="The best models to draw.")] = 20,
    predict: Predict = None,
    out: Out = None,
) -> Report:
    """Average the coefficients of every subset of the terms."""
    data = source.read()
    new = predictions.new_rows(data, predict, out)
    if data.roles.groups is not None or data.is_ordered:
        checks.warn(
            "The weights of the models take the rows to be independent, whatever their groups or order."
        )
    result = mca.average(
        *data.without_groups,
        by=by,
        include=data.included(include or []),
        max_size=max_size,
        n_best=n_best,
        **data.keywords,
    )
    if new is not None and out is not None:
        predictions.write(result, result.fit.selected, data, new, out)
    return Report(result, data.model_frame)


@command
def importance(
    source: DataOptions,
    *,
    include: Annotated[
        list[str] | None, Option(metavar="NAME", help="A term to adjust for; may be repeated.")
    ] = None,
    max_size: MaxSize = None,
    n_resamples: Annotated[int, Option(help="Bootstrap resamples, for intervals.")] = 0,
    seed: Seed = None,
) -> Report:
    """Share a least-squares model's R2 among its terms."""
    if source.family != "gaussian":
        raise ValueError(f"--family {source.family} has no R2 to share. Use mcassess average.")
    data = source.read()
    if n_resamples:
        _warn_if_ordered(data)
    options = {name: value for name, value in data.grouped.items() if name != "family"}
    options |= {"include": data.included(include or []), "max_size": max_size, "n_resamples": n_resamples}
    return Report(mca.importance(*data.arguments, seed=seed, **options), data.model_frame)


def _warn_if_ordered(data: Data) -> None:
    if data.is_ordered:
        checks.warn(
            "Resamples ignore the rows' order, and so understate the variation. Give --groups for periods."
        )


@command
def simulate(
    file: Annotated[Path, Argument(metavar="SPEC.toml", help="The grid of truths, and the procedures.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where to save the work. The same command resumes it.")],
    workers: Annotated[
        int | None, Option(min=1, help="Start a local Dask cluster of so many processes.")
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Use this Dask scheduler.")] = None,
    replay: Annotated[
        int | None, Option(min=0, metavar="REPLICATE", help="Show this replicate of the --cell instead.")
    ] = None,
    cell: Annotated[int | None, Option(min=0, metavar="ROW", help="For --replay: its row, from 0.")] = None,
) -> Report:
    """Run a simulation study."""
    if replay is None and cell is not None:
        raise ValueError(f"--cell {cell} has no effect without --replay. Give that, or omit it.")
    arguments = spec.read(file)
    with session.cluster(workers, scheduler):
        result = mca.study(**arguments, out=out)
    closing = f"The tables are in {out / 'summary.csv'} and the CSV files beside it."
    return Report(result if replay is None else result.replay(replay, cell or 0), closing=closing)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(mca.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    gc.freeze()  # so that no collection, not even the one at exit, goes through all that was imported
    cache.use_compilation_cache()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="mcassess")
