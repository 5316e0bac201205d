#!/usr/bin/env python3
"""Usage: manual.py PROGRAM. Prints the page gopfs(1), made from the program's own help."""

import re
import subprocess
import sys
from typing import NamedTuple

ENDING = r""".SH ENVIRONMENT
S3 takes the variables and profiles of the AWS CLI, such as
.BR AWS_ACCESS_KEY_ID ", " AWS_SECRET_ACCESS_KEY ", " AWS_REGION ,
.BR AWS_ENDPOINT_URL " and " AWS_PROFILE .
HTTP takes
.BR GOPFS_BEARER_TOKEN ,
and curl's variables for proxies and certificates.
.SH EXIT STATUS
0 if done, 1 if failed, and 2 for wrong usage.
.SH EXAMPLES
.EX
gopfs mount episodes.video mnt
ffplay mnt/000001/gops/000042.mp4
ffplay mnt/000001/clips/12s\-15.5s.mp4
fusermount3 \-u mnt
gopfs serve episodes.video
.EE
.SH SEE ALSO
.BR mount.gopfs (8),
.BR fusermount3 (1).
.PP
.I .gopfs/README.txt
in a mount has examples and lists the names that it serves, and
.I .gopfs/errors.jsonl
says why a read failed.
The whole manual is in
.I share/doc/gopfs
of the installation."""


class Command(NamedTuple):
    name: str
    usage: str
    text: str
    options: list[tuple[str, str]]


def ask(*words: str) -> str:
    return subprocess.check_output([sys.argv[1], *words], text=True).strip()


def roff(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-")
    return re.sub(r"^(?=[.'])", r"\\&", text, flags=re.MULTILINE)


def read_command(name: str) -> Command:
    usage, text, options = ask(name, "--help").split("\n\n")
    pairs = re.findall(r"^ {2,6}(-.*?)\s{2,}(.+)", options, re.MULTILINE)
    return Command(name, usage.removeprefix("Usage: "), text, pairs)


def print_options(options: list[tuple[str, str]]) -> None:
    for flag, meaning in options:
        print(f".TP\n\\fB{roff(flag)}\\fR\n{roff(meaning)}")


def main() -> None:
    _, summary, table, note = ask("--help").split("\n\n")
    commands = [read_command(line.split()[0]) for line in table.splitlines()[1:]]
    common = [pair for pair in commands[0].options if all(pair in c.options for c in commands)]
    print(f'.TH GOPFS 1 "" "{ask("--version")}" "User Commands"\n.nh\n.ad l')
    print(".SH NAME\ngopfs \\- mount video as GOPs, exact clips, frames and JSON")
    print(".SH SYNOPSIS\n" + "\n.br\n".join(roff(command.usage) for command in commands))
    print(f".SH DESCRIPTION\n{roff(summary)}\n.PP\n{roff(note)}\n.SH COMMANDS")
    for command in commands:
        print(f".SS {command.name}\n{roff(command.text)}")
        print_options([pair for pair in command.options if pair not in common])
    print(".SH COMMON OPTIONS")
    print_options(common)
    print(ENDING)


if __name__ == "__main__":
    main()
