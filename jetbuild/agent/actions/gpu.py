"""Prove in seconds that the login user can run CUDA code."""

import tempfile

from ..common import files, protocol
from ..common.calls import performs
from ..common.context import Context
from ..common.failure import Failure

PROGRAM = r"""
#include <cstdio>
__global__ void answer(int *slot) { *slot = 42; }
int main() {
    int *slot, value = 0;
    cudaError_t error = cudaMalloc(&slot, sizeof value);
    if (!error) { answer<<<1, 1>>>(slot); error = cudaGetLastError(); }
    if (!error) error = cudaMemcpy(&value, slot, sizeof value, cudaMemcpyDeviceToHost);
    printf("CUDA says: %s\n", cudaGetErrorString(error));
    return value != 42;
}
"""


@performs(protocol.check_gpu)
def check(context: Context, nvcc: str, arch: str, compiler: str, in_video_group: bool) -> None:
    fix = "Check that this CUDA belongs to the board's JetPack; --no-gpu-check skips this test."
    if not in_video_group:
        fix = "Join the video group with `sudo usermod -aG video {}`, then build again.".format(
            context.env["USER"]
        )
    with tempfile.TemporaryDirectory() as folder:
        files.write(folder + "/check.cu", PROGRAM, durable=False)
        context.run(
            [nvcc, "-ccbin", compiler, "-arch=sm_" + arch.replace(".", ""), "check.cu", "-o", "check"],
            Failure("nvcc cannot compile a tiny kernel.", "Check that CUDA accepts this compiler and GPU."),
            cwd=folder,
        )
        context.run([folder + "/check"], Failure("A tiny CUDA kernel did not run.", fix))
