#!/usr/bin/env python3
"""Compares an exported trace with the tables, row by row, and prints the number of messages.

    check.py perfetto FILE      or      check.py otf2 DIRECTORY

It reads the tables from messages.jsonl, calls.jsonl, fragments.jsonl and gaps.jsonl. An OTF2
archive is read through otf2-print, and its messages are paired as MPI's rules of order say.
"""
import json
import re
import subprocess
import sys
from collections import Counter, defaultdict
from decimal import Decimal


def table(name):
    with open(name + ".jsonl") as lines:
        return [json.loads(line) for line in lines]


def same(what, found, expected):
    found, expected = Counter(found), Counter(expected)
    if found != expected:
        sys.exit(f"{what}: only in the trace {list(found - expected)[:3]}, "
                 f"only in the table {list(expected - found)[:3]}")


def sent_ns(message):
    return message["issued_ns"] or message["started_ns"]


def programs_tag(message):
    if message["tag"] >= 0 and message["purpose"] != "sync" and re.search(
            "^$|[Ss]end|MPI_Start", message["api"] or ""):
        return message["tag"]
    return None


def check_perfetto(path):
    with open(path) as file:
        trace = json.load(file, parse_float=Decimal)
    origin = int(trace["otherData"]["origin_ns"])
    slices, flows, tracks = defaultdict(list), defaultdict(dict), defaultdict(list)
    waiting, last = {}, None
    for event in trace["traceEvents"]:
        event["ns"] = origin + int(event["ts"] * 1000)
        if event["ph"] == "X":
            event["end"] = event["ns"] + int(event["dur"] * 1000)
            slices[event["name"].split()[0] if event["cat"] == "message" else event["cat"]].append(
                event)
            tracks[event["tid"]].append((event["ns"], event["end"]))
            last = event
        elif event["ph"] in "sf":
            assert all(event[key] == last[key] for key in ("pid", "tid", "ts", "cat")), event
            assert flows[event["id"]].setdefault(event["ph"], last) is last, event
        elif event["ph"] == "C":
            waiting[event["pid"]] = event["args"]["bytes"]
    for spans in map(sorted, tracks.values()):
        assert all(a[0] <= a[1] <= b[0] for a, b in zip(spans, spans[1:])), "slices overlap"
    assert not any(waiting.values()), waiting

    def facts(event):
        return (event["pid"] - 1, event["ns"], event["args"].get("tag"),
                *(event["args"][key] for key in ("message", "comm", "bytes", "call")))

    def end_of(message, rank, ns):
        return (message[rank], ns, programs_tag(message),
                *(message[key] for key in ("message", "comm", "bytes")),
                message["call"] or "")

    messages = table("messages")
    sends = {m["message"]: end_of(m, "sender", sent_ns(m)) for m in messages if sent_ns(m)}
    receives = {m["message"]: end_of(m, "receiver", m["delivered_ns"] or m["arrived_ns"])
                for m in messages if m["delivered_ns"] or m["arrived_ns"]}
    same("sends", map(facts, slices["to"]), sends.values())
    same("receives", map(facts, slices["from"]), receives.values())
    same("flows", ((facts(flow["s"]), facts(flow["f"])) for flow in flows.values()),
         ((sends[name], receives[name]) for name in sends.keys() & receives.keys()))
    same("wire instants", ((e["args"]["message"], e["ns"] + e["args"]["to_wire_ns"])
                           for e in slices["to"] if "to_wire_ns" in e["args"]),
         ((m["message"], m["wire_ns"]) for m in messages if m["wire_ns"] and sent_ns(m)))
    same("calls", ((e["pid"] - 1, e["name"], e["ns"], e["args"].get("returned", e["end"]) or None)
                   for e in slices["call"]),
         ((c["rank"], c["call"], c["begin_ns"], c["end_ns"]) for c in table("calls")))
    same("fragments", ((e["args"]["rank"], e["name"], e["args"]["bytes"], e["end"])
                       for e in slices["fragment"]),
         ((f["rank"], f["kind"], f["bytes"], f["wire_ns"] or f["posted_ns"])
          for f in table("fragments") if f["op"] != "recv"))
    same("gaps", ((e["ns"], e["end"] - e["ns"]) for e in slices["gap"]),
         ((g["start_ns"], g["length_ns"]) for g in table("gaps")))
    return len(flows)


