"""The check of include direction, on a small tree."""

import pytest
from check_layers import check


@pytest.mark.parametrize(
    "source, header, fault",
    [
        ("daemon/a.c", "daemon/low/a.h", None),
        ("daemon/low/a.c", "proto/a.h", None),
        ("daemon/low/a.c", "daemon/a.h", "not in a lower layer"),
        ("daemon/low/a.c", "../a.h", "not in a lower layer"),
        ("daemon/low/a.c", "daemon/beside/a.h", "not in a lower layer"),
        ("daemon/new/a.c", "proto/a.h", "daemon/new is in no layer"),
        ("client/a.c", "daemon/a.h", "another program"),
        ("proto/a.c", "daemon/a.h", "another program"),
    ],
)
def test_an_include_goes_only_downwards(tmp_path, source, header, fault):
    files = {f"{x}/a.h": "" for x in ("daemon", "daemon/low", "daemon/beside", "proto")}
    files["tests/layers/daemon.txt"] = "daemon  # the top\ndaemon/low daemon/beside\n"
    files[source] = f'#include "{header}"\n'
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert [fault in x for x in check(tmp_path)] == ([True] if fault else [])
