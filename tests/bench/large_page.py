"""How soon the HTML page of a long run can be used."""

import time

from harness import TESTS
from made_up import HEADER, KERNEL, bodies, frame

from .measuring import succeed

TARGET_SECONDS = 2


def repeat_launches(report, count):
    """The same report, with its launches repeated until there are so many."""
    records = list(bodies(report))
    kernels = [body for body in records if body[0] >> 3 == KERNEL]
    others = [body for body in records if body[0] >> 3 != KERNEL]
    repeated = [kernels[i % len(kernels)] for i in range(count)]
    return HEADER + b"".join(map(frame, others + repeated))


def seconds_for(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def large_page(machine):
    """2,000 launches of the recorded H100 report, with the full set, beside 10 of them."""
    from browser import Browser  # Only this benchmark needs Selenium.

    report = (TESTS / "data/reports/faults.acurep").read_bytes()
    with Browser() as browser:
        for count in 10, 2000:
            page = machine.folder / f"{count}.html"
            (machine.folder / "r.acurep").write_bytes(repeat_launches(report, count))
            writing = seconds_for(lambda: succeed(machine.acu("-i", "r", "--html", page)))
            opening = seconds_for(browser.open, page)
            assert (
                browser.follow("Launches").find("[role=status]").text
                == f"{count:,} of {count:,} launches"
            )
            source = seconds_for(browser.open, page, f"#/kernel/{count - 1}/source")
            print(
                f"  {count:5} launches: {page.stat().st_size / 1e6:5.1f} MB, written in "
                f"{writing:.2f} s, open in {opening:.2f} s, a source page in {source:.2f} s"
            )
    print(f"  target: open within {TARGET_SECONDS} s")
    return opening < TARGET_SECONDS
