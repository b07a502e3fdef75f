"""The files that a browser needs to play an animation."""

import base64
import json
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

_PLOTLY = distribution("plotly")
PLOTLY_JS = Path(str(_PLOTLY.locate_file("plotly/package_data/plotly.min.js")))
PLOTLY_URL = f"plotly-{_PLOTLY.version}.js"

_PLAYER_DIRECTORY = Path(__file__).parent / "player"


def to_script_literal(value: object) -> str:
    """Return `value` as JSON that cannot close an enclosing `<script>` element."""
    return json.dumps(value).replace("<", "\\u003c")


@cache
def read_player_css() -> str:
    return (_PLAYER_DIRECTORY / "player.css").read_text("utf-8")


@cache
def build_import_expression() -> str:
    """Return a JavaScript expression for a promise of the player's `mount.js` module.

    The expression holds the source of every module and the style sheet, so it needs no server.
    """
    sources = {
        path.name: path.read_text("utf-8") for path in sorted(_PLAYER_DIRECTORY.glob("*.js"))
    }
    del sources["types.js"]  # It holds only JSDoc.
    loader = base64.b64encode(sources.pop("loader.js").encode()).decode()
    return f"""import("data:text/javascript;base64,{loader}")
  .then((loader) => loader.importModules({to_script_literal(sources)}, "mount.js"))
  .then((player) => {{
    player.installStyles({to_script_literal(read_player_css())});
    return player;
  }})"""
