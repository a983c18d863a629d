"""The rules on kernels with planted faults. Other work on the GPU would blur the throughputs."""

from advice_checks import advice_by_kernel, check_lines, check_rules
from harness import WORKLOADS
from profiles import run_acu


def test_alone_each_planted_fault_is_named_at_its_line(cuda):
    run = run_acu(cuda, WORKLOADS / "faults")
    assert run.status == 0 and "right" in run.out.splitlines(), run.err
    advice = advice_by_kernel(cuda.acu("-i", "r", "--json"))
    for kernel, rules in advice.items():
        for rule, one in rules.items():
            print(kernel, rule, one["evidence"], one["place"] and one["place"]["text"])
    check_rules(advice)
    check_lines(advice)
