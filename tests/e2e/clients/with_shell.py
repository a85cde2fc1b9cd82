"""Runs each line of standard input in p4runtime-shell's Python, and prints `ok` or what it evaluates to."""

import sys

import p4runtime_sh.shell as shell

shell.setup(device_id=7, grpc_addr=sys.argv[1], election_id=(0, 1), verbose=False)
names = vars(shell).copy()
try:
    for line in sys.stdin:
        names["result"] = "ok"
        exec(line, names)
        print("=>", names["result"], flush=True)
finally:
    shell.teardown()
