#include "kernels/targets.h"

void PER_TARGET(fill_table)(kernel_table *table) {
    *table = (kernel_table){0};
    PER_TARGET(fill_abreast)(table);
    PER_TARGET(fill_attention)(table);
    PER_TARGET(fill_kv_store)(table);
    PER_TARGET(fill_matmul)(table);
    PER_TARGET(fill_narrow)(table);
    PER_TARGET(fill_packing)(table);
    PER_TARGET(fill_rows)(table);
    PER_TARGET(fill_scan)(table);
}
