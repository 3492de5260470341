#!/usr/bin/env python3
"""Writes a C program that holds any timed.h to the interface of an earlier one.

  interface.py DIRECTORY-OF-HEADERS

The program compiles only if each function and member still has its type, and links only if each
function is there. It prints each member's place and each constant's value.
"""
import re
import sys
from pathlib import Path

text = "".join(path.read_text() for path in sorted(Path(sys.argv[1]).glob("*.h")))
text = re.sub(r"/\*.*?\*/", "", text, flags=re.S)
declarations, statements = [], []


def show(expression):
    statements.append(f'printf("{expression} %lld\\n", (long long) ({expression}));')


for prototype, name in re.findall(r"^TIMED_API ([^;(]*?(\w+)\([^;]*;)", text, flags=re.M):
    declarations += [prototype, f"__typeof__({name}) *volatile uses_{name} = {name};"]
    statements.append(f'puts("{name}()");')

for body, struct in re.findall(r"typedef struct \{(.*?)\n\} (\w+);", text, flags=re.S):
    for before, member, size in re.findall(r"(\w[\w *]*?[ *])(\w+)(\[\w+\])?;", body):
        variable = f"{struct}_{member}"
        declarations += [f"extern {before}{variable}{size};",
                         f"extern __typeof__((({struct} *) 0)->{member}) {variable};"]
        show(f"offsetof({struct}, {member})")

for body, enum in re.findall(r"typedef enum \{(.*?)\} (\w+);", text, flags=re.S):
    for expression in [f"sizeof({enum})"] + re.findall(r"TIMED_\w+", body):
        show(expression)

for name, value in re.findall(r"^#define (TIMED_\w+) (?!__attribute__)(.+)", text, flags=re.M):
    if value.startswith('"'):
        statements.append(f'puts("{name} " {name});')
    else:
        show(name)

print("#include <stdio.h>", "#include <timed.h>", *declarations,
      "int main(void) {", *statements, "}", sep="\n")
