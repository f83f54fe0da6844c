// Reductions over groups of consecutive terms. See partition.cuh for how the work is divided.
//
//   vectors, words, spread  a subwarp of threads for each stretch of a row; see Layout
//   singly                  the same for long groups of a table's rows, in vectors
//   tiles                   a block for each stretch of terms: for rows of a few elements, by ids
//   narrow                  a thread for each output: for rows of a few elements, and for any layout at all
//   solo                    the same with no workspace and no other launch
//   small                   one launch for a few thousand terms
//   defaults                goes first where most groups are empty, so that the others skip those
//   fallback                goes last, and works only if ids that are declared sorted were not
#pragma once

#include "cuda/reduce/elements.cuh"
#include "cuda/reduce/fallback.cuh"
#include "cuda/reduce/fill.cuh"
#include "cuda/reduce/long_bags.cuh"
#include "cuda/reduce/small.cuh"
#include "cuda/reduce/subwarps.cuh"
#include "cuda/reduce/tiles.cuh"
