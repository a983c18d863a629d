"""Reads who launched the kernels of a program."""

import json


def line_of(path, comment):
    (number,) = [
        number
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if line.endswith("  # " + comment)
    ]
    return number


def record(machine, *arguments, **options):
    """Writes the report r. A profile only times its launches."""
    timing = [] if "--trace" in arguments else ["--metrics=ppu__time_duration.sum"]
    run = machine.acu("-f", "-o", "r", *timing, *arguments, **options)
    assert run.status == 0, run.err
    return run


def read(machine, *options):
    run = machine.acu("-i", "r", "--json", *options)
    assert run.status == 0, run.err
    return json.loads(run.out)


def launches(machine, *options):
    return [kernel for report in read(machine, *options)["reports"] for kernel in report["kernels"]]


def groups(machine, grouping, *options):
    """By name, which is None for the launches that are in no group."""
    rows = read(machine, "--group-by", grouping, *options)["rows"]
    return {row["name"]: row for row in rows}


def counts(machine, grouping, *options):
    return {name: row["launches"] for name, row in groups(machine, grouping, *options).items()}
