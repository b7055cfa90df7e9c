"""cmpp_client.py PORT ACCOUNT PASSWORD TEXT PHONE...: sends one text on loopback.

The library's own reading loop only logs and never ends, so the answers are read here
and handed to its parsers. Any refusal ends the program with an error.
"""

import sys

from pycmpp import Cmpp
from pycmpp.response import ConnectResponseInstance, SubmitResponseInstance
from pycmpp.utils import split_message


def expect_success(stream, response):
    start = stream.read(4)
    response.resolve(start + stream.read(int.from_bytes(start, "big") - 4))
    if response.status != 0:
        sys.exit(f"refused with {response.status}")


def main(port, account, password, text, *phones):
    client = Cmpp("127.0.0.1", int(port), account, password, src_id="")
    client.connect()
    stream = client.so.makefile("rb")
    client.auth()
    expect_success(stream, ConnectResponseInstance())
    client.submit(text, phones)
    for _ in split_message(text):
        expect_success(stream, SubmitResponseInstance())
    client.disconnect()


if __name__ == "__main__":
    main(*sys.argv[1:])
