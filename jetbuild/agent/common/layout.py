"""Where things are on the board."""

import glob
import os

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# In the C locale, Python before 3.7 cannot open a file whose name is not ASCII.
LOCALE = "C.UTF-8"
ROOT_STATE = "/var/lib/jetbuild"
JOURNAL = ROOT_STATE + "/changes.json"
CLOCK_SCRIPT_COPY = "/usr/local/lib/jetbuild/jetson_clocks.sh"
BOARD_LOCK = "/run/lock/jetbuild.lock"
CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
WORK_MARK = ".made-by-jetbuild"
# What encloses our lines in a login file.
BLOCK_BEGIN = "# >>> jetbuild: CUDA and cuDNN >>>"
BLOCK_END = "# <<< jetbuild <<<"
DEFAULT_WORK_DIR = "~/.cache/jetbuild"
# Every process of a job carries this variable, which is how strays are found after a crash.
JOB_MARK = "JETBUILD_JOB"


def state(*parts: str, home: str = "~") -> str:
    return os.path.join(os.path.expanduser(home), ".local/state/jetbuild", *parts)


def work_dir(chosen: "str | None") -> str:
    if not chosen:
        return os.path.expanduser(DEFAULT_WORK_DIR)
    # A folder of our own inside the user's, so that cleaning never meets their files.
    parent = os.path.normpath(os.path.join(os.path.expanduser("~"), os.path.expanduser(chosen)))
    plain, hidden = os.path.join(parent, "jetbuild"), os.path.join(parent, ".jetbuild")
    # The plain name may be the user's already, as that of a clone of jetbuild is.
    marks = (glob.glob(os.path.join(glob.escape(plain), mark)) for mark in (WORK_MARK, "*/*/stamp.json"))
    is_taken = glob.glob(glob.escape(plain) + "/*") and not any(marks)
    return hidden if is_taken or os.path.isdir(hidden) else plain
