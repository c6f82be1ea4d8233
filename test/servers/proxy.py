"""A TCP proxy between two loopback ports that cuts connections.

It writes its port to proxy.port, and a line to proxy.cuts for each cut.
"""

import argparse
import contextlib
import socket
import threading
import time
from pathlib import Path


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int, help="the server's")
    parser.add_argument("--down", type=int, help="cut once the server has sent so many bytes")
    parser.add_argument("--up", type=int, help="cut once the client has sent so many bytes")
    parser.add_argument("--drop", help="cut in place of passing on a request with this text")
    parser.add_argument("--lose", help="cut in place of answering a request with this text")
    parser.add_argument("--corrupt", help="change this text in a request, in place of a cut")
    parser.add_argument("--times", type=int, default=1 << 30, help="cut no more often")
    parser.add_argument("--hold", action="store_true", help="first make 'held'; wait till it goes")
    return parser.parse_args()


class Link:
    lock = threading.Lock()
    cuts = 0

    def __init__(self, client, options):
        self.options = options
        self.client = client
        self.server = socket.create_connection(("127.0.0.1", options.port))
        self.is_doomed = False
        for end in client, self.server:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def may_cut(self):
        with Link.lock:
            if Link.cuts == self.options.times:
                return False
            Link.cuts += 1
            with open("proxy.cuts", "a") as log:
                print("cut", file=log)
        held = Path("held")
        if self.options.hold:
            held.touch()
        while held.exists():
            time.sleep(0.01)
        return True

    def cuts_request(self, data):
        drop, lose = self.options.drop, self.options.lose
        self.is_doomed |= bool(lose) and lose.encode() in data
        return bool(drop) and drop.encode() in data

    def cuts_answer(self, data):
        return self.is_doomed and not data.startswith(b"HTTP/1.1 100")

    def corrupted(self, data: bytes) -> bytes:
        text = (self.options.corrupt or "").encode()
        if text and text in data and self.may_cut():
            return data.replace(text, text.swapcase(), 1)
        return data

    def relay(self, source, sink, left, cuts):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if cuts(data) and self.may_cut():
                    break
                if left is not None and 0 <= left < len(data):
                    sink.sendall(data[:left])
                    if self.may_cut():
                        break
                    data, left = data[left:], None
                sink.sendall(self.corrupted(data) if sink is self.server else data)
                left = None if left is None else left - len(data)
        for end in source, sink:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def run(self):
        upward = (self.client, self.server, self.options.up, self.cuts_request)
        thread = threading.Thread(target=self.relay, args=upward, daemon=True)
        thread.start()
        self.relay(self.server, self.client, self.options.down, self.cuts_answer)
        thread.join()
        self.client.close()
        self.server.close()


def main():
    options = parse_options()
    listener = socket.create_server(("127.0.0.1", 0))
    Path("proxy.port").write_text(f"{listener.getsockname()[1]}\n")
    while True:
        threading.Thread(target=Link(listener.accept()[0], options).run, daemon=True).start()


main()
