/* An NCCL or RCCL allreduce over every GPU, from one process, so that no MPI is involved.
 * usage: nccl_probe COUNT
 */
#include <inttypes.h>
#ifdef __HIP_PLATFORM_AMD__
#include <rccl/rccl.h>
#else
#include <nccl.h>
#endif

#include "device.h"
#include "pattern.h"
#include "report.h"

#define MUST(call) must((call), #call)

static void must(ncclResult_t status, const char *call)
{
    if (status != ncclSuccess) {
        report("error text=%s: %s", call, ncclGetErrorString(status));
        exit(1);
    }
}

int main(int argc, char **argv)
{
    end_in_time();
    const char *why;
    int code, version, gpus = device_count(&why, &code);
    size_t count = argc == 2 ? (size_t)atoll(argv[1]) : 0, bytes = count * sizeof(int64_t);
    int64_t *values = calloc(count, sizeof *values);
    if (gpus == 0 || count == 0 || !values)
        return 2;
    ncclComm_t communicators[gpus];
    void *sent[gpus], *received[gpus];
    MUST(ncclGetVersion(&version));
    report("nccl version=%d gpus=%d", version, gpus);
    MUST(ncclCommInitAll(communicators, gpus, NULL));

    for (int gpu = 0; gpu < gpus; gpu++) {
        device_select(gpu);
        sent[gpu] = device_allocate(bytes);
        received[gpu] = device_allocate(bytes);
        for (size_t i = 0; i < count; i++)
            values[i] = -1;
        device_copy(received[gpu], values, bytes);
        for (size_t i = 0; i < count; i++)
            values[i] = pattern(gpu, i);
        device_copy(sent[gpu], values, bytes);
    }
    MUST(ncclGroupStart());
    for (int gpu = 0; gpu < gpus; gpu++)
        MUST(ncclAllReduce(sent[gpu], received[gpu], count, ncclInt64, ncclSum, communicators[gpu], 0));
    MUST(ncclGroupEnd());

    for (int gpu = 0; gpu < gpus; gpu++) {
        device_select(gpu);
        device_synchronize();
        device_copy(values, received[gpu], bytes);
        uint64_t checksum = 0;
        size_t wrong = 0;
        for (size_t i = 0; i < count; i++) {
            checksum += (uint64_t)values[i];
            wrong += values[i] != pattern_total(gpus, i);
        }
        report("reduced rank=%d checksum=%" PRIu64 " wrong=%zu", gpu, checksum, wrong);
    }
    for (int gpu = 0; gpu < gpus; gpu++)
        MUST(ncclCommDestroy(communicators[gpu]));
    return 0;
}
