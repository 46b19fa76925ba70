pkg_check_modules(NETTLE REQUIRED IMPORTED_TARGET GLOBAL nettle)
felsic_layer(checkpoint
  SOURCES adapter.c adapter_config.c low_rank.c
          block_tensors.c balance.c cache.c checkpoint.c checksum.c description.c family.c
          mamba_config.c packing.c processor.c
          rope_config.c safetensors.c settings.c stack_config.c tensor_list.c tensor_names.c
          tensor_walk.c vision_config.c vision_families.c vision_names.c vision_tensors.c
          qformer_config.c qformer_tensors.c
  USES felsic_ops felsic_image PkgConfig::NETTLE PkgConfig::PCRE2)
