/* How a probe reports: one line for each fact, "BUILDHPC KIND KEY=VALUE ...".
 *
 * Probes state what they saw and never judge it. buildhpc works out what they should have seen.
 */
#ifndef BUILDHPC_REPORT_H
#define BUILDHPC_REPORT_H

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A `text=` field comes last and runs to the end of the line. */
__attribute__((format(printf, 1, 2))) static inline void report(const char *format, ...)
{
    char fact[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(fact, sizeof fact, format, values);
    va_end(values);
    /* A launcher forwards output in blocks, and so can cut one rank's line with another's. One
     * write to the end of a file stays whole. */
    const char *path = getenv("BUILDHPC_FACTS");
    FILE *file = path ? fopen(path, "a") : NULL;
    /* Across hosts there is no such file, and a terminal may send the line's end apart: the space
     * keeps the last field from what lands in between. */
    fprintf(file ? file : stdout, "BUILDHPC %s \n", fact);
    if (file)
        fclose(file);
    else
        fflush(stdout);
}

/* A probe whose host is cut off from the launcher must still end. */
static inline void end_in_time(void)
{
    const char *seconds = getenv("BUILDHPC_PROBE_SECONDS");
    alarm(seconds ? (unsigned)atoi(seconds) : 300);
}

#endif
