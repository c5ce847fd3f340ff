"""Options that are repeated, lists that match nothing, and commands that change one model at once."""

import io
import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest
import typer
from graphs import lists, log

import chebycf
from chebycf.atomic import sole_writer
from chebycf.cli.app import app

pytestmark = pytest.mark.usefixtures("shop")

FILES = {
    "a": "a\n",
    "d": "d\n",
    "u0-c": "user,item\nu0,c\n",
    "u0-d": "user,item\nu0,d\nu2,b\n",
    "no-items": "x\ny\n",
    "no-users": "user,item\nann,c\n",
}


@pytest.fixture(autouse=True)
def files(shop):
    for name, text in FILES.items():
        Path(f"{name}.csv").write_text(text)


@pytest.mark.parametrize("name", typer.main.get_command(app).commands)
def test_an_option_that_takes_one_value_is_refused_a_second(run, name):
    for option in typer.main.get_command(app).commands[name].params:
        first = option.opts[0]
        if first.startswith("-") and not option.multiple and (option.secondary_opts or not option.is_flag):
            twice = [first, *option.secondary_opts] if option.is_flag else [first, 1, option.opts[-1], 2]
            assert "is given 2 times" in run(name, *twice, fails=True).err


def test_a_switch_may_be_repeated_and_a_value_may_look_like_an_option(run):
    assert run("explain", "shop", "--item", "a", "--user", "u1", "-q", "--quiet").err == ""
    assert "know the user '--item'" in run("explain", "shop", "--item", "a", "--user", "--item", fails=True).err


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--deny a.csv --deny d.csv", {"u0": "c", "u2": "b"}),
        ("--deny u0-c.csv --deny u0-d.csv", {"u1": "ad", "u2": "a"}),
        ("--deny d.csv --deny u0-c.csv", {"u1": "a", "u2": "ab"}),
        ("--deny u0-d.csv --deny a.csv --allow u0-c.csv", {"u0": "c", "u1": "d"}),
        ("--allow a.csv --allow d.csv", {"u0": "d", "u1": "ad", "u2": "a"}),
        ("--allow u0-c.csv --allow u0-d.csv", {"u0": "cd", "u1": "ad", "u2": "b"}),
    ],
)
def test_every_file_of_a_list_counts(run, options, expected):
    found = lists(pd.read_csv(io.StringIO(run("recommend", "shop", *options.split()).out)))
    assert {user: "".join(sorted(items)) for user, items in found.items()} == expected


def test_a_shared_allow_list_beside_a_table_is_refused_as_ambiguous(run):
    assert "one kind" in run("recommend", "shop", "--allow", "a.csv", "--allow", "u0-c.csv", fails=True).err


@pytest.mark.parametrize("command", ["recommend", "similar"])
@pytest.mark.parametrize("option", ["--allow", "--deny"])
@pytest.mark.parametrize("file", ["no-items.csv", "no-users.csv"])
def test_a_list_that_matches_nothing_is_named_once_even_when_quiet(run, command, option, file):
    [warning] = run(command, "shop", option, file, "--quiet").err.splitlines()
    assert warning.startswith("Warning: ")
    assert file in warning


def test_each_file_is_judged_alone_and_a_stranger_who_is_asked_for_is_a_match(run):
    assert "no-items.csv" in run("recommend", "shop", "--deny", "a.csv", "--deny", "no-items.csv", "-q").err
    printed = run("recommend", "shop", "--user", "ann", "--deny", "no-users.csv", "--deny", "a.csv", "-q")
    assert (printed.err, set(pd.read_csv(io.StringIO(printed.out))["item_id"])) == ("", {"b", "d"})


def test_commands_that_change_one_file_at_once_keep_everything(run):
    for user in ("ann", "bo"):
        log(**{user: "ad"}).to_csv(f"{user}.csv", index=False)
    commands = ["update shop ann.csv", "update shop bo.csv", "forget shop --user u1"]
    with ExitStack() as processes:
        with sole_writer("shop", pytest.fail):
            started = [
                processes.enter_context(
                    subprocess.Popen(
                        [sys.executable, "-m", "chebycf", *command.split(), "-o", "shop"], stderr=subprocess.PIPE
                    )
                )
                for command in commands
            ]
            for process in started:
                assert process.stderr.readline() == b"Waiting for another command to finish with shop.\n"
        assert [process.wait() for process in started] == [0, 0, 0]
    assert list(chebycf.load("shop").user_ids) == ["ann", "bo", "u0", "u2"]
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("command", ["fit log.csv --method popular", "compile shop"])
def test_every_command_that_saves_a_model_takes_the_lock(run, monkeypatch, command):
    locks, save = [], chebycf.Model.save
    monkeypatch.setattr(chebycf.Model, "save", lambda *given: (locks.extend(Path().glob(".*.lock")), save(*given)))
    run(*command.split(), "-o", "shop")
    assert len(locks) == 1


def test_forget_leaves_no_trace_of_the_ids_in_the_file(run):
    log(annabel=["teapot", "mug"], bo=["mug", "saucer", "kettle"], cyrus=["kettle"]).to_csv("new.csv", index=False)
    Path("erase.txt").write_text("cyrus\n")
    run("fit", "new.csv", "-o", "shop", "--eta", 2)
    run("forget", "shop", "--user", "annabel", "--users", "erase.txt", "--item", "saucer", "-o", "shop")
    facts = json.loads(run("info", "shop", "--json").out)
    assert (facts["users"], facts["pairs"]) == (1, 2)
    assert not [name for name in (b"annabel", b"cyrus", b"saucer") if name in Path("shop").read_bytes()]


def test_forget_takes_an_audience_and_no_other_table(run):
    Path("audience.csv").write_text("target_item_id,user_id,score,rank\na,u0,0.5,1\n")
    Path("log.csv").write_text("user_id,item_id\nu1,a\n")
    assert "Erased 1 user and 0 items" in run("forget", "shop", "--users", "audience.csv", "-o", "shop").err
    assert "one id a line" in run("forget", "shop", "--users", "log.csv", "-o", "shop", fails=True).err


def test_a_deny_file_may_name_its_columns_as_the_log_did(run):
    Path("new.csv").write_text("Kunde,sku\nann,mug\nbo,mug\nbo,tea\ncy,mug\n")
    Path("deny.csv").write_text("Kunde,sku\nann,tea\n")
    run("fit", "new.csv", "-o", "shop", "--eta", 1, "--user-column", "Kunde")
    lists = run("recommend", "shop", "--deny", "deny.csv", "--format", "csv").out
    assert "cy,tea" in lists
    assert "ann,tea" not in lists


def test_forget_names_an_unknown_id_even_when_quiet_and_needs_one(run):
    assert "'anne'" in run("forget", "shop", "--user", "anne", "--user", "u0", "-o", "shop", "-q").err
    assert "--user" in run("forget", "shop", "-o", "shop", fails=True).err
