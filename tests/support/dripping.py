"""A loopback server that starts an answer and then drags it out."""

import socket
import threading
from contextlib import contextmanager, suppress


@contextmanager
def dripping(opening, drop=b"x", tls=None):
    """Yields its port. After 200 drops, 20 ms apart, it hangs up."""
    done = threading.Event()

    def serve():
        with suppress(OSError):
            plain = listener.accept()[0]
            with tls.wrap_socket(plain, server_side=True) if tls else plain as peer:
                peer.sendall(opening)
                for _ in range(200):
                    if done.wait(0.02):
                        return
                    peer.sendall(drop)
                ran_out.append(True)

    ran_out = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(5)
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            done.set()
            thread.join()
    assert not ran_out, "The client waited for as long as the server dripped."