def otf2_events(path):
    """Yields the kind, rank, location, time and text of each event, its attributes included."""
    printed = subprocess.run(["otf2-print", "-Werror", path + "/traces.otf2"], check=True,
                             capture_output=True, text=True)
    assert not printed.stderr and "INVALID" not in printed.stdout, printed.stderr
    for kind, location, ns, text in re.findall(r"^([A-Z_]+) +(\d+) +(\d+) *(.*(?:\n +ADD.*)?)",
                                               printed.stdout, re.MULTILINE):
        yield kind, int(location) & 0xffffffff, location, int(ns), text


def field(text, name):
    """A rank is shown with its location, which otf2-print finds through the communicator."""
    pattern = {"Sender": r'\d+ \(".*?" <(\d+)>', "Receiver": r'\d+ \(".*?" <(\d+)>',
               "Root": r'(?:NONE|\d+ \(".*?" <(\d+)>)', "Communicator": r'"(.*?)" <\d+>,',
               "Region": r'"(\w+)"', "sequence": r"(\d+)"}.get(name, r"(\w+)")
    value = re.search(name + r'(?:: |" <\d+>; UINT64; )' + pattern, text)[1]
    return int(value) if value and value.isdigit() else value


def check_otf2(path):
    inside, requests, calls, collectives = {}, {}, [], []
    ends = {"Receiver": defaultdict(list), "Sender": defaultdict(list)}
    for kind, rank, location, ns, text in otf2_events(path):
        if kind == "ENTER":
            assert location not in inside, text
            inside[location] = (field(text, "Region"), ns, "unreturned" not in text)
        elif kind == "LEAVE":
            name, begin, returned = inside.pop(location)
            assert name == field(text, "Region"), text
            calls.append((rank, name, begin, ns if returned else None))
        elif kind == "MPI_COLLECTIVE_END":
            collectives.append((rank, inside[location][1], field(text, "Operation"),
                                field(text, "Root"),
                                max(field(text, "Sent"), field(text, "Received"))))
        elif kind == "MPI_IRECV_REQUEST":
            requests[location, field(text, "Request")] = ns
        elif kind == "MPI_ISEND_COMPLETE":
            del requests[location, field(text, "Request")]
        elif kind in ("MPI_SEND", "MPI_ISEND", "MPI_RECV", "MPI_IRECV"):
            other = "Receiver" if "SEND" in kind else "Sender"
            pair = (rank, field(text, other))[::1 if "SEND" in kind else -1]
            posted = requests.pop((location, field(text, "Request"))) if kind == "MPI_IRECV" else ns
            if kind == "MPI_ISEND":
                requests[location, field(text, "Request")] = ns
            if "SEND" in kind:
                starts = re.fullmatch(r"MPI_(I.?send|Start)", inside[location][0])
                assert (kind == "MPI_ISEND") == bool(starts)
            comm = re.search(r'Communicator: ".*?" <(\d+)>,', text)[1]
            ends[other][(*pair, field(text, "Tag"), comm)].append(
                (posted, ns, field(text, "Length"), field(text, "sequence")))
    assert not inside, inside
    assert ends["Receiver"].keys() == ends["Sender"].keys()

    paired = []
    for key, sends in ends["Receiver"].items():
        receives = ends["Sender"][key]
        assert len(sends) == len(receives), key
        order = (lambda end: end[3]) if "--by-sequence" in sys.argv else None
        for send, receive in zip(sorted(sends, key=order), sorted(receives, key=order)):
            assert send[2:] == receive[2:], (key, send, receive)
            paired.append((*key[:3], send[2], send[1], receive[1]))
    same("messages", paired,
         ((m["sender"], m["receiver"], m["tag"] + (programs_tag(m) is None) * 2**31, m["bytes"],
           sent_ns(m), m["delivered_ns"])
          for m in table("messages") if m["tag"] >= 0 and sent_ns(m) and m["delivered_ns"]))
    rows = table("calls")
    same("calls", calls, ((c["rank"], c["call"], c["begin_ns"], c["end_ns"]) for c in rows))
    blocking = re.compile(r"MPI_(?:Neighbor_)?((?i:all|ba|bc|ex|ga|red|sc)\w+)(?<!_init)$")
    same("collectives", collectives,
         ((c["rank"], c["begin_ns"], blocking.match(c["call"])[1].upper(), c["peer"], c["bytes"])
          for c in rows if blocking.match(c["call"]) and c["end_ns"]))
    return len(paired)


print({"perfetto": check_perfetto, "otf2": check_otf2}[sys.argv[1]](sys.argv[2]))
