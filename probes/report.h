/* How a probe reports: one line for each fact, "BUILDHPC KIND KEY=VALUE ...".
 *
 * Probes state what they saw and never judge it. buildhpc works out what they should have seen.
 */
#ifndef BUILDHPC_REPORT_H
#define BUILDHPC_REPORT_H

#include <pthread.h>
#include <signal.h>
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

/* Counts second by second, so that the time for which the job is suspended does not count. */
static inline void *count_down(void *seconds)
{
    for (size_t left = (size_t)seconds; left > 0; left--)
        sleep(1);
    kill(getpid(), SIGALRM);
    return NULL;
}

/* A probe whose host is cut off from the launcher must still end. */
static inline void end_in_time(void)
{
    const char *given = getenv("BUILDHPC_PROBE_SECONDS");
    size_t seconds = given ? strtoul(given, NULL, 10) : 300;
    /* The thread inherits the full mask, so no signal cuts its seconds short. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, count_down, (void *)seconds) != 0)
        alarm((unsigned)seconds);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

#endif
