/* GCC's OpenMP keeps a pool of threads for each thread that starts a team. A fork copies the record of that
 * pool but not its threads, so the child's first thread would wait for them for ever, whoever used OpenMP in
 * the parent. That thread therefore starts no team. It hands the task to a proxy thread, which has a fresh
 * pool.
 */
#define _GNU_SOURCE
#include "cpu/openmp.h"

#ifdef _OPENMP
int omp_get_max_threads(void); /* Each compiler has its own omp.h, which other tools do not find. */
#endif

int ixsi_openmp_threads(void) {
#ifdef _OPENMP
  return omp_get_max_threads();
#else
  return 1;
#endif
}

typedef struct team {
  int threads;
  ixs_task *task;
  void *data;
} team;

static void run_team(team t) {
#ifdef _OPENMP
#pragma omp parallel num_threads(t.threads)
#endif
  t.task(t.data, 0);
}

#if defined(_OPENMP) && defined(__linux__)
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct proxy {
  pthread_t thread;
  sem_t start, done;
  team team; /* One with no task ends the thread. */
} proxy;

static _Thread_local enum { UNKNOWN, CREATED, FORKED } origin;
static _Thread_local proxy *own_proxy;

static void after_fork(void) {
  origin = FORKED;
  own_proxy = NULL;
}

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(NULL, NULL, after_fork);
}

/* The library may have been loaded after the fork, so the kernel is asked. If it does not say, the answer is
 * the safe one. */
static bool process_was_forked(void) {
  enum { FLAGS_FIELD = 9, FORKED_WITHOUT_EXEC = 0x40 };
  char line[256] = "";
  FILE *file = fopen("/proc/self/stat", "re");
  if (!file) return true;
  line[fread(line, 1, sizeof line - 1, file)] = '\0';
  (void)fclose(file);
  const char *at = strrchr(line, ')'); /* It ends the second field, a name that may hold spaces. */
  for (int field = 2; at && field < FLAGS_FIELD; field++) at = strchr(at + 1, ' ');
  return !at || (strtoul(at, NULL, 10) & FORKED_WITHOUT_EXEC);
}

static bool thread_was_forked(void) {
  if (origin == UNKNOWN) origin = syscall(SYS_gettid) == getpid() && process_was_forked() ? FORKED : CREATED;
  return origin == FORKED;
}

/* A signal's handler interrupts sem_wait. */
static void wait_for(sem_t *semaphore) {
  while (sem_wait(semaphore)) continue;
}

static void *serve(void *given) {
  proxy *p = given;
  for (wait_for(&p->start); p->team.task; wait_for(&p->start)) {
    run_team(p->team);
    sem_post(&p->done);
  }
  return NULL;
}

/* A proxy that outlived its thread would keep the process from ending. One of a parent process is not there.
 */
static void stop_proxy(void *given) {
  proxy *p = given;
  if (p != own_proxy) return;
  p->team.task = NULL;
  sem_post(&p->start);
  pthread_join(p->thread, NULL);
  free(p);
}

static proxy *start_proxy(void) {
  proxy *p = calloc(1, sizeof *p);
  if (!p) return NULL;
  sem_init(&p->start, 0, 0);
  sem_init(&p->done, 0, 0);
  /* The program's signals are for its own threads. A new thread inherits this mask. */
  sigset_t all, usual;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &usual);
  const int error = pthread_create(&p->thread, NULL, serve, p);
  pthread_sigmask(SIG_SETMASK, &usual, NULL);
  if (error) {
    free(p);
    return NULL;
  }
  pthread_key_t at_thread_exit = 0;
  if (!pthread_key_create(&at_thread_exit, stop_proxy)) pthread_setspecific(at_thread_exit, p);
  return p;
}

static void run_through_proxy(team t) {
  if (!own_proxy) own_proxy = start_proxy();
  proxy *p = own_proxy;
  if (p) {
    p->team = (team){t.threads - 1, t.task, t.data};
    sem_post(&p->start);
  }
  t.task(t.data, 0);
  /* If the proxy has not yet woken up, the request is taken back. */
  if (p && sem_trywait(&p->start)) wait_for(&p->done);
}
#endif

void ixsi_openmp_run(int threads, ixs_task *task, void *data) {
  const team t = {threads, task, data};
#if defined(_OPENMP) && defined(__linux__)
  if (thread_was_forked()) {
    run_through_proxy(t);
    return;
  }
#endif
  run_team(t);
}
