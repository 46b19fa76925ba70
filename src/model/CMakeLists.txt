felsic_layer(model SOURCES block.c decoder.c vision.c USES felsic_checkpoint)
