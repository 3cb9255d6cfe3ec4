// device.h for CUDA 10.2 and later.

#include <cuda_runtime.h>

#include "device.h"
#include "report.h"

#define MUST(call) must((call), #call)

static void must(cudaError_t status, const char *call)
{
    if (status != cudaSuccess) {
        report("error text=%s: %s", call, cudaGetErrorString(status));
        exit(1);
    }
}

static int attribute(cudaDeviceAttr name, int index)
{
    int value = 0;
    MUST(cudaDeviceGetAttribute(&value, name, index));
    return value;
}

int device_count(const char **why, int *code)
{
    int count = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    *why = cudaGetErrorString(status);
    *code = (int)status;
    return status == cudaSuccess ? count : 0;
}

void device_describe(int index)
{
    cudaDeviceProp properties;
    MUST(cudaGetDeviceProperties(&properties, index));
    int reaches_first = index == 0;
    if (index > 0)
        MUST(cudaDeviceCanAccessPeer(&reaches_first, index, 0));
    int mode = attribute(cudaDevAttrComputeMode, index);
    const char *mode_name = mode == cudaComputeModeDefault      ? "shared"
                            : mode == cudaComputeModeProhibited ? "prohibited"
                                                                : "exclusive";
    report("gpu index=%d mode=%s peer=%d text=%s", index, mode_name, reaches_first, properties.name);
}

void device_select(int index)
{
    MUST(cudaSetDevice(index));
    // Makes the context now: an MPI looks for one as it starts.
    MUST(cudaFree(0));
}

void *device_allocate(size_t bytes)
{
    void *memory = NULL;
    MUST(cudaMalloc(&memory, bytes));
    return memory;
}

void *device_allocate_managed(size_t bytes)
{
    int index = 0;
    void *memory = NULL;
    MUST(cudaGetDevice(&index));
    if (attribute(cudaDevAttrManagedMemory, index))
        MUST(cudaMallocManaged(&memory, bytes, cudaMemAttachGlobal));
    return memory;
}

void device_free(void *memory)
{
    MUST(cudaFree(memory));
}

void device_copy(void *to, const void *from, size_t bytes)
{
    MUST(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
    // From pageable memory, cudaMemcpy may return before the bytes have arrived.
    device_synchronize();
}

void device_synchronize(void)
{
    MUST(cudaDeviceSynchronize());
}

__global__ static void add_range(int64_t first, int64_t last, unsigned long long *sum)
{
    unsigned long long own = 0;
    int64_t stride = (int64_t)gridDim.x * blockDim.x;
    for (int64_t n = first + blockIdx.x * blockDim.x + threadIdx.x; n <= last; n += stride)
        own += n;
    atomicAdd(sum, own);
}

void device_sum(int64_t first, int64_t last, int64_t *sum)
{
    MUST(cudaMemset(sum, 0, sizeof *sum));
    add_range<<<64, 256>>>(first, last, (unsigned long long *)sum);
    MUST(cudaGetLastError());
    device_synchronize();
}
