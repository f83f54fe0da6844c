/* The command line of the examples, and how they end when a call is refused. */
#ifndef EXAMPLES_DEVICES_H
#define EXAMPLES_DEVICES_H

#include <indexsmith.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "buffers.h"
#include "fail.h"

#define DEVICE_USAGE                                                                                         \
  "  --device  where to run; by default the GPU, if there is one\n"                                          \
  "  --arch    use these kernels: scalar, avx2, avx512, sm90, ...\n"

enum { EXIT_USAGE = 2, EXIT_CANNOT_RUN_HERE = 3 };

/* Every call returns a status, and leaves a message that names the argument at fault. */
static inline void check(ixs_status status) {
  if (status == IXS_OK) return;
  fprintf(stderr, "error: %s (%s)\n", ixs_last_error(), ixs_status_name(status));
  exit(status == IXS_UNSUPPORTED || status == IXS_NO_DEVICE ? EXIT_CANNOT_RUN_HERE : EXIT_FAILURE);
}

typedef struct options {
  const char *device, *arch, *output, *folder;
} options;

/* Ends the program at a word that is no option of it. */
static inline options parse_options(char **words, const char *usage, bool takes_folder) {
  options given = {0};
  for (; *words; words++) {
    if (strcmp(*words, "--device") == 0 && words[1]) {
      given.device = *++words;
    } else if (strcmp(*words, "--arch") == 0 && words[1]) {
      given.arch = *++words;
    } else if (strcmp(*words, "--output") == 0 && words[1]) {
      given.output = *++words;
    } else if (takes_folder && **words != '-' && !given.folder) {
      given.folder = *words;
    } else {
      bool asked = strcmp(*words, "--help") == 0;
      fputs(usage, asked ? stdout : stderr);
      exit(asked ? EXIT_SUCCESS : EXIT_USAGE);
    }
  }
  return given;
}

/* Each option is NULL if it was not given. */
static inline ixs_device choose_device(const char *device, const char *arch) {
  if (!device && !arch) return why_no_gpu() ? IXS_CPU : IXS_CUDA;
  if (!device) device = strncmp(arch, "sm", 2) == 0 ? "cuda" : "cpu";
  if (strcmp(device, "cpu") == 0) return IXS_CPU;
  if (strcmp(device, "cuda") != 0) fail("--device must be cpu or cuda, not %s", device);
  if (!why_no_gpu()) return IXS_CUDA;
  fprintf(stderr, "error: no GPU: %s\n", why_no_gpu());
  exit(EXIT_CANNOT_RUN_HERE);
}

static inline void print_kernels(const ixs_context *ctx, const ixs_plan *plan) {
  printf("Running on the %s with %s kernels.\n", ctx->device == IXS_CUDA ? "GPU" : "CPU",
         ixs_plan_sku(plan)->arch);
}

#endif
