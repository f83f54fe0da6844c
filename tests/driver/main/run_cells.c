/* Runs the generated tests in one process, which suits debuggers and memory checkers, and creates one CUDA
 * context where Criterion would create one for each cell. */
#define _POSIX_C_SOURCE 200809L
#include "driver/cell.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char USAGE[] =
    "usage: run-cells [--random N] [--shard I/N] [--tight] [--verbose] [--list] [PATTERN...]\n"
    "  PATTERN      a glob over op/cell names, such as '*/f32_*_sm90'; the default is all\n"
    "  --random N   in place of each cell's test, compare N random calls with the reference\n"
    "  --shard I/N  run every Nth test, from number I (0 to N - 1)\n"
    "  --tight      put no guard bytes around buffers, for a memory checker\n"
    "  --verbose    name each test before it runs, and say why it is skipped\n"
    "  --list       name the tests, and run none\n";

typedef struct {
  char **patterns;
  int pattern_count;
  long shard, shards, random_calls;
  bool tight, verbose, lists;
  long matched;
  int outcomes[TEST_SKIPPED + 1];
} run;

static bool read_shard(run *r, const char *text) {
  char *end;
  r->shard = strtol(text, &end, 10);
  if (end == text || *end != '/') return false;
  r->shards = strtol(end + 1, &end, 10);
  return !*end && r->shard >= 0 && r->shard < r->shards;
}

static bool read_count(run *r, const char *text) {
  char *end;
  r->random_calls = strtol(text, &end, 10);
  return !*end && r->random_calls > 0;
}

/* Gathers the patterns at the front of argv. */
static bool read_options(run *r, int argc, char **argv) {
  r->patterns = argv;
  for (int i = 1; i < argc; i++) {
    if (!strcmp(argv[i], "--tight"))
      r->tight = true;
    else if (!strcmp(argv[i], "--verbose"))
      r->verbose = true;
    else if (!strcmp(argv[i], "--list"))
      r->lists = true;
    else if (argv[i][0] != '-')
      r->patterns[r->pattern_count++] = argv[i];
    else if (i + 1 < argc && ((!strcmp(argv[i], "--shard") && read_shard(r, argv[i + 1])) ||
                              (!strcmp(argv[i], "--random") && read_count(r, argv[i + 1]))))
      i++;
    else
      return false;
  }
  return true;
}

static void consider(run *r, const suite_table *suite, const char *test) {
  char name[256];
  snprintf(name, sizeof name, "%s/%s", suite->name, test);
  bool matches = !r->pattern_count;
  for (int i = 0; i < r->pattern_count; i++) matches |= !fnmatch(r->patterns[i], name, 0);
  if (!matches || r->matched++ % r->shards != r->shard) return;
  if (r->verbose || r->lists) puts(name);
  if (r->lists) return;
  const test_report report = r->random_calls ? run_random_calls(suite, test, r->tight, r->random_calls)
                                             : run_cell_test(suite, test, r->tight);
  r->outcomes[report.outcome]++;
  if (report.outcome == TEST_FAILED) printf("FAILED %s: %s\n", name, report.text);
  if (report.outcome == TEST_SKIPPED && r->verbose) printf("skipped %s: %s\n", name, report.text);
}

int main(int argc, char **argv) {
  run r = {.shards = 1};
  if (!read_options(&r, argc, argv)) {
    fputs(USAGE, stderr);
    return 2;
  }
  setvbuf(stdout, NULL, _IOLBF, 0); /* So that a crash loses no line. */
  for (int number = 0; suite_at(number); number++) {
    const suite_table *suite = suite_at(number);
    for (int i = 0; i < suite->cell_count; i++) consider(&r, suite, suite->cells[i].name);
    if (suite->gradient_of && !r.random_calls) consider(&r, suite, GRADIENT_TEST);
  }
  if (!r.matched) {
    fputs("run-cells: no test matches; --list names them\n", stderr);
    return 2;
  }
  if (!r.lists)
    printf("%d passed, %d failed, %d skipped\n", r.outcomes[TEST_PASSED], r.outcomes[TEST_FAILED],
           r.outcomes[TEST_SKIPPED]);
  return r.outcomes[TEST_FAILED] ? EXIT_FAILURE : EXIT_SUCCESS;
}
