felsic_layer(checkpoint
  SOURCES cache.c checkpoint.c description.c family.c packing.c processor.c safetensors.c
          settings.c tensor_list.c
  USES felsic_ops felsic_image)
