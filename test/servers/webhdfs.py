"""A mock of WebHDFS on loopback: two NameNodes and a DataNode over the directory ./hdfs.

usage: webhdfs.py [CERTIFICATE KEY]

It writes the three ports to hdfs.ports, and each request to hdfs.log.  Files in ./mock set its
behaviour, and may change at any time:

  swap       the second NameNode is the active one, not the first
  busy       the next request gets a RetriableException
  old        there is no LISTSTATUS_BATCH
  httpfs     as HttpFS: OPEN does not redirect, RENAME knows no options, and 403 is 500
  token      requests must bear the delegation token in this file
  kerberos   requests must pass SPNEGO, against the keytab that KRB5_KTNAME names
  short      an OPEN's answer ends, as if it were whole, after the bytes that this file counts
  cut        the same, but the connection breaks
  hold       an OPEN at or past the offset in this file makes ./held, and waits while hold is there
  dead       the nearest DataNode is down, and is named unless it is excluded
  sick       the next request to the DataNode gets an IOException
  late       the next CREATE breaks, but is carried out, with half its bytes, at the next RENAME
  cut-OP     the next CREATE or APPEND keeps half its bytes, and the connection breaks
  full       the next CREATE keeps half its bytes, but answers as if all were well
  lose-OP    the next such operation is done, but the connection breaks before the answer
  deny-OP    every such operation is refused
  vacant     a RENAME to a vacant name is refused if its URL matches the pattern in this file
  last-OP    after the next such operation, no request is answered
"""

import base64
import contextlib
import ctypes
import json
import os
import re
import shutil
import socket
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

ROOT = Path("hdfs").absolute()
PREFIX = "/webhdfs/v1"
PAGE = 2
METHODS = {
    "GET": {"OPEN", "GETFILESTATUS", "LISTSTATUS", "LISTSTATUS_BATCH"},
    "PUT": {"CREATE", "MKDIRS", "RENAME"},
    "POST": {"APPEND", "CONCAT"},
    "DELETE": {"DELETE"},
}
ports = {}
late_requests = []
dead_node = socket.socket()


class Refusal(Exception):
    """Its arguments are the HTTP status, the Java exception and the message."""


def setting(name):
    try:
        return Path("mock", name).read_text().strip()
    except FileNotFoundError:
        return None


def is_set(name):
    return setting(name) is not None


def take(name):
    try:
        Path("mock", name).unlink()
    except FileNotFoundError:
        return False
    return True


def log(*words):
    with open("hdfs.log", "a") as file:
        file.write(" ".join(map(str, words)) + "\n")


def status_of(path, name=""):
    facts = path.stat()
    return {
        "pathSuffix": name,
        "type": "DIRECTORY" if path.is_dir() else "FILE",
        "length": 0 if path.is_dir() else facts.st_size,
        "fileId": facts.st_ino,
        "modificationTime": facts.st_mtime_ns // 1000000,
        "permission": f"{facts.st_mode & 0o1777:o}",
    }


class GssBuffer(ctypes.Structure):
    _fields_ = [("length", ctypes.c_size_t), ("value", ctypes.c_char_p)]


def kerberos_accepts(token):
    accept = ctypes.CDLL("libgssapi_krb5.so.2").gss_accept_sec_context
    minor, context = ctypes.pointer(ctypes.c_uint32()), ctypes.pointer(ctypes.c_void_p())
    given, reply = ctypes.pointer(GssBuffer(len(token), token)), ctypes.pointer(GssBuffer())
    return accept(minor, context, None, given, None, None, None, reply, None, None, None) == 0


