"""The package as a user gets it: built, installed outside the checkout, and run. `make test-install` runs these."""

import email
import os
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import chebycf

pytestmark = pytest.mark.install

ROOT = Path(__file__).parent.parent
EXTRAS = sorted(
    tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"].keys() - {"dev"}
)
USES = {
    "gpu": "chebycf.fit([(1, 2)], device='cuda')",
    "implicit": "import chebycf.adapters.implicit",
    "lenskit": "import chebycf.adapters.lenskit",
    "plot": "import chebycf.report",
    "rectools": "import chebycf.adapters.rectools",
    "serve": "from chebycf.cli.app import app; app(['serve', 'model'])",
    "spark": "import chebycf.spark",
}
# Root may write anywhere, unless it gives up that right.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


def output(*command, **options):
    ended = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


def uv(*arguments):
    return output(sys.executable, "-m", "uv", *arguments)


def tracked(folder):
    return set(output("git", "ls-files", cwd=ROOT / folder).splitlines())


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """uv builds the wheel from the source archive, so that is tested too."""
    uv("build", ROOT, "--out-dir", folder := tmp_path_factory.mktemp("dist"))
    return folder


@pytest.fixture(scope="module")
def wheel(dist):
    return dist / f"chebycf-{chebycf.__version__}-py3-none-any.whl"


class Installation:
    """A clean environment, and a home that is the working folder. Its programs inherit nothing from the tests."""

    def __init__(self, folder, python, source):
        self.folder, self.home, self.bin = folder, folder / "home", folder / "env" / "bin"
        self.home.mkdir()
        uv("venv", "--python", python, folder / "env")
        # uv is quicker with the dependencies, and pip is what the manual says. Links would share a change of mode.
        uv("pip", "install", "--link-mode=copy", "--python", self.bin / "python", "pip", "-r", ROOT / "pyproject.toml")
        output(self.bin / "python", "-m", "pip", "install", source, env=os.environ | {"PYTHONPATH": ""})

    def run(self, program, *arguments):
        environment = {"HOME": self.home, "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
        return output(*UNPRIVILEGED, self.bin / program, *arguments, cwd=self.home, env=environment)

    def cached_kernels(self):
        return len(list(self.folder.rglob("*.nbi")))


@pytest.mark.parametrize(
    ("version", "source", "read_only"),
    [("oldest", "wheel", True), ("oldest", "git", False), ("newer", "wheel", False), ("newer", "git", True)],
)
def test_it_installs_and_runs_the_demo(tmp_path, wheel, version, source, read_only):
    python = sys.executable if version == "oldest" else Path(os.environ["CHEBYCF_NEWER_PYTHON"]).absolute()
    installed = Installation(tmp_path, python, wheel if source == "wheel" else f"git+{ROOT.as_uri()}")
    output("chmod", "-R", "a-w" if read_only else "u+w", tmp_path)
    try:
        probe = "import chebycf, os; print(*(os.access(path, os.W_OK) for path in (*chebycf.__path__, '.')))"
        assert installed.run("python", "-c", probe).split() == [str(not read_only)] * 2
        assert "held out, and found" in installed.run("chebycf", "demo")
        assert bool(installed.cached_kernels()) != read_only
    finally:
        output("chmod", "-R", "u+w", tmp_path)
        output("rm", "-r", tmp_path / "env")


@pytest.fixture(scope="module")
def plain(tmp_path_factory, wheel):
    return Installation(tmp_path_factory.mktemp("plain"), sys.executable, wheel)


@pytest.mark.parametrize("extra", EXTRAS)
def test_a_missing_extra_says_how_to_install_it_from_the_source(plain, extra):
    program = f"import chebycf\ntry: {USES[extra]}\nexcept chebycf.ChebyCFError as error: print(error)"
    assert plain.run("python", "-c", program).endswith(f'source, run: pip install ".[{extra}]"\n')


def test_the_wheel_holds_the_source_folder_and_the_licence(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {name for name in names if ".dist-info/" not in name} == tracked("src")
    assert {"chebycf/py.typed", f"chebycf-{chebycf.__version__}.dist-info/licenses/LICENSE"} <= set(names)


def test_the_source_archive_holds_the_repository(dist):
    with tarfile.open(dist / f"chebycf-{chebycf.__version__}.tar.gz") as archive:
        assert {name.partition("/")[2] for name in archive.getnames()} == tracked(".") | {"PKG-INFO"}


def test_what_users_install_has_lower_bounds_and_no_upper_pin_but_the_one_that_rectools_forces(wheel):
    text = zipfile.ZipFile(wheel).read(f"chebycf-{chebycf.__version__}.dist-info/METADATA").decode()
    metadata = email.message_from_string(text)
    assert (metadata["Requires-Python"], metadata["License-Expression"]) == (">=3.11", "MIT")
    assert metadata.get_payload().startswith("# chebycf")
    needs = [Requirement(line) for line in metadata.get_all("Requires-Dist") if "extra == 'dev'" not in line]
    others = [need for need in needs if [bound.operator for bound in need.specifier] != [">="]]
    assert [(need.name, "rectools" in str(need.marker)) for need in others] == [("pyarrow", True)]
