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
    /* In one write, so that the lines of different ranks do not mix. */
    printf("BUILDHPC %s\n", fact);
    fflush(stdout);
}

/* A probe whose host is cut off from the launcher must still end. */
static inline void end_in_time(void)
{
    const char *seconds = getenv("BUILDHPC_PROBE_SECONDS");
    alarm(seconds ? (unsigned)atoi(seconds) : 300);
}

#endif
