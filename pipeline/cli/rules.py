import argparse

from pipeline.cli.options import add_config, add_log_options, settings_from
from pipeline.drivers.rules_trial import try_rules
from pipeline.errors import UserError
from pipeline.knowledge.tables import read_rules
from pipeline.read.logs import LogSet
from pipeline.reports.json import JSON_VERSION, dumps
from pipeline.reports.rules import describe_trial, trial_json
from pipeline.text import printable


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    test = actions.add_parser("test", help="show what each rule matches and changes in saved logs")
    test.add_argument("paths", nargs="+", metavar="PATH", help="log files, folders or archives, and the .toml file")
    test.add_argument("--json", action="store_true", help="print one JSON object")
    add_log_options(test)
    add_config(test)


def run(args: argparse.Namespace) -> int:
    given = [path for path in args.paths if path.endswith(".toml")]
    paths = [path for path in args.paths if path not in given]
    if len(given) + bool(getattr(args, "set.logs.rules")) > 1:
        raise UserError("give one rules file")
    for path in given:
        setattr(args, "set.logs.rules", path)
    settings = settings_from(args)
    if not settings.logs.rules or not paths:
        raise UserError("give a rules file and logs, as in: condorscope rules test site-rules.toml /var/log/condor")
    read_rules(settings.logs.rules)  # a typo is refused before the logs are read
    logs = LogSet(paths, settings, args.host)
    trial = try_rules(logs, settings)
    if args.json:
        print(dumps({"version": JSON_VERSION, **trial_json(trial), "problems": logs.problems}))
    else:
        print(describe_trial(trial), *map(printable, logs.problems), sep="\n")
    return 0
