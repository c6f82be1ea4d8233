"""Record a test's own traffic, and send its processes what they should not accept.

record FILE             append what crosses loopback to FILE; run it in a network namespace
requests FILE ADDRESS   print in hexadecimal each request that was sent to that address
send ADDRESS            send such lines on one connection, and print each answer
oversize ADDRESS        announce a message of 1 GiB, and wait to be cut off
"""

import collections
import socket
import struct
import sys

GREETING = b"\0SP\0\0\x30\0\0"  # of a nanomsg requester
REQUEST_ID = b"\x80\0\0\x01"
ROUTE_SIZE = 8  # in the requests of our programs
ETHERNET, IPV4, SO_RCVBUFFORCE = 14, 0x0800, 33


def port_of(address):
    return int(address.partition("?")[0].rpartition(":")[2])


def record(path):
    if [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]:
        sys.exit("this is no namespace of the test's own")
    tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(IPV4))
    tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20)
    tap.bind(("lo", IPV4))
    with open(path, "ab", buffering=0) as out:
        while True:
            out.write(tap.recv(1 << 17)[ETHERNET:])


def streams(capture, port):
    """The bytes of each connection to the port."""
    pieces, at = collections.defaultdict(dict), 0
    while at + 4 <= len(capture):
        packet = capture[at : at + int.from_bytes(capture[at + 2 : at + 4], "big")]
        at += len(packet)
        segment = packet[(packet[0] & 15) * 4 :]
        source, target, sequence = struct.unpack_from(">HHI", segment)
        data = segment[(segment[12] >> 4) * 4 :]
        if packet[9] == socket.IPPROTO_TCP and target == port and data:
            pieces[source].setdefault(sequence, data)
    return [b"".join(found.values()) for found in pieces.values()]


def requests(path, address):
    with open(path, "rb") as file:
        capture = file.read()
    for stream in streams(capture, port_of(address)):
        at = len(GREETING)
        while at < len(stream):
            size = int.from_bytes(stream[at : at + 8], "big")
            print(stream[at + 8 + ROUTE_SIZE : at + 8 + size].hex())
            at += 8 + size


def connect(address):
    link = socket.create_connection(("127.0.0.1", port_of(address)), timeout=30)
    link.sendall(GREETING)
    answers = link.makefile("rb")
    answers.read(len(GREETING))
    return link, answers


def describe(answer):
    if answer[3] == 2:
        return "error: " + answer[29:].decode()
    return {1: "done", 97: "welcome", 98: "sealed", 99: "refused"}.get(answer[3], "other")


def send(address):
    link, answers = connect(address)
    for line in sys.stdin:
        message = REQUEST_ID + bytes.fromhex(line)
        link.sendall(struct.pack(">Q", len(message)) + message)
        (size,) = struct.unpack(">Q", answers.read(8))
        print(describe(answers.read(size)[len(REQUEST_ID) :]))


def oversize(address):
    link, answers = connect(address)
    link.sendall(struct.pack(">Q", 1 << 30))
    print("answered" if answers.read(1) else "cut")


COMMANDS = {"record": record, "requests": requests, "send": send, "oversize": oversize}
COMMANDS[sys.argv[1]](*sys.argv[2:])
