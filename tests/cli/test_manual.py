"""The man pages say what --help says, and man can set them."""

import re

import pytest

pytestmark = pytest.mark.host


def commands(sonde, *path):
    """Every command that --help leads to, with its help."""
    text = sonde.run(*path, "--help", check=True).stdout
    yield path, text
    listed = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^ {2,4}([a-z]\S*)", listed, re.MULTILINE):
        yield from commands(sonde, *path, name)


def test_each_command_has_a_page_with_its_options_and_examples(sonde, machine, scratch):
    sonde.run("manual", "pages", check=True)
    helps = {"-".join(["sonde", *path]) + ".1": text for path, text in commands(sonde)}
    assert {"sonde.1", "sonde-trace.1", "sonde-session-create.1"} <= set(helps)
    assert {page.name for page in (scratch / "pages").iterdir()} == set(helps)
    assert "CAP_BPF" in helps["sonde.1"] and "NO_COLOR" in helps["sonde.1"]

    for name, text in helps.items():
        assert text.splitlines()[2] == "Examples:", name
        shown = machine.run(["man", "--warnings", "-l", f"pages/{name}"], env={"MANWIDTH": 500})
        assert shown.stderr == ""
        page = " ".join(shown.stdout.split())
        options = re.findall(r"^ +((?:-\w, )?--[\w-]+)", text, re.MULTILINE)
        examples = re.findall(r"^  #.*\n  (.*)", text, re.MULTILINE)
        assert [part for part in options + examples if " ".join(part.split()) not in page] == []


def test_sonde_alone_lists_the_commands_by_question(sonde):
    listed = sonde.run().stderr.partition("\nCommands:\n")[2].partition("\n\n")[0]
    groups = re.findall(r"^  (\w.*\?)((?:\n    .*)+)", listed, re.MULTILINE)
    answers = {question: re.findall(r"\n    (\w+)", below) for question, below in groups}
    assert answers["Where does the time go?"] == ["profile"]
    assert answers["What happened earlier?"] == ["record", "session", "report"]
    assert sorted(sum(answers.values(), [])) == sorted(
        re.findall(r"^(\w+)\t", sonde.run("complete", "--", "").stdout, re.MULTILINE))


@pytest.mark.parametrize("command", ["why", "threads"])
def test_a_command_offers_only_the_formats_that_it_writes(sonde, command):
    assert "what to write: text, json\n" in sonde.run(command, "--help").stdout
    assert sonde.run("complete", "--", command, "--format", "").stdout.split()[2:] == [
        "text", "json"]
    refused = sonde.run(command, "--format", "perfetto", "--", "true")
    assert refused.returncode == 2 and "json" in refused.stderr


def test_a_folder_that_cannot_be_made_is_named(sonde):
    run = sonde.run("manual", "missing/pages")
    assert run.returncode == 1 and "cannot create missing/pages" in run.stderr


def test_record_offers_no_aggregates_but_takes_their_flags_for_text(sonde):
    assert not re.search("aggregate|--interval", sonde.run("record", "--help").stdout)
    printed = sonde.run("record", "--format", "text", "-A", "sys:exit_group error_code", "--",
                        "true", check=True)
    assert "-->COUNT 1" in printed.stdout
