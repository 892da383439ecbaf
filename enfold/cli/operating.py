"""The commands that tell an operator whether the index is right, and how good it is."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from enfold.cli import options
from enfold.cli.comparing import evaluate_pairs
from enfold.cli.terminal import print_json, print_table, progress_bars, remark, say
from enfold.schema.errors import InvalidInput

if TYPE_CHECKING:
    from enfold.engine.audit.evaluation import Trial

WIDTHS = (64, 128, 256, 512, 1024, 2048)
PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def check(
    collections: Annotated[
        list[str] | None, Argument(metavar="[COLLECTION]...", help="By default, all of them.")
    ] = None,
    vectors: Annotated[
        bool, Option(help="Embed the texts and documents again. It needs the text model, and time.")
    ] = True,
    data: options.Data = None,
    ray: options.Cluster = None,
    shards: options.Shards = None,
    replicas: options.Replicas = None,
) -> None:
    """Compare the index with the database, and stored vectors with the text model. Repair both.

    The service may be running. With its --ray and --shards, each replica checks its own index.

    Example: enfold check recipes
    """
    with options.opened(data, ray=ray, shards=shards, replicas=replicas) as database:
        database.store.check()
        database.remove_orphaned_indexes()
        for name in collections or database.names():
            with progress_bars() as progress:
                sets, faults = database.check(name, progress)
                faults |= database.mend_vectors(name, progress) if vectors else {}
            listed = ", ".join(f"{fault}: {count:,}" for fault, count in faults.items())
            say(f"{name}: {sets:,} sets; " + (f"repaired ({listed})." if faults else "no faults."))


def compile_() -> None:
    """Compile the search kernels now, so that no later command waits for them.

    `make install` and the Docker image do this. It skips what is compiled already.

    Example: enfold compile
    """
    from enfold.engine.compiling.ahead import compile_all

    remark("Compiling the search kernels. After installing, that takes about a minute.")
    with progress_bars() as progress:
        compile_all(progress)


def backup(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="A new or empty folder.")],
    data: options.Data = None,
) -> None:
    """Copy all collections into a new data folder.

    The copy shows one moment. The service may be running.

    Example: enfold backup backups/monday
    """
    with options.opened(data) as database, progress_bars() as progress:
        database.backup(folder, progress)
    say(f"Copied to {folder}. Open it with --data.")


def _plot(trials: Sequence["Trial"], name: str, path: Path) -> None:
    from matplotlib.figure import Figure

    widths, initialised, trained = zip(*trials, strict=True)
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(widths, initialised, "o--", label="initialised")
    axes.plot(widths, trained, "o-", label="after gradient steps")
    axes.set_xscale("log", base=2)
    axes.set_yscale("symlog", linthresh=1e-6)  # A wide code may not leak at all.
    axes.set_xticks(widths, list(map(str, widths)))
    axes.set(title=name, xlabel="code width", ylabel="mean leakage at recall 1")
    axes.legend()
    figure.savefig(path)


def eval(
    collection: options.Name,
    queries: Annotated[int, Option(min=1, max=100_000, help="How many to draw.")] = 200,
    min_recall: Annotated[float, Option(help="The recall that the searches ask for.")] = 1.0,
    plot: Annotated[
        Path | None, Option(help="Plot leakage against code width into a .png, .svg or .pdf.")
    ] = None,
    width: Annotated[
        list[int] | None, Option(help="A width to plot.", show_default="64 to 2048")
    ] = None,
    pairs: Annotated[
        Path | None,
        Option(help="Score the rules on a table with the columns asked, stored and match."),
    ] = None,
    as_json: options.AsJson = False,
    data: options.Data = None,
) -> None:
    """Measure recall, leakage and latency, or score the rules on labelled pairs.

    The queries are drawn from the stored sets.

    Example: enfold eval recipes --plot leakage.png

    Example: enfold eval recipes --pairs labelled.csv
    """
    if pairs and (plot or width):
        raise InvalidInput(
            "--pairs: scores the rules and plots nothing; leave out --plot and --width"
        )
    if pairs:
        evaluate_pairs(collection, pairs, as_json, data)
        return
    from enfold.engine.audit.evaluation import evaluate, try_widths

    if plot and not (plot.suffix.lower() in PLOT_SUFFIXES and plot.parent.is_dir()):
        raise InvalidInput("--plot: name a .png, .svg or .pdf file in a folder that exists")
    if plot and not find_spec("matplotlib"):
        raise InvalidInput('--plot: needs the plots extra: pip install ".[plots]" in a clone')
    with options.opened(data) as database, progress_bars() as progress:
        report = evaluate(database, collection, queries, min_recall, progress)
        widths = sorted(set(width or WIDTHS))
        trials = list(try_widths(database, collection, widths, progress)) if plot else []
    if plot:
        _plot(trials, collection, plot)
    if as_json:
        print_json(report)
    else:
        recall = "not measured" if report.recall is None else f"{report.recall:.4f}"
        say(f"{collection}: {report.queries:,} queries, codes {report.encoder.width} wide")
        say(f"recall   {recall} ({report.missed:,} matches missed, {report.wrong:,} wrong)")
        say(f"leakage  {report.leakage:.1e}")
        say(f"latency  {report.p50_ms:.2f} ms at p50, {report.p99_ms:.2f} ms at p99")
        rows = (
            (trial.width, f"{trial.initialised:.1e}", f"{trial.trained:.1e}") for trial in trials
        )
        print_table(("width", "initialised", "after gradient steps"), rows)
    if report.wrong or (report.missed and min_recall == 1):
        raise Exit(1)


COMMANDS = (compile_, eval, check, backup)
