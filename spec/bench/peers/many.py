"""Serves more records than the API server could be filled with in good time: FILE COUNT

FILE has records as the real server lists them. They are repeated under new names. The URL goes to
stderr, and a request for /stop ends the server.
"""
import json
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

TYPES = {"resources": [{"name": "records", "kind": "Record", "namespaced": True}]}


def template_of(record):
    record["metadata"].update(name="record-<n>", namespace="default", uid="<uid>")
    record["spec"]["size"] = "<size>"
    text = json.dumps(record, separators=(",", ":")).replace("%", "%%")
    return text.replace("<n>", "%(n)d").replace('"<size>"', "%(n)d").replace("<uid>", "%(uid)s")


with open(sys.argv[1]) as file:
    templates = [template_of(record) for record in json.load(file)["items"]]
count = int(sys.argv[2])
stopped = threading.Event()


def page(done, size):
    last = min(done + size, count)
    items = ",".join(
        templates[n % len(templates)] % {"n": n, "uid": uuid.uuid4()}
        for n in range(done + 1, last + 1)
    )
    metadata = {"resourceVersion": "1", "continue": str(last) if last < count else ""}
    return '{"items":[%s],"metadata":%s}' % (items, json.dumps(metadata))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        url = urlsplit(self.path)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        if "watch" in query:
            stopped.wait()
            return
        if url.path.endswith("/records"):
            body = page(int(query.get("continue", 0)), int(query["limit"])).encode()
        else:
            body = json.dumps(TYPES).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        if url.path == "/stop":
            stopped.set()

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print("http://127.0.0.1:%d" % server.server_port, file=sys.stderr, flush=True)
stopped.wait()
