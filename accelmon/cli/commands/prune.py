"""Delete old runs, by the rule given here or else the one in config.toml."""

from argparse import ArgumentParser, Namespace

from accelmon.cli import exit_codes, output
from accelmon.cli.options import values
from accelmon.model.errors import UserError
from accelmon.text import units


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--keep-runs", type=values.count(10**9), metavar="N", help="keep the newest N"
    )
    parser.add_argument(
        "--keep-days", type=values.count(10**5), metavar="D", help="keep those of the last D days"
    )
    parser.add_argument("--dry-run", action="store_true", help="only say what would be deleted")


def execute(arguments: Namespace) -> int:
    from accelmon.runs import prune
    from accelmon.runs.store import RunStore
    from accelmon.settings import config

    rule = config.HistorySettings(keep_runs=arguments.keep_runs, keep_days=arguments.keep_days)
    if rule == config.HistorySettings():
        rule = config.load().history
    if rule == config.HistorySettings():
        raise UserError(
            "say what to keep: --keep-runs N, --keep-days D, or [history] in config.toml"
        )
    run_ids = (prune.due if arguments.dry_run else prune.apply)(RunStore(), rule)
    if arguments.json:
        output.print_json(deleted=run_ids, dry_run=arguments.dry_run)
    else:
        verb = "Would delete" if arguments.dry_run else "Deleted"
        listed = ", ".join(run_ids[:20]) + (", …" if len(run_ids) > 20 else "")
        print(f"{verb} {units.count(len(run_ids), 'run')}: {listed}".removesuffix(": "))
    return exit_codes.DONE
