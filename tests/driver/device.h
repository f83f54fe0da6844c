/* The memory that a cell works in, and whether this machine can run the cell. */
#ifndef DRIVER_DEVICE_H
#define DRIVER_DEVICE_H

#include "suite.h"

typedef enum {
  HARDWARE_PRESENT,
  HARDWARE_UNCERTAIN, /* Such as a newer GPU, which runs the cell only if the build holds its PTX. */
  HARDWARE_LACKING,   /* The instruction set, or a GPU new enough. */
  HARDWARE_NO_GPU
} hardware_state;

/* Asks the hardware, never the library. */
hardware_state device_hardware(const ixs_op *op, const ixs_cell *cell);

void *device_stream(ixs_device device);

/* A further stream. Ending it waits for its work. */
void *device_new_stream(ixs_device device);
void device_end_stream(ixs_device device, void *stream);

/* Addresses that last as long as the process, of which few are to be touched. NULL if there is no room. */
void *device_reserve(ixs_device device, size_t size);

/* An allocation of its own, aligned to 256 bytes, and a copy to or from one that is complete on return.
 * Both end the process if the device refuses. */
void *device_allocate(ixs_device device, size_t size);
void device_copy(ixs_device device, void *to, const void *from, size_t size);
void device_free(ixs_device device, void *memory);

/* Captures what is put on the GPU's stream between the first two, as a graph that can be launched. */
void device_begin_graph(void);
void *device_end_graph(void);
void device_launch_graph(void *graph);
void device_free_graph(void *graph);

/* Waits for the stream. NULL, or what went wrong there. */
const char *device_wait(ixs_device device);

#endif
