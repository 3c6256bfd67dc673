"""Refuses and records each lookup and connection beyond loopback, before Python makes it.

With this folder on PYTHONPATH, every Python process loads it as it starts. See `servers.offline`.
"""

import ipaddress
import os
import sys

LOOKUPS = "socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"
CONTACTS = "socket.connect", "socket.sendto", "socket.sendmsg"
RECORDS = os.environ["OFFLINE_RECORDS"]


def record(name, line):
    with open(os.path.join(RECORDS, name), "a") as file:
        print(line, file=file)


def is_local(host):
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host in ("", "localhost")
    return address.is_loopback or address.is_unspecified


def guard(event, arguments):
    if event in LOOKUPS:
        host = arguments[0] or ""
    elif event in CONTACTS and isinstance(arguments[1], tuple):  # not a Unix socket's path
        host = arguments[1][0]
    else:
        return
    host = os.fsdecode(host)
    if not is_local(host):
        record("refused", host)
        raise ConnectionRefusedError(f"{host} is not this machine")


os.environ["no_proxy"] = "*"  # a proxy on loopback would pass requests on
sys.addaudithook(guard)
record("guarded", " ".join(sys.orig_argv))
