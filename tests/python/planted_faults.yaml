# For each file: a text that it holds once, and what that becomes. @ is the text itself.
# IS(frame, FAULT) tells whether a fault is on.

runtime/core/nest.h:
  - ["  bool wraps;", "@ int planted;"]
  - - "/* One load or store"
    - |
      enum { BAD_TAIL = 1, BAD_BOUNDS, BAD_OFFSET, BAD_ORDER, BAD_ZEROS };
      #define IS(frame, fault) ((frame).planted == (fault))
      @
runtime/core/entry.c:
  - ["#include <string.h>", "@\n#include <stdlib.h>"]
  - ["call->args = args;", '@ call->nest.frame.planted = atoi(getenv("PLANTED"));']

# ---- Both devices ----

generator/codegen/c_printer.py:
  - - "            case Intrinsic():"
    - |2
                  case Intrinsic(name="index"):
                      return "ixsi_index({}, {} + IS(*frame, BAD_BOUNDS), {})".format(*map(self.operand, value.args))
      @
  - - '" + ".join(f"{self.operand(i)} * {strides}[{k}]" for k, i in enumerate(value.args))'
    - '"(IS(*frame, BAD_OFFSET) ? (uint32_t)({0}) : {0})".format(@)'
generator/schedule/programs.py:
  - ["from .bodies import Body", "@\nfrom .kernel_ir import Variable, constant, operation"]
  - - store.stored(stage.value, self.output)
    - 'operation("select", Variable(BOOL, "!IS(*frame, BAD_ZEROS)"), value := @, constant(0, value.dtype))'
runtime/core/loops.c:
  - [".segments = ", "@ IS(*frame, BAD_BOUNDS) ? UINT32_MAX : "]

# ---- CPU ----

templates/cpu/body.j2:
  - ["has_end = ", "@ !IS(*frame, BAD_TAIL) && "]
runtime/cpu/map.c:
  - ["down[k] = ", "@ IS(m->launch->frame, BAD_OFFSET) ? (int32_t)operand[k].stride[1] : "]
runtime/cpu/reduction.c:
  - ["if (length <= IXSI_LEAF", "@ * (1 + IS(r->launch->frame, BAD_ORDER))"]
runtime/cpu/kernels.h:
  - ["first < length;", "first + IS(launch->frame, BAD_TAIL) * (step - 1) < length;"]
  - - (uint64_t)(term * launch->operand[k].term_stride)
    - "(IS(launch->frame, BAD_OFFSET) ? (uint32_t)@ : @)"
  - - ixsi_fold_in_halves(merge, length, values, size, tags);
    - |
      for (int l = 1; IS(launch->frame, BAD_ORDER) && l < ixsi_row_accumulators(length); l++)
        merge(1, values, tags, (char *)values + (size_t)l * size, tags + l);
      if (!IS(launch->frame, BAD_ORDER)) @

# ---- GPU ----

runtime/cuda/map/map.cuh:
  - ["position[u] < launch.frame.elements", "IS(launch.frame, BAD_TAIL) * Count + @"]
runtime/cuda/map/small_map_parameters.h:
  - ["  uint32_t elements;", "@ int planted;"]
runtime/cuda/map/small_map.c:
  - [".wraps = frame->wraps", "@, .planted = frame->planted"]
runtime/cuda/map/small_map.cuh:
  - ["launch.frame.wraps = frame.wraps;", "@ launch.frame.planted = frame.planted;"]
  - ["position < small_map.frame.elements", "IS(small_map.frame, BAD_TAIL) * Formula::lanes + @"]
runtime/cuda/map/map.c:
  - ["if (far >= 0", "@ && !IS(job->nest->frame, BAD_OFFSET)"]
runtime/cuda/reduce/fold.cuh:
  - - cursor.move_terms(term);
    - |
      @
      IXSI_EACH (k, Formula::operands)
        if (IS(*frame, BAD_OFFSET)) cursor.at[k] -= cursor.operand[k].term_stride * term >> 32 << 32;
runtime/cuda/reduce/subwarps.cuh:
  - ["= at < total;", "= at + IS(*frame, BAD_TAIL) < total;"]
  - - if (piece >> u & 1) state.add(frame, term[u]);
    - if (!IS(*frame, BAD_ORDER)) { @ } else if (piece >> (u ^ 1) & 1) state.add(frame, term[u ^ 1]);
runtime/cuda/reduce/tiles.cuh:
  - - cursor[u].move_terms_near(static_cast<int32_t>(number[u]));
    - |
      @
      IXSI_EACH (k, Formula::operands)
        if (IS(*frame, BAD_OFFSET)) cursor[u].at[k] -= launch.operand[k].term_stride * number[u] >> 32 << 32;
runtime/cuda/reduce/rows.cuh:
  - ["column < piece.length};", "IS(*frame, BAD_TAIL) * Count + @"]
  - ["(threadIdx.x) + distance)", "(threadIdx.x) + (IS(*frame, BAD_ORDER) ? subwarp / 2 / distance : distance))"]
templates/cuda/atomic.j2:
  - ["offset(const ixsi_operand *operand) const {", "@ const auto *frame = (const Frame *)operand - 1;"]
