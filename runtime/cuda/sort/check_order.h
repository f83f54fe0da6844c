/* Launches the check of offsets, or of ids that cannot be sorted. See check_order_kernel.cu. */
#ifndef IXSI_CUDA_CHECK_ORDER_H
#define IXSI_CUDA_CHECK_ORDER_H

#include "cuda/launch.h"

ixs_status ixsi_cuda_require_order(const ixsi_call *call, int arg, const ixsi_sequence *sequence,
                                   bool is_first);

#endif
