/* Views of DLPack tensors. This header needs DLPack's own, version 0.6 or later; the library does not. */
#ifndef INDEXSMITH_DLPACK_H
#define INDEXSMITH_DLPACK_H

#include <indexsmith.h>

/* Frameworks ship DLPack's header under other paths. If one came first, it serves. */
#if !defined(DLPACK_DLPACK_H_) && !defined(IXSI_OWN_DLTENSOR)
#include <dlpack/dlpack.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Describes the same memory, which must outlive the view. `device` may be NULL. For IXS_CUDA, make
 * source->device.device_id the current GPU before a call. Nothing is written unless the answer is IXS_OK. */
IXS_API ixs_status ixs_from_dlpack(const DLTensor *source, ixs_tensor *tensor, ixs_device *device);

#ifdef __cplusplus
}
#endif

#endif
