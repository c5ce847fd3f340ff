"""Results as pandas frames. pandas is imported only once one is asked for."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

Columns = Mapping[str, NDArray[Any]]

_TEXT = pa.large_string()


def to_frame(tables: Iterable[pa.Table]) -> pd.DataFrame:
    frame: pd.DataFrame = pa.concat_tables(tables).to_pandas(use_threads=False)
    return frame


def small_frame(columns: Columns) -> pd.DataFrame:
    """Return what `to_frame` would, from arrays that the frame may keep. An array of objects is text."""
    return _builder(tuple(columns))(columns)


def _through_arrow(columns: Columns) -> pd.DataFrame:
    arrays = {name: pa.array(values, _TEXT if values.dtype == object else None) for name, values in columns.items()}
    return to_frame([pa.table(arrays)])


@cache
def _builder(names: tuple[str, ...]) -> Callable[[Columns], pd.DataFrame]:
    """pandas 3 takes finished blocks, in a tenth of the time that its constructor or Arrow spends on a short list."""
    import pandas as pd

    text = _through_arrow({"text": np.empty(0, object)})["text"].array
    if int(pd.__version__.partition(".")[0]) < 3 or not isinstance(text, pd.arrays.ArrowStringArray):
        return _through_arrow
    from pandas.api.internals import create_dataframe_from_blocks  # type: ignore[import-not-found,unused-ignore]

    header, text_type = pd.Index(names), text.dtype
    as_text: Any = type(text)

    def build(columns: Columns) -> pd.DataFrame:
        blocks: list[Any] = []
        for place, values in enumerate(columns.values()):
            is_text = values.dtype.hasobject
            block = as_text(pa.array(values.tolist(), _TEXT), dtype=text_type) if is_text else values[None]
            blocks.append((block, np.array([place])))
        frame: pd.DataFrame = create_dataframe_from_blocks(blocks, pd.RangeIndex(len(values)), header.copy())
        return frame

    return build
