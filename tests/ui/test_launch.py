import base64
import tomllib
import urllib.request
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from streamlit.testing.v1 import AppTest

from em.figures.assets import PLOTLY_URL
from em.ui.launch import get_app_path
from em.ui.shell import CRASH_MESSAGE
from tests.browser.driver import serve_app


def test_config_keeps_the_app_private():
    config = tomllib.loads(
        (get_app_path().parent / ".streamlit" / "config.toml").read_text("utf-8")
    )
    assert config["server"]["address"] == "127.0.0.1"
    assert config["browser"]["gatherUsageStats"] is False
    assert config["client"]["showErrorDetails"] == "none"


@pytest.mark.slow
def test_options_reach_streamlit_and_plotly_is_served_under_a_base_path():
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with serve_app("--server.baseUrlPath=lab") as url:
        assert direct.open(f"{url}/lab/_stcore/health").read() == b"ok"
        assert b"plotly.js" in direct.open(f"{url}/lab/{PLOTLY_URL}").read(100)


def test_error_handler_hides_tracebacks():
    def run_script():
        from em import DataError
        from em.ui.shell import show_error

        show_error(DataError("Row 3 of *x* holds text."))
        show_error(KeyError("a private path"))

    shown = [
        error.value for error in AppTest.from_function(run_script, default_timeout=60).run().error
    ]
    assert shown == [r"Row 3 of \*x\* holds text\.", CRASH_MESSAGE]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "script", "accepted_hosts"),
    [
        ([], None, {"localhost", "127.0.0.1"}),
        ([], get_app_path(), {"localhost", "127.0.0.1"}),
        (["--server.allowedHosts=lab.test"], None, {"lab.test"}),
    ],
    ids=["em-lab", "checkout", "classroom"],
)
def test_only_allowed_host_headers_get_a_session(options, script, accepted_hosts):
    with serve_app(*options, script=script) as url:
        port = urlsplit(url).port
        hosts = "localhost", "127.0.0.1", "lab.test"
        assert {host for host in hosts if accepts_websocket(port, host)} == accepted_hosts


def accepts_websocket(port, host_header):
    """Connect to the test's own server on loopback, naming `host_header` as the host."""
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    headers = {
        "Host": f"{host_header}:{port}",
        "Origin": f"http://{host_header}:{port}",
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": base64.b64encode(bytes(16)).decode(),
    }
    with closing(connection):
        connection.request("GET", "/_stcore/stream", headers=headers)
        return connection.getresponse().status == HTTPStatus.SWITCHING_PROTOCOLS
