# `python -m bench.tables` times these sets of tables. Each table has one feature.
#
# rows, dims and hot, which counts the ids of a bag, are lists with an entry for each table. One number serves all
# `tables`. `draw` is as in workloads.yaml. Ids are i64. All else is f32, unless `dtype` names that of the tables.

# The tables of MLPerf's DLRM-DCNv2. The five largest have a tenth of their rows.
mlperf-8k: &mlperf
  batch: 8192
  rows: [4000000, 39060, 17295, 7424, 20265, 3, 7122, 1543, 63, 4000000, 3067956, 405282, 10, 2209, 11938, 155, 4, 976,
         14, 4000000, 4000000, 4000000, 590152, 12973, 108, 36]
  hot: [3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1]
  dims: 128
  draw: zipf 1.05
mlperf-64k: {<<: *mlperf, batch: 65536}
mlperf-64k-f16: {<<: *mlperf, batch: 65536, dtype: f16}
one-hot: {<<: *mlperf, batch: 65536, hot: 1}
uniform: {tables: 32, batch: 4096, rows: 1000000, hot: 20, dims: 128, draw: uniform}
many: {tables: 400, batch: 2048, rows: 200000, hot: 8, dims: 32, draw: zipf 1.05}
mixed: {batch: 32768, rows: [5000000, 2000000, 800000, 100000, 30000, 5000, 200, 12], hot: [40, 20, 10, 5, 5, 2, 1, 1],
        dims: [256, 128, 96, 64, 32, 16, 8, 4], draw: zipf 1.05}
