/* The files in generic/ are compiled once for each target, over that target's target.h. */
#ifndef FELSIC_KERNELS_TARGETS_H
#define FELSIC_KERNELS_TARGETS_H

#include "kernels/kernels.h"

void fill_table_portable(kernel_table *table);
void fill_table_avx2(kernel_table *table);
void fill_table_avxvnni(kernel_table *table);
void fill_table_avx512(kernel_table *table);
void fill_table_avx512bf16(kernel_table *table);
void fill_table_neon(kernel_table *table);
void fill_table_neoni8mm(kernel_table *table);

#ifdef KERNEL_TARGET
#define JOIN_NAMES(name, target) name##_##target
#define WITH_TARGET(name, target) JOIN_NAMES(name, target)
#define PER_TARGET(name) WITH_TARGET(name, KERNEL_TARGET)

void PER_TARGET(fill_table)(kernel_table *table);
void PER_TARGET(fill_abreast)(kernel_table *table);
void PER_TARGET(fill_attention)(kernel_table *table);
void PER_TARGET(fill_kv_store)(kernel_table *table);
void PER_TARGET(fill_matmul)(kernel_table *table);
void PER_TARGET(fill_narrow)(kernel_table *table);
void PER_TARGET(fill_packing)(kernel_table *table);
void PER_TARGET(fill_rows)(kernel_table *table);
void PER_TARGET(fill_scan)(kernel_table *table);
#endif

#endif
