felsic_layer(ops
  SOURCES attention.c device.c experts.c kv_cache.c linear.c mamba.c mamba_state.c rope.c rows.c
  USES felsic_kernels)
