import os
from pathlib import Path

import pytest
from graphs import chain, clustered
from hypothesis import HealthCheck, settings

import chebycf
from chebycf import cli

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the run if a test or a file is skipped")


def pytest_sessionfinish(session):
    if session.config.getoption("--no-skips"):
        reporter = session.config.pluginmanager.get_plugin("terminalreporter")
        for report in reporter.stats.get("skipped", []):
            reporter.write_line(f"\n{report.nodeid} must not be skipped: {report.longrepr[-1]}", red=True)
            session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def data_folder():
    if not os.environ.get("CHEBYCF_DATA"):
        pytest.skip("CHEBYCF_DATA does not name the folder of the public data sets")
    return Path(os.environ["CHEBYCF_DATA"])


@pytest.fixture(scope="session")
def chain_model():
    return chebycf.fit(chain(), chebycf.ChebyCF(phi=1.5, eta=2, alpha=0.2, beta=0.4))


@pytest.fixture(scope="session")
def large_model():
    """Large enough for Lanczos, a shortened polynomial, several blocks of eigenvectors and many panels."""
    return chebycf.fit(clustered(1500, 1800), chebycf.ChebyCF(phi=1.5, eta=100, alpha=0.2, beta=0.4))


@pytest.fixture
def run(monkeypatch, capsys):
    """Run a command in this process, and return what it printed. With `fails`, expect a user's mistake."""

    def run(*arguments, fails=False):
        monkeypatch.setattr("sys.argv", ["chebycf", *map(str, arguments)])
        monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
        with pytest.raises(SystemExit) as ending:
            cli.main()
        printed = capsys.readouterr()
        assert bool(ending.value.code) == fails, (ending.value.code, printed.err)
        return printed._replace(err=f"{printed.err}{ending.value.code}") if fails else printed

    return run
