"""twilio_client.py PORT ACCOUNT PASSWORD TEXT: sends, asks and is called on loopback."""

import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl

from twilio.request_validator import RequestValidator
from twilio.rest import Client

PHONE = "+8613800000001"


class Callback(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        form = dict(parse_qsl(body, keep_blank_values=True))
        self.server.called = form, self.headers["x-twilio-signature"]
        self.send_response(204)
        self.end_headers()


def main(port, account, password, text):
    client = Client(account, password)
    client.api.base_url = f"http://127.0.0.1:{port}"
    server = HTTPServer(("127.0.0.1", 0), Callback)
    url = f"http://127.0.0.1:{server.server_port}/status?note=a%20b"

    sent = client.messages.create(
        to=PHONE, from_="+15005550006", body=text, status_callback=url
    )
    assert sent.status == "queued" and sent.date_created, sent
    assert client.messages(sent.sid).fetch().status == "delivered"
    assert [it.body for it in client.messages.list(to=PHONE)] == [text]

    server.handle_request()
    form, signature = server.called
    assert (form["MessageSid"], form["MessageStatus"]) == (sent.sid, "delivered"), form
    assert RequestValidator(password).validate(url, form, signature)
    assert not RequestValidator("other").validate(url, form, signature)


if __name__ == "__main__":
    main(*sys.argv[1:])
