"""A Spark session for the length of one command."""

import os
import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkRuntimeError
from pyspark.sql import SparkSession

from chebycf.errors import DataError, SettingError
from chebycf.spark.failures import plain_errors

_JAVA_ADVICE = "Install Java 17 or later, and put it on PATH or name its folder in JAVA_HOME."


@contextmanager
def session_on(master: str) -> Iterator[SparkSession]:
    """Start a session whose failures are plain errors. Its other settings come from Spark's own configuration."""
    home = os.environ.get("JAVA_HOME")
    if not shutil.which(Path(home, "bin", "java") if home else "java"):
        raise SettingError(f"Spark needs Java, and there is none {f'in {home}' if home else 'on PATH'}. {_JAVA_ADVICE}")
    builder = SparkSession.builder.master(master).appName("chebycf")
    builder.config(map={"spark.log.level": "OFF", "spark.ui.showConsoleProgress": "false"})
    warnings.filterwarnings("ignore", category=FutureWarning, module="pyspark")
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        builder.config("spark.ui.enabled", "false")
    try:
        session = builder.getOrCreate()
    except PySparkRuntimeError as error:
        raise SettingError(f"Spark's Java process did not start. {_JAVA_ADVICE}") from error
    except Py4JJavaError as error:
        raise SettingError(f"Cannot start Spark on {master!r}: {_gist(error)}") from error
    try:
        with plain_errors():
            yield session
    except (AnalysisException, Py4JJavaError) as error:
        raise DataError(f"Spark failed: {_gist(error)}") from error
    finally:
        session.stop()


def _gist(error: AnalysisException | Py4JJavaError) -> str:
    """Return the first line of the message of the deepest cause."""
    if isinstance(error, AnalysisException):
        return str(error).partition("\n")[0]
    cause = error.java_exception
    while cause.getCause() is not None:
        cause = cause.getCause()
    return str(cause.getMessage()).partition("\n")[0]