class Node(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(OSError):  # the client has gone, or distrusts the certificate
            super().handle()

    def serve(self):
        url = urlsplit(self.path)
        self.query = {name.lower(): value for name, value in parse_qsl(url.query)}
        self.op = self.query.get("op", "").upper()
        self.name = unquote(url.path.removeprefix(PREFIX)) or "/"
        self.file = ROOT / self.name.lstrip("/")
        self.is_datanode = self.server.role == "datanode"
        self.body = self.read_body()
        log(self.server.role, self.op, self.path)
        if is_set("gone"):
            raise ConnectionAbortedError
        if take(f"last-{self.op}"):
            Path("mock", "gone").touch()
        try:
            if self.is_datanode and take("sick"):
                raise Refusal(403, "IOException", "All datanodes are bad")
            if self.is_datanode or self.admit():
                getattr(self, self.op.lower())()
        except FileNotFoundError:
            self.refuse(404, "FileNotFoundException", f"File does not exist: {self.name}")
        except Refusal as refusal:
            self.refuse(*refusal.args)

    do_GET = do_PUT = do_POST = do_DELETE = serve

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def admit(self):
        if not self.log_in():
            self.answer(401, b"<html>Authentication required</html>", WWW_Authenticate="Negotiate")
            return False
        if self.server.role != ("second" if is_set("swap") else "first"):
            raise Refusal(403, "StandbyException", "This NameNode is in state standby")
        if take("busy"):
            raise Refusal(403, "RetriableException", "NameNode still not started")
        if self.op not in METHODS[self.command] or (is_set("old") and "BATCH" in self.op):
            raise Refusal(400, "IllegalArgumentException", f"Invalid value for op: {self.op}")
        if is_set(f"deny-{self.op}"):
            raise Refusal(403, "AccessControlException", "Permission denied\n\tat a.stack.Trace")
        return True

    def log_in(self):
        if "delegation" in self.query:
            if self.query["delegation"] != setting("token"):
                raise Refusal(403, "InvalidToken", f"token {self.query['delegation']} is expired")
            return True
        if is_set("kerberos"):
            scheme, _, token = self.headers.get("Authorization", "").partition(" ")
            is_anonymous = "user.name" not in self.query
            return (
                scheme == "Negotiate" and is_anonymous and kerberos_accepts(base64.b64decode(token))
            )
        return not is_set("token")

    def takes_fault(self, name: str) -> bool:
        """Faults wait for the real write, which follows a trial."""
        return ".trial" not in self.name and take(name)

    def answer(self, status, body=b"", **headers):
        if status < 300 and self.takes_fault(f"lose-{self.op}"):
            raise ConnectionAbortedError
        if isinstance(body, dict):
            body, headers = json.dumps(body).encode(), {"Content-Type": "application/json"}
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def refuse(self, status, exception, message):
        status = 500 if status == 403 and is_set("httpfs") else status
        self.answer(status, {"RemoteException": {"exception": exception, "message": message}})

    def redirect(self):
        scheme = "https" if sys.argv[1:] else "http"
        nodes = [dead_node.getsockname()] if is_set("dead") else []
        for host, port in [*nodes, ("127.0.0.1", ports["datanode"])]:
            if host not in self.query.get("excludedatanodes", "").split(","):
                return self.answer(307, Location=f"{scheme}://{host}:{port}{self.path}")
        raise Refusal(403, "IOException", "No active nodes contain this block")

    def set_permission(self) -> None:
        if "permission" in self.query:
            self.file.chmod(int(self.query["permission"], 8))

    def getfilestatus(self):
        self.answer(200, {"FileStatus": status_of(self.file)})

    def listing(self):
        if not self.file.is_dir():
            return [status_of(self.file)]
        return [status_of(self.file / name, name) for name in sorted(os.listdir(self.file))]

    def liststatus(self):
        self.answer(200, {"FileStatuses": {"FileStatus": self.listing()}})

    def liststatus_batch(self):
        after = self.query.get("startafter")
        rest = [entry for entry in self.listing() if not after or entry["pathSuffix"] > after]
        page = {"FileStatuses": {"FileStatus": rest[:PAGE]}}
        listing = {"partialListing": page, "remainingEntries": len(rest[PAGE:])}
        self.answer(200, {"DirectoryListing": listing})

    def open(self):
        offset = int(self.query.get("offset", 0))
        if offset > 0 and offset >= self.file.stat().st_size:
            raise Refusal(403, "IOException", f"Offset={offset} out of the range")
        if not self.is_datanode and not is_set("httpfs"):
            return self.redirect()
        if is_set("hold") and offset >= int(setting("hold") or 0):
            Path("held").touch()
            while is_set("hold"):
                time.sleep(0.01)
        with self.file.open("rb") as file:
            file.seek(offset)
            self.send_chunked(file.read(int(self.query.get("length", -1))))

    def send_chunked(self, data):
        sent = data[: int(setting("cut") or setting("short") or len(data))]
        log("sending", len(sent), "of", len(data))
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if sent:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(sent), sent))
        if len(sent) < len(data) and is_set("cut"):
            raise ConnectionAbortedError
        self.wfile.write(b"0\r\n\r\n")

    def store(self, mode: str, body: bytes) -> None:
        if (
            mode == "wb"
            and self.file.exists()
            and self.query.get("overwrite", "").lower() != "true"
        ):
            raise Refusal(403, "FileAlreadyExistsException", f"{self.name} already exists")
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with self.file.open(mode) as file:
            file.write(body)
        self.set_permission()

    def receive(self, mode: str, status: int) -> None:
        if not self.is_datanode:
            return self.redirect()
        half = self.body[: len(self.body) // 2]
        if self.takes_fault("late"):
            late_requests.append(lambda: self.store(mode, half))
        elif self.takes_fault(f"cut-{self.op}"):
            self.store(mode, half)
        else:
            self.store(mode, half if self.takes_fault("full") else self.body)
            return self.answer(status)
        raise ConnectionAbortedError

    def create(self):
        self.receive("wb", 201)

    def append(self):
        self.file.stat()
        self.receive("ab", 200)

    def concat(self) -> None:
        source = ROOT / self.query["sources"].lstrip("/")
        if source.parent != self.file.parent or not source.stat().st_size:
            raise Refusal(400, "HadoopIllegalArgumentException", "concat: bad source")
        self.store("ab", source.read_bytes())
        source.unlink()
        self.answer(200)

    def mkdirs(self):
        self.file.mkdir(parents=True, exist_ok=True)
        self.set_permission()
        self.answer(200, {"boolean": True})

    def rename(self):
        while late_requests:
            with contextlib.suppress(Refusal):
                late_requests.pop()()
        target = ROOT / self.query["destination"].lstrip("/")
        if target == self.file:
            return self.answer(200, {"boolean": True})
        if re.search(setting("vacant") or "^$", self.path) and not target.exists():
            raise Refusal(403, "AccessControlException", "Permission denied")
        if "renameoptions" in self.query and not is_set("httpfs"):
            self.file.stat()
            try:
                self.file.replace(target)
            except OSError as error:
                raise Refusal(403, "IOException", f"rename: {error.strerror}") from error
            return self.answer(200)
        if target.is_dir():
            target /= self.file.name
        may = self.file.exists() and target.parent.is_dir() and not target.exists()
        if may:
            self.file.rename(target)
        self.answer(200, {"boolean": may})

    def delete(self):
        exists = self.file.exists()
        if not self.file.is_dir():
            self.file.unlink(missing_ok=True)
        elif self.query.get("recursive", "").lower() == "true" or not os.listdir(self.file):
            shutil.rmtree(self.file)
        else:
            raise Refusal(403, "PathIsNotEmptyDirectoryException", f"{self.name} is non empty")
        self.answer(200, {"boolean": exists})


def secure(listener):
    import ssl

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[1:])
    return context.wrap_socket(listener, server_side=True, do_handshake_on_connect=False)


def main():
    dead_node.bind(("127.0.0.2", 0))
    for role in "first", "second", "datanode":
        server = ThreadingHTTPServer(("127.0.0.1", 0), Node)
        server.socket.listen(64)
        server.role = role
        if sys.argv[1:]:
            server.socket = secure(server.socket)
        ports[role] = server.server_port
        threading.Thread(target=server.serve_forever).start()
    Path("hdfs.ports").write_text(" ".join(map(str, ports.values())) + "\n")


main()
