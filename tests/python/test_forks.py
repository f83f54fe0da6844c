"""A child that is forked after OpenMP has run. Each program sets an alarm, so that a hang is a failure."""

import sys
from pathlib import Path

import pytest

from builds import ROOT, WARNINGS, Build, run

THREADS = {"OMP_NUM_THREADS": "3"}

# Each letter of the second argument is a step. After a fork, the child takes the remaining steps.
STEPS = """\
#include <dlfcn.h>
#include <indexsmith.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROWS = 4096, WIDTH = 64 };
static const char *library;
#define LOADED(name) ((__typeof__(name) *)dlsym(dlopen(library, RTLD_NOW), #name))

static int thread_count(void) {
  char line[4096];
  int count = 0;
  FILE *file = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, file)) sscanf(line, "Threads: %d", &count);
  fclose(file);
  return count;
}

static void look_up(void) {
  static float table[2][WIDTH] = {{0}, {7}}, out[ROWS][WIDTH];
  static int64_t ids[ROWS];
  ixs_embedding_args args = {.weight = LOADED(ixs_matrix)(table, IXS_F32, 2, WIDTH),
                             .indices = LOADED(ixs_vector)(ids, IXS_I64, ROWS),
                             .out = LOADED(ixs_matrix)(out, IXS_F32, ROWS, WIDTH)};
  for (int call = 0; call < 50; call++) {
    for (int n = 0; n < ROWS; n++) ids[n] = (n + call) % 2;
    if (LOADED(ixs_embedding)(NULL, &args) != IXS_OK) exit(1);
    for (int n = 0; n < ROWS; n++)
      if (out[n][0] != 7 * ids[n]) exit(2);
  }
  puts(thread_count() > 1 ? "shared" : "alone");
  fflush(stdout);
}

static void *take(void *steps) {
  for (char *step = steps; *step; step++) {
    int status = 0;
    pthread_t thread;
    if (*step == 'l') look_up();
    if (*step == 'x') exit(0);
    if (*step == 'o') {
#pragma omp parallel
      usleep(1);
    }
    if (*step == 't') {
      pthread_create(&thread, NULL, take, step + 1);
      pthread_join(thread, NULL);
      break;
    }
    if (*step == 'f' && fork()) {
      wait(&status);
      exit(status != 0);
    }
    alarm(60);
  }
  return NULL;
}

int main(int count, char **words) {
  library = words[count - 2];
  take(words[count - 1]);
}
"""

FROM_NUMPY = """\
import os, signal, sys
import numpy as np
import indexsmith

def total():
    embedding = indexsmith.Library(sys.argv[1]).ops["embedding"]
    return embedding(np.ones((2, 64), np.float32), np.ones(4096, np.int64)).sum()

print(total(), flush=True)
if not os.fork():
    signal.alarm(60)
    print(total(), flush=True)
    os._exit(0)
sys.exit(os.wait()[1] != 0)
"""


@pytest.fixture(scope="module")
def steps(build: Build, tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("forks")
    (folder / "steps.c").write_text(STEPS)
    run("gcc", *WARNINGS, "-fopenmp", *build.flags("IXS_CFLAGS"), "steps.c", "-ldl", cwd=folder)
    return folder / "a.out"


@pytest.mark.parametrize(
    "letters",
    [
        pytest.param("lfl", id="after the library's threads"),
        pytest.param("ofl", id="after the program's own, and loaded in the child"),
        pytest.param("lflfl", id="a grandchild"),
        pytest.param("tlflx", id="from a second thread"),
        pytest.param("tfl", id="whose only thread then returns"),
    ],
)
def test_a_child_in_c_runs_on_threads(build: Build, steps: Path, letters: str) -> None:
    assert run(steps, build.shared_library, letters, env=THREADS) == "shared\n" * letters.count("l")


def test_a_child_in_python_runs(build: Build) -> None:
    found = THREADS | {"PYTHONPATH": str(ROOT / "python")}
    printed = run(sys.executable, "-Wignore", "-c", FROM_NUMPY, build.shared_library, env=found)
    assert printed == "262144.0\n" * 2
