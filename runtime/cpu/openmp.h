/* Runs a task on OpenMP's threads, also in a process that was forked after they had started. */
#ifndef IXSI_CPU_OPENMP_H
#define IXSI_CPU_OPENMP_H

#include "core/nest.h"

/* 1 in a build without OpenMP. */
int ixsi_openmp_threads(void);

/* Calls `task(data, 0)` on at least one thread and at most `threads`, and returns when all calls have. */
void ixsi_openmp_run(int threads, ixs_task *task, void *data);

#endif
