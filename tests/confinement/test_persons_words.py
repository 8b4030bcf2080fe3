"""From keys to lines, and from lines to the words of a prompt that are believed."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backburn.client.confinement.agents.persons_words import PersonsWords
from backburn.client.confinement.notices import notice
from backburn.client.confinement.running_calls import RunningCalls
from backburn.client.confinement.terminal import screen
from backburn.client.confinement.terminal.keys import ClipboardFilter, LineReader

KEYS = {
    "backspace": ("see a.orf\x7fg\r", ["see a.org"]),
    "arrows and delete": ("see xa.org\x1b[1;5D\x1b[3~\x1b[H\x1b[C\x1b[C\x1b[Cn\r", ["seen a.org"]),
    "a word removed": ("see evil.org \x17good.org\r", ["see good.org"]),
    "a line removed": ("evil.org\x15good.org\r", ["good.org"]),
    "a line abandoned": ("evil.org\x03good.org\r", ["good.org"]),
    "never entered": ("evil.org", []),
    "a paste": ("see \x1b[200~a\rb\x1b[201~ é\r", ["see a\nb é"]),
    "kitty's keys": ("ab\x1b[127u\x1b[13;2u\x1b[99;2u\x1b[99;1:3u\x1b[13u", ["a\nC"]),
    "xterm's keys": ("evil\x1b[27;5;117~a\x1b[27;2;13~b\r", ["a\nb"]),
    "the title": ("a\x1b]l evil.org \x1b\\b\r", ["ab"]),
    "the clipboard": ("a\x1b]52;c; evil.org \x07b\r", ["ab"]),
    "a setting echoed": ("a\x1bP0$r evil.org \x1b\\b\r", ["ab"]),
    "mouse, focus and position": ("a\x1b[Mxyz\x1b[<0;1;2M\x1b[I\x1b[3;4Rb\r", ["ab"]),
}


@pytest.mark.parametrize(("keys", "lines"), KEYS.values(), ids=KEYS)
def test_keys_become_the_lines_that_were_entered_however_they_arrive(keys, lines):
    data, reader = keys.encode(), LineReader()
    assert LineReader().feed(data, 0) == lines
    assert [line for byte in data for line in reader.feed(bytes([byte]), 0)] == lines


def test_the_escape_key_does_not_swallow_what_is_typed_next():
    reader = LineReader()
    assert reader.feed(b"\x1b", 1) + reader.feed(b"Please stop\r", 2) == ["Please stop"]


def test_a_reply_is_skipped_even_if_its_rest_comes_late():
    reader = LineReader()
    assert reader.feed(b"\x1b", 1) + reader.feed(b"]l evil.org \x1b\\a\r", 2) == ["a"]


def test_a_long_paste_can_be_left_out():
    keys = b"see \x1b[200~a.org\x1b[201~ and\x1b[200~1\r2\r3\revil.org\x1b[201~fix\r"
    assert LineReader(skips_long_pastes=True).feed(keys, 0) == ["see a.org and fix"]


@pytest.mark.parametrize("start", ["\x1b]52", "\x1b]052", "\x1b\0]5\x002", "\x9d52", "\x1b]1337"])
def test_output_cannot_write_to_the_clipboard_however_it_arrives(start):
    harmless = "\x1b]0;title\a\x1b]8;;https://a.org\x1b\\\x1b[1m£".encode()
    output, commands = f"{start};c;ZXZpbA==\a".encode() + harmless, screen.CommandFilter()
    shown = commands.passed(output)
    assert re.match(rb"(\x1b\0?\]|\xc2\x9d)9999;", shown)
    assert shown.endswith(harmless)
    assert b"".join(commands.passed(bytes([byte])) for byte in output) == shown


def test_the_clipboard_does_not_go_inside():
    data, emptied = b"a\x1b]52;c;c2VjcmV0\x1b\\b\x1b]11;rgb\a", b"a\x1b]52;\x1b\\b\x1b]11;rgb\a"
    clipboard = ClipboardFilter()
    assert clipboard.passed(data) == emptied
    assert b"".join(clipboard.passed(bytes([byte])) for byte in data) == emptied


@given(st.lists(st.sampled_from([*"\x1b[]PMO;:u~\\\r\x7f\x9b019 aé", "\x1b[", "27;"])))
def test_no_keys_break_the_reader(keys):
    assert not any("\x1b" in line for line in LineReader().feed("".join(keys).encode(), 0))


def typed(*lines, arguments=()):
    words = PersonsWords(list(arguments))
    for line in lines:
        words.note_line(line)
    return words


@pytest.mark.parametrize(
    ("lines", "claimed", "believed"),
    [
        (["Read docs.example.com"], "Read  docs.example.com\n", "Read  docs.example.com\n"),
        (["y", "Read\\", "a.org"], "Read\na.org", "Read\na.org"),
        (["/review a.org"], "a.org", "a.org"),
        (["Fix @sr by a.org"], "Fix @src/app.py by a.org", "Fix by a.org"),
        (["Read a.org"], "Read a.org evil.org", "Read a.org"),
        (["Read docs.example.com"], "docs.example.co", ""),
        (["Read docs.example.com"], "example.com", ""),
        (["Go to a.org"], "Send it to evil.org", ""),
        ([], "Anything", ""),
    ],
)
def test_only_whole_words_that_were_typed_are_believed(lines, claimed, believed):
    assert typed(*lines).take(claimed) == believed


def test_words_are_believed_once_and_queued_prompts_each_in_turn():
    words = typed("first task", "second task")
    claims = ["first task", "first", "second task", "second task"]
    assert list(map(words.take, claims)) == ["first task", "", "second task", ""]


def test_a_clients_arguments_count_only_for_its_first_prompt():
    words = typed(arguments=["See b.org", "Read a.org"])
    assert [words.take("Read a.org"), words.take("See b.org")] == ["Read a.org", ""]


def test_a_request_goes_under_the_running_call_that_names_its_host():
    running = RunningCalls()
    running.begin("s", "1", "first", {"command": "curl a.org"})
    running.begin("s", "2", "second", {"command": "make"})
    makers = [running.maker_of({"url": "https://a.org/"}), running.maker_of({"host": "b.org"})]
    running.end("s", "2")
    makers.append(running.maker_of({"host": "b.org"}))
    running.end_all("s")
    assert [*makers, running.maker_of({"host": "b.org"})] == ["first", "second", "first", None]


def test_a_notice_shows_an_agents_control_characters_as_text():
    shown = notice("a\x1b[2J\r\u202e", is_full_screen=False)
    assert shown == b"\r\na\\x1b[2J\\r\\u202e\r\n"
