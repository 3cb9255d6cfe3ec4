/* CUDA or HIP with no MPI: lists the GPUs, then has a kernel sum 1..LAST on each.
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

    for (int index = 0; index < count; index++) {
        device_select(index);
        int64_t sum, *on_device = device_allocate(sizeof sum);
        device_sum(1, atoll(argv[1]), on_device);
        device_copy(&sum, on_device, sizeof sum);
        report("kernel gpu=%d sum=%" PRId64, index, sum);
        device_free(on_device);
    }
    return 0;
}
