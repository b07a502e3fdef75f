"""The `em-lab` command: `streamlit run` on the app, with the caller's options passed on."""

import sys
from pathlib import Path

from streamlit.web import cli


def get_app_path() -> Path:
    """Return the path of app.py in an installed wheel, or else in the checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "_app" / "app.py"
    return installed if installed.exists() else package.parent / "app.py"


def main() -> None:
    cli.main(["run", str(get_app_path()), *sys.argv[1:]], prog_name="streamlit")


if __name__ == "__main__":
    main()
