"""Where things are on the board."""

import os

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# In the C locale, Python before 3.7 cannot open a file whose name is not ASCII.
LOCALE = "C.UTF-8"
ROOT_STATE = "/var/lib/jetbuild"
JOURNAL = ROOT_STATE + "/changes.json"
CLOCK_SCRIPT_COPY = "/usr/local/lib/jetbuild/jetson_clocks.sh"
BOARD_LOCK = "/run/lock/jetbuild.lock"
CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
DEFAULT_WORK_DIR = "~/.cache/jetbuild"
# Every process of a job carries this variable, which is how strays are found after a crash.
JOB_MARK = "JETBUILD_JOB"


def state(*parts: str, home: str = "~") -> str:
    return os.path.join(os.path.expanduser(home), ".local/state/jetbuild", *parts)


def work_dir(chosen: "str | None") -> str:
    if not chosen:
        return os.path.expanduser(DEFAULT_WORK_DIR)
    # A folder of our own inside the user's, so that cleaning never meets their files.
    return os.path.normpath(os.path.join(os.path.expanduser("~"), os.path.expanduser(chosen), "jetbuild"))
