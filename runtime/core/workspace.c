/* Scratch memory: the caller's, or borrowed for one call. */
#include "core/backend.h"

enum { ALIGNMENT = 256 };

ixsi_address ixsi_take(ixsi_arena *arena, int64_t rows, int64_t columns, int64_t size) {
  const ixsi_address piece = arena->base + (uint64_t)arena->used;
  int64_t bytes = 0;
  arena->overflowed |= __builtin_mul_overflow(rows, columns, &bytes);
  arena->overflowed |= __builtin_mul_overflow(bytes, size, &bytes) || bytes > INT64_MAX / 2 - arena->used;
  if (!arena->overflowed) arena->used += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  return piece;
}

void ixsi_take_turns(ixsi_arena *arena, const ixsi_arena *other) {
  arena->overflowed |= other->overflowed;
  if (other->used > arena->used) arena->used = other->used;
}

ixsi_arena ixsi_arena_in(void *workspace) {
  return (ixsi_arena){.base = ((uintptr_t)workspace + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT};
}

/* With room to round the caller's pointer up. */
size_t ixsi_workspace_for(const ixsi_arena *arena) {
  return arena->used ? (size_t)arena->used + ALIGNMENT : 0;
}

ixs_status ixsi_check_workspace(const ixsi_call *call, size_t needed) {
  const size_t given = call->ctx->workspace ? call->ctx->workspace_size : 0;
  if (given < needed) {
    return IXSI_REFUSE(call, IXS_WORKSPACE_TOO_SMALL, "ctx.workspace has %zu bytes, but needs %zu", given,
                       needed);
  }
  const ixsi_address low = (uintptr_t)call->ctx->workspace;
  for (int arg = 0; needed && arg < call->op->info.arg_count; arg++) {
    const ixsi_view *view = &call->view[arg];
    if (view->present && view->low != view->high && view->low < low + needed && low < view->high) {
      return IXSI_REFUSE(call, IXS_INVALID, "ctx.workspace overlaps %s", ixsi_arg_name(call, arg));
    }
  }
  return IXS_OK;
}

ixs_status ixsi_get_workspace(const ixsi_call *call, size_t needed, void **workspace) {
  *workspace = call->ctx->workspace;
  if (*workspace || !needed) return ixsi_check_workspace(call, needed);
  return call->arch->backend->borrow(call, needed, workspace);
}

void ixsi_put_workspace(const ixsi_call *call, void *workspace) {
  if (workspace != call->ctx->workspace) call->arch->backend->give_back(call, workspace);
}
