// Reductions over groups of consecutive terms. See items.cuh for how the work is divided.
//
//   vectors, words, spread  a team of threads for each stretch of a row; see Layout
//   narrow                  a thread for each output: for rows of a few bytes, and for any layout at all
//   solo                    the same with no workspace and no other launch
//   small                   one launch for a few thousand terms
//   defaults                goes first where most groups are empty, so that the others skip those
#pragma once

#include "defaults.cuh"
#include "narrow.cuh"
#include "small.cuh"
#include "teams.cuh"
