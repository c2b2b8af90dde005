#include <c10/cuda/CUDAException.h>
#include <torch/extension.h>

__global__ void kernel(float a, const float *x, float *y, int64_t count) {
    int64_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) y[i] += a * x[i];
}

torch::Tensor saxpy(double a, torch::Tensor x, torch::Tensor y) {
    TORCH_CHECK(x.is_cuda() && y.is_cuda() && x.is_contiguous() && x.sizes() == y.sizes());
    auto result = y.clone(at::MemoryFormat::Contiguous);
    kernel<<<(x.numel() + 255) / 256, 256>>>(a, x.data_ptr<float>(), result.data_ptr<float>(), x.numel());
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return result;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("saxpy", &saxpy); }
