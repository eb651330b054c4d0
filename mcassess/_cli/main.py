"""The `mcassess` command."""

import gc
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import mcassess as mca

from . import cache, output, session, spec
from .files.table import FileOptions
from .inputs import DataOptions, split_names

app = typer.Typer(
    help="How well will a regression model predict, and which one should you choose?",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

File = Annotated[
    Path,
    Argument(metavar="FILE", help="A table: CSV or other text, Parquet, a workbook, Stata, SAS or SPSS."),
]
Target = Annotated[
    str | None, Option(metavar="NAME", help="The response; every other column is a predictor.")
]
Formula = Annotated[str | None, Option(metavar="TEXT", help='Instead, a model such as "y ~ a + b".')]
Drop = Annotated[list[str] | None, Option(metavar="NAME", help="A column to leave out; may be repeated.")]
Factor = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="A column to take as a factor, whatever it holds; may be repeated."),
]
Missing = Annotated[
    list[str] | None,
    Option(
        metavar="CODE",
        help="A number or word that stands for a missing value; may be repeated. In factors these replace "
        'the usual words, so --missing "" keeps NA as a level.',
    ),
]
NoHeader = Annotated[bool, Option("--no-header", help="The file has no names; call its columns V1, V2, ...")]
Groups = Annotated[str | None, Option(metavar="NAME", help="A column whose rows are resampled together.")]
Weights = Annotated[str | None, Option(metavar="NAME", help="A column of precision weights.")]
Family = Annotated[
    str, Option(metavar="NAME", help="gaussian; binomial for two classes; poisson for counts.")
]
Offset = Annotated[str | None, Option(metavar="NAME", help="A column that is added to the linear predictor.")]
Folds = Annotated[int, Option(help="Folds of cross-validation.")]
Sigma2 = Annotated[float | None, Option(help="The noise variance, if it is known.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="Which sheet of a workbook to read.")]
Decimal = Annotated[
    str | None, Option(metavar="MARK", help="The decimal mark, where the file leaves it unclear.")
]
Seed = Annotated[int | None, Option(help="By default one is drawn and printed.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw the result in a .png, .pdf or .svg file.")]
Json = Annotated[bool, Option("--json", help="Print the table as a list of records.")]


@app.command()
def assess(
    file: File,
    target: Target = None,
    formula: Formula = None,
    drop: Drop = None,
    factor: Factor = None,
    select: Annotated[
        str | None,
        Option(metavar="CRITERION", help="Assess a best-subset search: bic, aic, cp, cv, a size, ..."),
    ] = None,
    methods: Annotated[
        list[str] | None, Option(metavar="NAMES", help="Such as oob,kfold. By default, all that suit.")
    ] = None,
    n_resamples: Annotated[int, Option(help="Bootstrap resamples.")] = 1000,
    folds: Folds = 10,
    repeats: Annotated[int, Option(help="Rounds of random folds.")] = 1,
    metrics: Annotated[
        list[str] | None, Option(metavar="NAMES", help="Instead of a loss: such as rmse,r2 or auc,brier.")
    ] = None,
    loss: Annotated[str | None, Option(help="squared or absolute. By default, the family's own.")] = None,
    groups: Groups = None,
    weights: Weights = None,
    family: Family = "gaussian",
    offset: Offset = None,
    sigma2: Sigma2 = None,
    missing: Missing = None,
    no_header: NoHeader = False,
    sheet: Sheet = None,
    decimal: Decimal = None,
    seed: Seed = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Estimate the prediction error of a regression, or of a search."""
    with session.reporting():
        output.require_plot_file(plot)
        procedure = None
        if select is not None:
            procedure = mca.BestSubset(int(select) if select.isdecimal() else select, folds=folds)
        reading = FileOptions(sheet, decimal, tuple(missing or ()), has_header=not no_header)
        source = DataOptions(
            target=target,
            formula=formula,
            drop=drop or [],
            factor=factor or [],
            groups=groups,
            weights=weights,
            offset=offset,
            family=family,
            reading=reading,
        )
        data = source.read(file)
        options: dict[str, Any] = {
            "methods": split_names(methods) if methods else None,
            "n_resamples": n_resamples,
            "folds": folds,
            "repeats": repeats,
            "loss": loss,
            "metrics": split_names(metrics) if metrics else None,
            "sigma2": sigma2,
            "seed": seed,
            "groups": data.roles.groups,
            "weights": data.roles.weights,
            "offset": data.roles.offset,
            "family": family,
        }
        result = mca.assess(*data.arguments, procedure, **options)
        output.show(result, as_json, plot, data.model_frame)


@app.command()
def subsets(
    file: File,
    target: Target = None,
    formula: Formula = None,
    drop: Drop = None,
    factor: Factor = None,
    include: Annotated[
        list[str] | None, Option(metavar="NAME", help="A term in every model; may be repeated.")
    ] = None,
    max_size: Annotated[int | None, Option(help="The most terms in a model.")] = None,
    n_best: Annotated[int, Option(help="Models of each size to list.")] = 1,
    test: Annotated[
        Path | None, Option(metavar="FILE", help="A test set with the same columns; adds test_mse.")
    ] = None,
    scores: Annotated[
        list[str] | None, Option(metavar="NAMES", help="Criteria, kfold or loocv, such as bic,kfold.")
    ] = None,
    by: Annotated[
        str | None,
        Option(metavar="SCORE", help="Rank by this, not the rss or deviance. It visits every subset."),
    ] = None,
    time_limit: Annotated[float | None, Option(help="Seconds after which to give the best so far.")] = None,
    folds: Folds = 10,
    groups: Groups = None,
    weights: Weights = None,
    family: Family = "gaussian",
    offset: Offset = None,
    sigma2: Sigma2 = None,
    missing: Missing = None,
    no_header: NoHeader = False,
    sheet: Sheet = None,
    decimal: Decimal = None,
    seed: Seed = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """List the best subsets of each size."""
    with session.reporting():
        output.require_plot_file(plot)
        reading = FileOptions(sheet, decimal, tuple(missing or ()), has_header=not no_header)
        source = DataOptions(
            target=target,
            formula=formula,
            drop=drop or [],
            factor=factor or [],
            groups=groups,
            weights=weights,
            offset=offset,
            family=family,
            reading=reading,
        )
        data = source.read(file)
        options: dict[str, Any] = {
            "include": data.included(include or []),
            "max_size": max_size,
            "n_best": n_best,
            "test": None if test is None else data.read_test(test),
            "scores": split_names(scores) if scores else None,
            "folds": folds,
            "sigma2": sigma2,
            "seed": seed,
            "groups": data.roles.groups,
            "weights": data.roles.weights,
            "offset": data.roles.offset,
            "family": family,
        }
        if by in (None, "rss" if family == "gaussian" else "deviance"):
            result = mca.best_subsets(*data.arguments, time_limit=time_limit, **options)
        elif time_limit is None:
            result = mca.all_subsets(*data.arguments, by=by, **options)
        else:
            raise ValueError(f"--time-limit is for a search by rss, not --by {by}. Give --max-size instead.")
        output.show(result, as_json, plot, data.model_frame)


@app.command()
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
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Run a simulation study."""
    with session.reporting(resumable=True):
        output.require_plot_file(plot)
        if replay is None and cell is not None:
            raise ValueError(f"--cell {cell} has no effect without --replay. Give that, or omit it.")
        if replay is not None and plot is not None:
            raise ValueError("--plot draws a study, not a replicate. Omit it, or --replay.")
        arguments = spec.read(file)
        with session.cluster(workers, scheduler):
            result = mca.study(**arguments, out=out)
        output.show(result if replay is None else result.replay(replay, cell or 0), as_json, plot)
        session.tell(f"The tables are in {out / 'summary.csv'} and the CSV files beside it.")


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
