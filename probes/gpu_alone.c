/* CUDA or HIP with no MPI: lists the GPUs, then has a kernel sum 1..LAST on the first.
 * usage: gpu_alone LAST
 */
#include <inttypes.h>

#include "device.h"
#include "report.h"

int main(int argc, char **argv)
{
    end_in_time();
    if (argc != 2)
        return 2;
    const char *why;
    int code, count = device_count(&why, &code);
    report("gpus count=%d code=%d text=%s", count, code, why);
    if (count == 0)
        return 0;
    for (int index = 0; index < count; index++)
        device_describe(index);

    device_select(0);
    int64_t sum, *on_device = device_allocate(sizeof sum);
    device_sum(1, atoll(argv[1]), on_device);
    device_copy(&sum, on_device, sizeof sum);
    report("kernel sum=%" PRId64, sum);
    return 0;
}
