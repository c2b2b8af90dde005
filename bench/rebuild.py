"""Build OpenCV from a fresh tree after one patch has changed, with and without the cache."""

from bench.compile_runs import PLAIN, build, write_profile
from bench.harness import EXAMPLES, own_home
from jetbuild.virtual import boards

PATCH = """\
Why: it stands for a fix that is being worked on.

--- a/modules/imgproc/src/canny.cpp
+++ b/modules/imgproc/src/canny.cpp
@@ -44,3 +44,4 @@
 #include "opencl_kernels_imgproc.hpp"
+extern const int canny_revision = {revision};
 #include "opencv2/core/hal/intrin.hpp"
 #include <deque>
"""


def compare(board, profile, patch):
    def from_fresh_tree(revision, **settings):
        patch(revision)
        board.ssh("rm -rf .cache/jetbuild/trees")
        return build(board, profile, **settings)

    first = from_fresh_tree(1)
    plain = from_fresh_tree(2, **PLAIN, max_jobs=len(board.spec.cpus()))
    cached = from_fresh_tree(2)
    # Unpacking, patching, configuring, linking and packing the wheel all count.
    plain_seconds, cached_seconds = (round(sum(each.steps.values()), 1) for each in (plain, cached))
    return {
        "ratio": round(plain_seconds / cached_seconds, 2),
        "kind": "virtual board, 2 cores",
        "plain_seconds": plain_seconds,
        "cached_seconds": cached_seconds,
        "steps": {"filling_the_cache": first.steps, "plain": plain.steps, "cached": cached.steps},
        "cache_mb": int(board.ssh("du -sm .cache/jetbuild/ccache").stdout.split()[0]),
    }


def run():
    with own_home() as home:
        board = boards.up(boards.Spec("rebuild", "tx2", "4.6", cores=2))
        profile = write_profile(
            home, "opencv", extends=str(EXAMPLES / "opencv-debian.toml"), patches=["canny.patch"]
        )
        return compare(board, profile, lambda n: (home / "canny.patch").write_text(PATCH.format(revision=n)))
