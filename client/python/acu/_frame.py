"""Makes a DataFrame of what client/commands/columns.c writes."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas

COLUMNS_OPTION = "--python-columns"
CHECK_OPTION = "--python-check"


def require_pandas() -> None:
    try:
        import pandas  # noqa: F401
    except ImportError as error:
        raise ImportError("to_pandas() needs pandas: pip install pandas") from error


def frame_from(output: bytes) -> pandas.DataFrame:
    import numpy
    import pandas

    start = output.index(b"\n") + 1
    head = json.loads(output[:start])
    described = head["columns"]
    table = numpy.frombuffer(output, offset=start).reshape(len(described), head["rows"])
    columns: dict[str, object] = {}
    for column, values in zip(described, table):
        if "texts" in column:
            texts = numpy.array([*column["texts"], None], dtype=object)
            columns[column["name"]] = texts[numpy.nan_to_num(values, nan=-1).astype(int)]
        elif column["unit"] is None:
            missing = numpy.isnan(values)
            whole = numpy.nan_to_num(values).astype("int64")
            columns[column["name"]] = pandas.arrays.IntegerArray(whole, missing)
        else:
            columns[column["name"]] = values
    frame = pandas.DataFrame(columns)
    frame.attrs["units"] = {x["name"]: x["unit"] for x in described if x["unit"] is not None}
    frame.attrs["reasons"] = {x["name"]: x["absent"] for x in described if x.get("absent")}
    return frame
