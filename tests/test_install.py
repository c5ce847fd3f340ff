"""The package as a user gets it: built, installed outside the checkout, and run. `make test-install` runs these."""

import email
import os
import subprocess
import sys
import tarfile
import zipfile

import pytest
from manual import EXTRAS, ROOT
from packaging.requirements import Requirement

import chebycf

pytestmark = pytest.mark.install

NO_BUILD_FOR_3_15 = "implicit", "rectools"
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

    def __init__(self, folder, python, source, read_only):
        self.python, self.read_only = python, read_only
        self.folder, self.home, self.bin = folder, folder / "home", folder / "env" / "bin"
        self.home.mkdir()
        uv("venv", "--python", python, folder / "env")
        # uv is quicker with the dependencies, and pip is what the manual says. Links would share a change of mode.
        uv("pip", "install", "--link-mode=copy", "--python", self.bin / "python", "pip", "-r", ROOT / "pyproject.toml")
        output(self.bin / "python", "-m", "pip", "install", source, env=os.environ | {"PYTHONPATH": ""})
        if read_only:
            output("chmod", "-R", "a-w", folder)

    def run(self, program, *arguments):
        environment = {"HOME": self.home, "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
        return output(*UNPRIVILEGED, self.bin / program, *arguments, cwd=self.home, env=environment)

    def cached_kernels(self):
        return len(list(self.folder.rglob("*.nbi")))


@pytest.fixture(scope="module", params=[("3.14", "git", False), ("3.15", "wheel", True)], ids=lambda each: each[0])
def installed(request, tmp_path_factory, wheel):
    python, source, read_only = request.param
    folder = tmp_path_factory.mktemp("installed")
    yield Installation(folder, python, wheel if source == "wheel" else f"git+{ROOT.as_uri()}", read_only)
    output("chmod", "-R", "u+w", folder)
    output("rm", "-r", folder)


def test_it_runs_the_demo(installed):
    probe = "import chebycf, os; print(*(os.access(path, os.W_OK) for path in (*chebycf.__path__, '.')))"
    assert installed.run("python", "-c", probe).split() == [str(not installed.read_only)] * 2
    assert "held out, and found" in installed.run("chebycf", "demo")
    assert bool(installed.cached_kernels()) != installed.read_only


def test_a_missing_extra_says_how_to_install_it_from_the_source(installed):
    assert USES.keys() == EXTRAS.keys() - {"dev"}
    tries = [f"try: {use}\nexcept chebycf.ChebyCFError as error: print(error)" for use in USES.values()]
    messages = installed.run("python", "-c", "\n".join(["import chebycf", *tries])).splitlines()
    for extra, message in zip(USES, messages, strict=True):
        assert message.endswith(f'source, run: pip install ".[{extra}]"')
        assert ("needs Python 3.14" in message) == (extra in NO_BUILD_FOR_3_15 and installed.python == "3.15")


@pytest.mark.parametrize("extra", NO_BUILD_FOR_3_15)
def test_pip_refuses_an_extra_that_it_would_have_to_compile(tmp_path, wheel, extra):
    uv("venv", "--python", "3.15", tmp_path)
    pip = sys.executable, "-m", "pip", "--python", tmp_path / "bin/python"
    ended = subprocess.run([*pip, "install", "--dry-run", f"{wheel}[{extra}]"], capture_output=True, text=True)
    assert ended.returncode != 0
    assert f"{extra}==0+has-no-build-for-this-python-so-use-python-3.14" in ended.stderr.splitlines()[-1]


def test_the_wheel_holds_the_source_folder_and_the_licence(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {name for name in names if ".dist-info/" not in name} == tracked("src")
    assert {"chebycf/py.typed", f"chebycf-{chebycf.__version__}.dist-info/licenses/LICENSE"} <= set(names)


def test_the_source_archive_holds_the_repository(dist):
    with tarfile.open(dist / f"chebycf-{chebycf.__version__}.tar.gz") as archive:
        assert {name.partition("/")[2] for name in archive.getnames()} == tracked(".") | {"PKG-INFO"}


def test_what_users_install_has_lower_bounds_and_no_upper_pin(wheel):
    text = zipfile.ZipFile(wheel).read(f"chebycf-{chebycf.__version__}.dist-info/METADATA").decode()
    metadata = email.message_from_string(text)
    assert (metadata["Requires-Python"], metadata["License-Expression"]) == (">=3.14", "MIT")
    assert metadata.get_payload().startswith("# chebycf")
    needs = [Requirement(line) for line in metadata.get_all("Requires-Dist") if "extra == 'dev'" not in line]
    others = [need for need in needs if [bound.operator for bound in need.specifier] != [">="]]
    assert [(need.name, "no-build" in str(need)) for need in others] == [(name, True) for name in NO_BUILD_FOR_3_15]
