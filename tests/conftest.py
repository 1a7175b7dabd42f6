import gc
import itertools
import os
import shutil
import sys

import pytest
from hypothesis import settings

from driftcheck.runtime.conda import PACKAGES
from driftcheck.runtime.programs import Programs
from tests.support import corpus, quick, servers, warm
from tests.support.cluster import cluster, shared_cluster  # noqa: F401
from tests.support.toolbox import BIN, SERVER, THRIFTY_GO, need

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=int(os.environ.get("FUZZ_EXAMPLES", 150))
)
settings.load_profile("seeded")
# Compiling the tests and the source takes most of the time until the first test runs.
sys.dont_write_bytecode = False
_tests_that_need_programs = set()
_test_numbers = itertools.count()


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Skip tests that need a program, the corpus or a huge input.")


def pytest_configure(config):
    quick.is_on = config.getoption("quick")
    config.addinivalue_line("markers", "huge: the test takes seconds over a huge input, so --quick skips it")
    if config.getoption("cov_source", None):
        warm.measure_coverage(os.path.abspath(os.environ.get("COVERAGE_FILE", ".coverage")))
    if not quick.is_on and not (BIN.parent / "specs").exists():
        raise pytest.UsageError("The tests run real programs from .tools. Run make test, or make tools first.")


def pytest_collection_finish():
    # As in the command itself, large trees are built and few are cycles, so frequent collections only cost time.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)


def pytest_runtest_logreport(report):
    if report.skipped and quick.REASON in str(report.longrepr):
        _tests_that_need_programs.add(report.nodeid.partition("[")[0])


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """In a quick run, skip the tests of huge inputs, and a test's other cases once one has asked for a program."""
    if quick.is_on and item.get_closest_marker("huge"):
        pytest.skip("its input is huge")
    if item.nodeid.partition("[")[0] in _tests_that_need_programs:
        quick.skip()


def skipping(find):
    """Whichever test comes to need a program that this platform lacks is skipped."""

    def find_or_skip(programs, name):
        if name in PACKAGES:
            need(*(SERVER if name in SERVER else [name]))
        return find(programs, name)

    return find_or_skip


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test sees the user's tokens, clusters, logins or programs, and GitHub is a server of our own."""
    home = tmp_path_factory.mktemp("home")
    empty = servers.GitHub()
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("GITHUB_", "GH_", "HELM_", "DRIFTCHECK_")) or name == "PYTHONDONTWRITEBYTECODE":
                patch.delenv(name)
        variables = {
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "GITHUB_API_URL": empty.url,
            "DRIFTCHECK_CACHE_DIR": home / "cache",
            "DRIFTCHECK_DEBUG": "1",
            "KUBECONFIG": home / "kubeconfig",
            "GIT_CONFIG_GLOBAL": os.devnull,
            **THRIFTY_GO,
            **dict.fromkeys(("HELM_CONFIG_HOME", "HELM_CACHE_HOME", "HELM_DATA_HOME", "DOCKER_CONFIG"), home),
        }
        for name, value in variables.items():
            patch.setenv(name, str(value))
        patch.setattr(Programs, "find", skipping(Programs.find))
        if quick.is_on:
            quick.forbid_programs(quick.skip, allowed=warm.SERVER_COMMAND)
        yield
    empty.close()


@pytest.fixture
def tmp_path(tmp_path_factory, request):
    """Replaces pytest's own, which lists every directory that it has made so far."""
    path = tmp_path_factory.getbasetemp() / f"{request.node.originalname[:30]}-{next(_test_numbers)}"
    path.mkdir()
    return path


@pytest.fixture(scope="session")
def caches(tmp_path_factory):
    return tmp_path_factory.mktemp("caches")


@pytest.fixture(autouse=True)
def workspace(caches, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (cache := caches / tmp_path.name).mkdir(0o700)
    monkeypatch.setenv("DRIFTCHECK_CACHE_DIR", str(cache))


@pytest.fixture
def github(monkeypatch):
    server = servers.GitHub()
    monkeypatch.setenv("GITHUB_API_URL", server.url)
    yield server
    server.close()


@pytest.fixture
def web():
    server = servers.Server()
    yield server
    server.close()


@pytest.fixture(scope="session")
def needs_corpus():
    if quick.is_on:
        pytest.skip("it needs the corpus")
    if not corpus.PAIRS:
        (pytest.fail if corpus.IS_PROMISED else pytest.skip)(
            f"the corpus is not at {corpus.CORPUS}; set DRIFTCHECK_CORPUS"
        )


@pytest.fixture
def keda(needs_corpus, monkeypatch):
    """KEDA's releases and charts on loopback: the GitHub server, and the chart's source."""
    releases, charts = corpus.keda_servers()
    monkeypatch.setenv("GITHUB_API_URL", releases.url)
    yield releases, f"helm:{charts.url}/charts/keda"
    releases.close()
    charts.close()


@pytest.fixture
def system_program():
    def find(*names):
        if quick.is_on:
            quick.skip()
        path = next(filter(None, map(shutil.which, names)), None)
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")
        return path

    return find
