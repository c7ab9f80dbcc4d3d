"""Types the columns of a pandas frame by their values. pandas is imported only once a frame has been passed."""

import datetime
from collections.abc import Collection
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The name, the type, the values or category codes, and the categories.
FrameColumn = tuple[str, str, NDArray[np.float64], list[str]]

_NUMBER_TYPES = (Real, Decimal, np.bool_)
_TIMESTAMP_TYPES = (datetime.date, np.datetime64)
_DURATION_TYPES = (datetime.timedelta, np.timedelta64)


def is_frame(x: Any) -> bool:
    return hasattr(x, "iloc") and x.ndim == 2


def convert_to_seconds(values: NDArray[Any]) -> NDArray[np.float64]:
    """Converts datetime64 or timedelta64 values, with NaN for NaT. Timestamps count from 1970."""
    durations = values - np.datetime64(0, "s") if values.dtype.kind == "M" else values
    return np.asarray(durations / np.timedelta64(1, "s"), np.float64)


def _convert_to_numbers(series: Any) -> NDArray[np.float64] | None:
    """The values as float64 with NaN for every kind of missing cell, or None if the column holds categories."""
    import pandas as pd

    if isinstance(series.dtype, pd.CategoricalDtype):
        return None
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.start_time
    if series.dtype.kind in "fiub":
        return np.asarray(series.to_numpy(np.float64, na_value=np.nan))
    is_present = series.notna().to_numpy()
    present = series[is_present]
    is_typed = series.dtype.kind in "mM" or (len(present) > 0 and isinstance(present.iloc[0], str))
    value_types = set(map(type, present.iloc[:1] if is_typed else present))

    def has_only(types: tuple[type, ...]) -> bool:
        return all(issubclass(value_type, types) for value_type in value_types)

    numbers = np.full(len(series), np.nan)
    if not value_types:
        return numbers
    if has_only(_DURATION_TYPES):
        numbers[is_present] = convert_to_seconds(pd.TimedeltaIndex(present).to_numpy())
    elif has_only(_TIMESTAMP_TYPES):
        timestamps = pd.DatetimeIndex(pd.to_datetime(present, utc=True))
        numbers[is_present] = convert_to_seconds(timestamps.tz_localize(None).to_numpy())
    elif has_only((datetime.time,)):
        numbers[is_present] = [3600 * t.hour + 60 * t.minute + t.second + t.microsecond / 1e6 for t in present]
    elif has_only(_NUMBER_TYPES):
        numbers[is_present] = present.to_numpy(object).astype(np.float64)
    else:
        return None
    return numbers


def normalize_frame(x: Any, category_indices: Collection[int] = ()) -> Any:
    """A frame whose columns are NumPy numbers or categories; `x` itself if it is not a frame or needs no conversion.

    The columns at `category_indices` become categories whatever their values are.
    """
    if not is_frame(x):
        return x
    if not category_indices and all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in x.dtypes):
        return x
    import pandas as pd

    columns = {}
    for index, (_, series) in enumerate(x.items()):
        if str(series.dtype).startswith("dictionary"):  # Arrow's categories.
            series = series.array.__arrow_array__().to_pandas()
        numbers = None if index in category_indices else _convert_to_numbers(series)
        if numbers is not None:
            columns[index] = numbers
        elif isinstance(series.dtype, pd.CategoricalDtype):
            columns[index] = series.array
        else:
            columns[index] = pd.Categorical(series.to_numpy(object, na_value=None))
    return pd.DataFrame(columns, index=x.index).set_axis(x.columns, axis=1)


def find_category_indices(x: Any) -> list[int]:
    """The indices of the categorical columns of a normalized frame. An array has none."""
    return [index for index, dtype in enumerate(x.dtypes) if dtype.kind == "O"] if is_frame(x) else []


def encode_column(name: Any, series: Any) -> FrameColumn:
    """`series` is a column of a normalized frame."""
    if series.dtype.kind != "O":
        return str(name), "interval", np.ascontiguousarray(series, np.float64), []
    column = series.cat
    codes = np.where(column.codes < 0, np.nan, column.codes.to_numpy(np.float64))
    return str(name), "ordinal" if column.ordered else "nominal", codes, [str(word) for word in column.categories]


def align_columns(x: Any, names: Collection[Any], parameter: str) -> Any:
    """A frame's columns in the order of `names`. Arrays, and frames with pandas's default numbers, go by position."""
    if not is_frame(x) or len(names) == 0 or list(x.columns) == list(names):
        return x
    if set(x.columns) == set(names) and len(set(names)) == len(x.columns):
        return x[list(names)]
    if list(x.columns) == list(range(len(x.columns))) or list(names) == list(range(len(names))):
        return x
    raise ValueError(f"{parameter} has the columns {list(x.columns)}, but the data has {list(names)}")
